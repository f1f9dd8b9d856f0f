#include "bind/wrap.hpp"

#include "codegen/lower.hpp"
#include "ops/algorithms/picking.hpp"
#include "program/scope.hpp"

namespace ferry::detail {
namespace {

using Type = ExprNode::Type;

class Wrapper {
 public:
  Wrapper(Program& program, KernelSpec spec, const FormulaTarget& target)
      : program_(program), spec_(std::move(spec)), target_(target) {
    for (const Name& name : spec_.wrap) add_dim(name);
    for (std::vector<Expr>* exprs : {&spec_.args.value, &spec_.threads, &spec_.grid, &spec_.block}) {
      for (Expr& expr : *exprs) rename(expr.root, exprs == &spec_.args.value);
    }
    for (auto& entry : spec_.textures) {
      if (const auto id = program_.find_array(entry.first.value); id && copies_.contains(*id))
        rename_array(entry.first.value);
    }
    if (spec_.shared) rename(spec_.shared->root, false);
    for (Name& name : spec_.split) rename_dim(name.value);
    for (auto& entry : spec_.halo) rename_dim(entry.first.value);
    for (const auto& [id, copy] : copies_) {
      const auto is_it = [&, id = id](const Name& name) { return name.value == program_.arrays[id].name(); };
      if (program_.arrays[id].spec.role != Role::kInput && (!spec_.writes || std::ranges::any_of(*spec_.writes, is_it)))
        written_.insert(id);
    }
    for (std::size_t i = 0; spec_.writes && i < spec_.writes->size(); ++i) {
      if (const ArrayId id = program_.array_named((*spec_.writes)[i]); written_.contains(id))
        (*spec_.writes)[i].value = program_.arrays[copies_.at(id)].name();
    }
  }

  [[nodiscard]] const KernelSpec& spec() const { return spec_; }

  /// The steps that fill the copies, or that give the arrays their new contents.
  std::vector<Step> copy(bool is_back) {
    Graph graph(program_, target_.known);
    const Graph::LiningUp only_equal_dims(graph, false);
    std::vector<codegen::Output> results;
    for (const auto& [id, longer] : copies_) {
      if (is_back && !written_.contains(id)) continue;
      graph.begin({spec_.number, program_.arrays[id].name(), spec_.wrap[0].place});
      ops::Positions positions;
      for (const auto& [dim, padded] : padded_) {
        if (!program_.arrays[id].has(dim)) continue;
        positions.push_back(is_back ? std::pair<DimId, TermId>(padded.dim, ops::index_along(graph, dim) + padded.halo)
                                    : std::pair<DimId, TermId>(dim, ops::index_along(graph, padded.dim) - padded.halo));
      }
      const TermId value = ops::picked(graph, graph.load(is_back ? longer : id), positions, {Boundary::kWrap});
      results.push_back({is_back ? id : longer, value, graph.assignment()});
    }
    return codegen::lower(graph, target_.machine, results);
  }

 private:
  struct Padded {
    DimId dim;
    Index halo;
  };

  void add_dim(const Name& name) {
    const DimId dim = program_.dim_named(name);
    const auto halo =
        std::ranges::find_if(spec_.halo, [&](const auto& entry) { return entry.first.value == name.value; });
    if (halo == spec_.halo.end())
      refuse(name.place, "'{}' is in 'wrap', so it needs to be in 'split', with a 'halo'", name.value);
    if (!spec_.follow.empty()) refuse(name.place, "a step with 'wrap' cannot have 'follow'");
    const Index width = evaluate_count(halo->second, scope_of(program_), "a halo");
    const Index size = program_.dims[dim].size;
    if (size == 0) return;
    if (!padded_.try_emplace(dim, Padded{program_.dims.size(), width}).second) return;
    program_.dims.push_back({fmt::format("{} (wrapped for step {})", name.value, spec_.number),
                             size + (2 * width),
                             {},
                             Dim::Kind::kHidden});
    program_.dims.back().has_fixed_size = true;
  }

  void rename_dim(std::string& name) const {
    if (const auto dim = program_.find_dim(name); dim && padded_.contains(*dim))
      name = program_.dims[padded_.at(*dim).dim].name;
  }

  bool rename_array(std::string& name) {
    const auto id = program_.find_array(name);
    if (!id || std::ranges::none_of(padded_, [&](const auto& entry) { return program_.arrays[*id].has(entry.first); }))
      return false;
    if (!copies_.contains(*id)) {
      Array copy{.spec = {.name = {fmt::format("{} (wrapped for step {})", name, spec_.number), spec_.wrap[0].place},
                          .role = Role::kScratch},
                 .type = program_.arrays[*id].type,
                 .dims = program_.arrays[*id].dims};
      if (!program_.arrays[*id].record.empty())
        refuse(spec_.wrap[0].place, "'{}' holds records, which 'wrap' cannot copy", name);
      for (DimId& dim : copy.dims) dim = padded_.contains(dim) ? padded_.at(dim).dim : dim;
      copy.shape = program_.shape_of(copy.dims);
      copies_[*id] = program_.arrays.size();
      program_.arrays.push_back(std::move(copy));
    }
    name = program_.arrays[copies_.at(*id)].name();
    return true;
  }

  // A name that is both an array's and a dim's is the array only as a whole argument.
  void rename(ExprNode& node, bool may_be_array) {
    if (node.type == Type::kName && !(may_be_array && rename_array(node.text))) rename_dim(node.text);
    if (node.type != Type::kAttribute) {
      for (ExprNode& operand : node.operands) rename(operand, false);
      return;
    }
    if (node.operands[0].type != Type::kName) return;
    std::string& owner = node.operands[0].text;
    if (node.text == "size") rename_array(owner);
    const auto dim = program_.find_dim(owner);
    if (node.text != "offset" || !dim || !padded_.contains(*dim)) return;
    rename_dim(owner);
    node = {.type = Type::kBinary,
            .text = "-",
            .operands = {node, {.number = Integer{padded_.at(*dim).halo}}},
            .offset = node.offset};
  }

  Program& program_;
  KernelSpec spec_;
  const FormulaTarget& target_;
  std::map<DimId, Padded> padded_;
  std::map<ArrayId, ArrayId> copies_;
  std::set<ArrayId> written_;
};

Step step_for(const KernelSpec& spec) {
  return {fmt::format("step {} ({})", spec.number, spec.kernel.value), spec.kernel.place, UserKernel{spec}};
}

}  // namespace

std::vector<Step> with_wrapping(Program& program, const KernelSpec& spec, const FormulaTarget& target) {
  if (spec.wrap.empty()) return {step_for(spec)};
  return blame(spec.wrap[0].place, [&] {
    Wrapper wrapper(program, spec, target);
    std::vector<Step> steps = wrapper.copy(false);
    steps.push_back(step_for(wrapper.spec()));
    std::ranges::move(wrapper.copy(true), std::back_inserter(steps));
    return steps;
  });
}

}  // namespace ferry::detail
