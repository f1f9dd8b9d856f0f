// Evaluating expressions. They are lowered to a job's steps, as Python's arrays are, and bound as any job is.
#include "api/evaluation.hpp"
#include "core/checked.hpp"
#include "core/convert.hpp"
#include "job/shown_names.hpp"
#include "lazy/lowering.hpp"

namespace ferry {
namespace detail {
namespace {

const ferry::Array& array_at(const lazy::Input& input) { return *static_cast<const ferry::Array*>(input.place.get()); }

Located<std::vector<Name>> as_dim_names(const Strings& dims) {
  Located<std::vector<Name>> names;
  for (const std::string& dim : dims) names.value.push_back({dim});
  return names;
}

// An expression has no slices, so a part lacks only axes of length 1. One in Fortran's order is read as its transpose.
std::pair<ferry::Array, Strings> array_for(const lazy::InputPart& part) {
  ferry::Array array = array_at(*part.input);
  Strings dims;
  for (const lazy::InputPart::Axis& axis : part.axes) {
    if (axis.dim.empty()) array = array.index(static_cast<int>(dims.size()), axis.positions.start);
    if (!axis.dim.empty()) dims.push_back(axis.dim);
  }
  if (array.is_dense(Order::kC) || !array.is_dense(Order::kFortran)) return {array, dims};
  return {array.transposed(), {dims.rbegin(), dims.rend()}};
}

std::vector<ferry::Array> evaluate_nodes(const lazy::Nodes& nodes, Queue& queue, const Queue::Where& where) {
  lazy::Lowering lowering(false);
  Job job;
  ShownNames shown;
  std::vector<ArrayId> results;
  for (const lazy::NodePtr& node : nodes) {
    const lazy::OutputNames names = lowering.add_output("result", node);
    shown.arrays.emplace_back(names.name, nodes.size() == 1 ? "result" : fmt::format("result[{}]", results.size()));
    results.push_back(job.arrays.size());
    job.arrays.push_back(
        {.name = {names.name}, .role = Role::kOutput, .dims = as_dim_names(names.dims), .type = node->type});
  }
  std::map<std::string, DatasetInfo> stored;
  std::map<ArrayId, ferry::Array> inputs;
  for (const lazy::InputPart& part : lowering.inputs()) {
    queue.check(array_at(*part.input), false, "an array of an expression");
    const auto [array, dims] = array_for(part);
    stored[part.name] = {array.shape(), part.input->type};
    inputs[job.arrays.size()] = queue.for_kernels(array, where);
    job.arrays.push_back({.name = {part.name}, .dims = as_dim_names(dims)});
    shown.arrays.emplace_back(part.name, part.input->name);
  }
  for (const lazy::Names::Dim& dim : lowering.dims()) {
    job.sizes.emplace_back(Name{dim.name}, Expr{.root = {.number = Integer{dim.size}}});
    shown.dims.emplace_back(dim.name, dim.shown);
  }
  lazy::Steps steps = lowering.steps({});
  for (ComputeSpec& step : steps.specs) job.steps.emplace_back(std::move(step));
  show_names_as(job, shown);
  std::vector<ferry::Array> arrays;
  for (NamedArray& result : evaluate_job(job, stored, std::move(inputs), results, queue, where))
    arrays.push_back(std::move(result.array));
  return arrays;
}

}  // namespace
}  // namespace detail

std::vector<Array> Stream::evaluate_all(const std::vector<Expression>& expressions, Where where) {
  detail::lazy::Nodes nodes;
  for (const Expression& expression : expressions) nodes.push_back(detail::Handles::state(expression));
  return detail::evaluate_nodes(nodes, detail::queue_of(*this), where);
}

Array Stream::evaluate(const Expression& expression, Where where) { return evaluate_all({expression}, where).front(); }

Array Stream::fetch(const Expression& expression, DType type, Where where) {
  const auto* input = detail::Handles::state(expression)->as<detail::lazy::Input>();
  const Array value = input != nullptr ? detail::array_at(*input) : evaluate(expression, where);
  Array own = Array::host(value.shape(), value.type());
  copy(own, value, where);
  sync(where);
  if (value.type() == type) return own;
  Array converted = Array::host(value.shape(), type);
  detail::convert(static_cast<std::byte*>(converted.data()), type, static_cast<const std::byte*>(own.data()),
                  detail::checked(value.type().number()), static_cast<std::size_t>(own.size()));
  return converted;
}

}  // namespace ferry
