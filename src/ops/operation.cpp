#include "ops/operation.hpp"
#include "core/promotion.hpp"
#include "expr/ufuncs.hpp"
#include "ops/conversion.hpp"

namespace ferry::detail::ops {

void Operand::refuse(const std::string& message) const {
  if (refuse_at_place) refuse_at_place(message);
  fail("{}", message);
}

void OpCall::expect(std::size_t least, std::size_t most) const {
  if (operands.size() >= least && operands.size() <= most) return;
  if (operation.is_elementwise)
    fail("{} takes {}, not {}", operation.name, counted(static_cast<Index>(least), "argument"), operands.size());
  fail("{} takes the form {}", operation.name, operation.usage);
}

TermId OpCall::value(const Operand& operand) const {
  if (!operand.value) operand.refuse(fmt::format("a value is needed here, as in {}", operation.usage));
  const Graph::LiningUp as_written(graph, true);
  return operand.value();
}

TermId OpCall::array(const Operand& operand) const {
  const TermId id = value(operand);
  return cast(graph, id, graph[id].type);
}

TermId OpCall::array_beside(TermId with, const Operand& operand) const {
  const TermId id = array(operand);
  const auto is_named = [&](DimId dim) { return graph.program().dims[dim].is_named(); };
  return std::ranges::all_of(graph[id].dims, is_named) ? id : graph.lined_up(id, graph[with].dims);
}

Direction OpCall::direction_along(DimId dim) const {
  const Directions all = operands[0].directions ? operands[0].directions() : Directions{};
  return all.contains(dim) ? all.at(dim) : Direction::kForward;
}

const Operand* OpCall::keyword(std::string_view name) const {
  const auto found = std::ranges::find(keywords, name, &Operand::keyword);
  return found == keywords.end() ? nullptr : &*found;
}

const Operand& OpCall::required(std::string_view name) const {
  if (keyword(name) == nullptr) fail("{}= is missing; the form is {}", name, operation.usage);
  return *keyword(name);
}

std::size_t OpCall::choice(const Operand& operand, const Strings& words) const {
  const auto found = std::ranges::find(words, lower_case(operand.word.value_or("")));
  if (found != words.end()) return static_cast<std::size_t>(found - words.begin());
  operand.refuse(fmt::format("{} is one of \"{}\", with its quotes{}", operand.keyword, join(words, "\", \""),
                             operand.word ? suggest(*operand.word, words) : ""));
}

DimId OpCall::new_dim(TermId of, const Operand& operand) const {
  if (!operand.dim) operand.refuse("into= takes the name of a dim");
  if (contains(graph[of].dims, *operand.dim))
    operand.refuse(fmt::format("the value has the dim '{}' already", operand.name));
  return *operand.dim;
}

DimId OpCall::dim(const Operand& operand) const {
  if (operand.dim && graph.program().dims[*operand.dim].making == Dim::Making::kPending)
    operand.refuse(
        fmt::format("'{}' has no size here; give it one in 'sizes', or make it in an earlier step", operand.name));
  if (operand.dim) return *operand.dim;
  Strings known;
  for (const Dim& candidate : graph.program().dims) {
    if (candidate.kind == Dim::Kind::kNamed) known.push_back(candidate.name);
  }
  std::string hint = operand.name.empty() ? "" : suggest(operand.name, known);
  if (hint.empty()) hint = fmt::format("; the dims are [{}]", join(known));
  if (const Ufunc* function = find_ufunc(operation.name); function != nullptr && function->reduction == operation.name)
    hint += fmt::format(". To compare two values, use {}", function->name);
  if (operand.word) hint = "; a dim's name has no quotes";
  if (!operand.items.empty()) hint = "; list several without parentheses";
  operand.refuse(fmt::format("a dim is needed here, as in {}{}", operation.usage, hint));
}

DimId OpCall::dim_of(TermId of, const Operand& operand) const {
  const DimId id = dim(operand);
  if (contains(graph[of].dims, id)) return id;
  operand.refuse(fmt::format("the value has no dim '{}'; its dims are {}", graph.program().dims[id].shown_name(),
                             graph.program().names_of(graph[of].dims)));
}

Dims OpCall::dims_of(TermId of, std::size_t first) const {
  Dims dims;
  for (const Operand& operand : std::span(operands).subspan(first)) {
    const DimId id = dim_of(of, operand);
    if (contains(dims, id)) operand.refuse(fmt::format("'{}' appears twice", graph.program().dims[id].shown_name()));
    dims.push_back(id);
  }
  return dims;
}

std::pair<TermId, DimId> OpCall::along_one_dim() const {
  expect(1, 2);
  const TermId x = array(operands[0]);
  if (graph[x].dims.size() != 1) expect(2, 2);
  return {x, operands.size() == 1 ? graph[x].dims[0] : dim_of(x, operands[1])};
}

Index OpCall::whole(const Operand& operand, std::string_view what) const {
  const Term& term = graph[value(operand)];
  const auto number = term.form == Term::Form::kConstant ? to_integer(term.number) : std::nullopt;
  if (!number) operand.refuse(fmt::format("{} is a whole number that is known before the job runs", what));
  return static_cast<Index>(std::clamp<Integer>(*number, -INT64_MAX, INT64_MAX));
}

TermId OpCall::real_number(const Operand& given) const {
  const TermId id = value(given);
  if (!graph[id].dims.empty() || is_complex(graph[id].type)) given.refuse(given.keyword + "= takes one real number");
  return id;
}

}  // namespace ferry::detail::ops
