#include "bind/dim_order.hpp"

#include "bind/bind.hpp"
#include "expr/evaluate.hpp"

namespace ferry::detail {
namespace {

const Array* largest_operand(const Program& program, const Expr& value) {
  const Array* largest = nullptr;
  const auto size = [](const Array& array) { return std::pair(volume(array.shape), array.dims.size()); };
  for_each_name(value.root, [&](const ExprNode& node) {
    const auto id = node.type == ExprNode::Type::kName ? program.find_array(node.text) : std::nullopt;
    if (id && program.arrays[*id].is_shaped && (largest == nullptr || size(program.arrays[*id]) > size(*largest)))
      largest = &program.arrays[*id];
  });
  return largest;
}

// `dims`, with those that `other` has too in its order.
Dims ordered_like(Dims dims, const Dims& other) {
  const Dims common = without(other, without(other, dims));
  auto next = common.begin();
  for (DimId& dim : dims) dim = contains(common, dim) ? *next++ : dim;
  return dims;
}

bool is_named(const Program& program, const Dims& dims) {
  return std::ranges::all_of(dims, [&](DimId dim) { return program.dims[dim].is_named(); });
}

}  // namespace

TermId in_order_of_widest(Graph& graph, TermId result, const std::vector<TermId>& operands) {
  Program& program = graph.program();
  const Dims& dims = graph[result].dims;
  const auto agrees = [&](TermId id) {
    return graph[id].dims.size() < 2 || graph[id].dims == dims || ordered_like(dims, graph[id].dims) == dims;
  };
  const auto has_names = [&](TermId id) { return is_named(program, graph[id].dims); };
  if (std::ranges::all_of(operands, agrees) || !std::ranges::all_of(operands, has_names)) return result;
  // In `cos_lat * cos_lon * data`, the first product has as many dims as the data, but in no order that anyone chose.
  const TermId widest = std::ranges::max(
      operands, {}, [&](TermId id) { return std::pair(graph[id].dims.size(), graph.has_order_of_an_array(id)); });
  if (agrees(widest)) return result;
  program.has_reordered = true;
  return graph.reordered(result, ordered_like(dims, graph[widest].dims));
}

std::optional<Dims> other_order(const Program& program, const Dims& result, const std::vector<OperandOrder>& operands,
                                bool is_elementwise) {
  const auto is_reordered = [&](const OperandOrder& operand) {
    return among(operand.dims, result) != among(operand.as_they_appear, result);
  };
  const auto has_names = [&](const OperandOrder& operand) { return is_named(program, operand.dims); };
  Dims order;
  if (is_elementwise && std::ranges::all_of(operands, has_names)) {
    for (const OperandOrder& operand : operands) order = joined(order, operand.as_they_appear);
  } else if (operands.empty()) {
    order = result;
  } else {
    // Most operations keep their first operand's order, with any new dims in the place of those that they remove.
    const auto& [dims, as_they_appear] = operands[0];
    const auto after = [&](const Dims& own) { return replaced(own, without(own, result), without(result, own)); };
    const bool is_usual = after(dims) == result && std::none_of(operands.begin() + 1, operands.end(), is_reordered);
    const bool is_unchanged = dims == as_they_appear && std::ranges::none_of(operands, is_reordered);
    // Where it is not known, all are taken to have moved.
    order = is_unchanged ? result : is_usual ? after(as_they_appear) : Dims(result.rbegin(), result.rend());
  }
  return order == result ? std::nullopt : std::optional(order);
}

void shape_by_value(Program& program, ArrayId id, const Dims& dims, DType type, const ComputeSpec& statement,
                    const ComputeRun& run) {
  const Array* largest = largest_operand(program, statement.value);
  const Array& array = program.arrays[id];
  const Dims fast =
      largest == nullptr || !is_named(program, dims) || array.spec.dims ? dims : ordered_like(dims, largest->dims);
  const auto is_like_it = [&](ArrayId other) {
    const std::optional<Name>& like = program.arrays[other].spec.like;
    return like && like->value == array.name();
  };
  const bool is_seen = array.spec.role == Role::kOutput || array.spec.init ||
                       run.named_by_kernels.contains(array.name()) ||
                       std::ranges::any_of(program.unsettled, is_like_it);
  const bool is_hidden = fast != dims && !is_seen;
  shape_array(program, id, is_hidden ? fast : dims, type);
  if (is_hidden) program.arrays[id].formula_dims = dims;
}

}  // namespace ferry::detail
