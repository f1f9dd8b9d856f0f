#include "ops/registry.hpp"

#include "expr/ufuncs.hpp"

namespace ferry::detail::ops {

namespace {

// What NumPy, SciPy, xarray and pandas call things.
std::string form_that_works(std::string_view name) {
  static const std::map<std::string, std::string> forms{
      {"percentile nanpercentile", "quantile(x, 0.9, DIM), with a fraction"},
      {"rolling uniform_filter moving_average", "mean(x, DIM, window=N)"},
      {"median_filter medfilt", "median(x, DIM, ..., window=N)"},
      {"maximum_filter minimum_filter", "max(x, DIM, ..., window=N), or min"},
      {"gaussian_filter correlate", "convolve(x, weights, DIM, ...)"},
      {"groupby bincount resample", "sum(x, DIM, by=LABELS, into=NEW_DIM), or another reduction"},
      {"coarsen rebin", "mean(x, DIM, block=N, into=NEW_DIM)"},
      {"digitize", "searchsorted(edges, x, side=\"right\")"},
      {"nonzero flatnonzero argwhere extract", "compress(index(DIM), DIM, where=CONDITION, into=NEW_DIM)"},
      {"isel pad reshape take_along_axis", "take(x, DIM=POSITIONS)"},
      {"map_coordinates", "interp(x, DIM=POSITIONS, ...)"},
      {"diff", "shift(x, DIM, 1) - x"},
      {"arange", "index(DIM)"},
      {"count_nonzero", "sum(x != 0, DIM, ...)"},
      {"fft2 fftn ifft2 ifftn rfft2 rfftn irfft2 irfftn", "fft(x, (DIM, DIM), (NEW_DIM, NEW_DIM)), or its like"},
      {"fftshift ifftshift", "roll(x, DIM, DIM.total // 2)"},
      {"dot einsum tensordot", "matmul(a, b, DIM, ...)"},
      {"rand uniform", "random(DIM, ..., seed=N)"},
      {"randn standard_normal", "normal(DIM, ..., seed=N)"}};
  for (const auto& [names, form] : forms) {
    if (std::ranges::count(split(names, " "), name) > 0) return "; write " + form;
  }
  return {};
}

void check_keyword(const OpCall& call, const Operand& given) {
  const Operation& operation = call.operation;
  if (call.keyword(given.keyword) != &given) given.refuse(fmt::format("{}= is given twice", given.keyword));
  if (std::ranges::count(operation.keywords, given.keyword) > 0 || operation.takes_dims_as_keywords) return;
  if (given.keyword == "axis" || given.keyword == "dim")
    given.refuse(fmt::format("dims go by their names, without {}=; write sum(x, h), or here {}", given.keyword,
                             operation.usage));
  const std::string hint = suggest(given.keyword, operation.keywords);
  given.refuse(fmt::format("{} takes no {}={}", operation.name, given.keyword,
                           !hint.empty()                ? hint
                           : operation.keywords.empty() ? "; the form is " + operation.usage
                                                        : "; it takes " + join(operation.keywords, "=, ") + "="));
}

Directions directions_of(const OpCall& call, const Dims& dims) {
  Directions all;
  if (call.operation.directions != nullptr) {
    all = call.operation.directions(call);
  } else {
    all = merged_directions(call.operands);
    merge_directions(all, merged_directions(call.keywords));
  }
  // A dim that this call has made runs as its coordinates do.
  const Program& program = call.graph.program();
  for (const DimId dim : call.keyword("into") == nullptr ? Dims{} : dims) {
    if (program.coordinates.contains(program.dims[dim].name)) all.try_emplace(dim, Direction::kForward);
  }
  return all;
}

}  // namespace

const std::map<std::string, Operation, std::less<>>& operations() {
  static const auto by_name = [] {
    Registry registry;
    add_families(registry);
    std::map<std::string, Operation, std::less<>> all;
    for (const Operation& operation : registry) {
      if (!all.emplace(operation.name, operation).second) fail("two operations are named '{}'", operation.name);
    }
    return all;
  }();
  return by_name;
}

const Operation& find_operation(std::string_view name) {
  const auto& by_name = operations();
  if (const auto found = by_name.find(name); found != by_name.end()) return found->second;
  if (const auto type = find_dtype(name)) return by_name.find(name_of(*type))->second;
  Strings known;
  for (const auto& entry : by_name) known.push_back(entry.first);
  const std::string form = form_that_works(name);
  fail("unknown function '{}'{}", name, form.empty() ? suggest(name, known) : form);
}

const Operation& find_operation(const Graph& graph, std::string_view name, std::span<const Operand> operands) {
  const Ufunc* function = find_ufunc(name);
  const auto is_value = [](const Operand& given) { return given.keyword.empty() && given.value; };
  if (function == nullptr || function->reduction != name || operands.size() < 2 ||
      !std::ranges::all_of(operands, is_value))
    return find_operation(name);
  // A number has no dim to reduce, so in `min(4, n)` the dim is its length, as it is in a scalar expression.
  if (const Term& first = graph[operands[0].value()]; first.weak && first.dims.empty())
    return find_operation(function->name);
  if (std::ranges::any_of(operands.subspan(1), [](const Operand& given) { return given.dim.has_value(); }))
    return find_operation(name);
  // The reduction refuses `max(x, 0)`, which NumPy would take along an axis.
  const TermId second = operands[1].value();
  const bool is_ambiguous = operands.size() == 2 && !graph[operands[0].value()].dims.empty() && graph[second].weak &&
                            graph[second].form == Term::Form::kConstant && graph[second].literal &&
                            could_be_an_axis(graph[second].number);
  return find_operation(is_ambiguous ? name : function->name);
}

Results build(Graph& graph, std::string_view name, std::vector<Operand> operands, Directions* directions) {
  const Operation& operation = find_operation(graph, name, operands);
  OpCall call{graph, operation, std::move(operands)};
  const auto is_keyword = [](const Operand& given) { return !given.keyword.empty(); };
  std::ranges::copy_if(call.operands, std::back_inserter(call.keywords), is_keyword);
  std::erase_if(call.operands, is_keyword);
  for (const Operand& given : call.keywords) check_keyword(call, given);
  std::optional<Graph::LiningUp> only_equal_dims;
  if (!operation.is_elementwise && !operation.lines_up_unnamed) only_equal_dims.emplace(graph, false);
  Results results = operation.build(call);
  if (results.values.size() != operation.result_count())
    fail("{} gives {} results, but is registered with {}", name, results.values.size(), operation.result_count());
  if (directions != nullptr) *directions = directions_of(call, graph.dims_of(results.values));
  return results;
}

TermId apply(Graph& graph, std::string_view name, const Terms& values) {
  std::vector<Operand> operands;
  operands.reserve(values.size());
  for (const TermId id : values) operands.push_back(Operand::of(id));
  return build(graph, name, std::move(operands)).one();
}

Directions merged_directions(std::span<const Operand> operands) {
  Directions all;
  for (const Operand& operand : operands) {
    if (operand.directions) merge_directions(all, operand.directions());
  }
  return all;
}

}  // namespace ferry::detail::ops
