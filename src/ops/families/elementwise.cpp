// NumPy's operators, universal functions and casts.
#include "ops/elementwise.hpp"
#include "core/checked.hpp"
#include "core/promotion.hpp"
#include "ops/conversion.hpp"

namespace ferry::detail::ops {
namespace {

TermId where(Graph& graph, const Primitive& primitive, const std::vector<TermId>& operands) {
  const DType type = common_type(graph, {operands[1], operands[2]});
  return graph.apply(
      type, primitive,
      {cast(graph, operands[0], DType::kBool), cast(graph, operands[1], type), cast(graph, operands[2], type)});
}

TermId clip(Graph& graph, const std::vector<TermId>& operands) {
  const DType type = common_type(graph, operands);
  TermId value = cast(graph, operands[0], type);
  for (const std::size_t i : {1, 2}) {
    // A bound beyond an integer type's range is no bound.
    const Term& bound = graph[operands[i]];
    if (bound.weak && is_integer(type) && !to_element(bound.number, type) && (to_double(bound.number) < 0) == (i == 1))
      continue;
    value = apply(graph, i == 1 ? "maximum" : "minimum", {value, cast(graph, operands[i], type)});
  }
  return value;
}

constexpr Primitive kComplexOfParts{"_T{_1, _2}"};

// Unlike `x + y * 1j`, it keeps infinite parts and the signs of zeros.
TermId complex_of(Graph& graph, const std::vector<TermId>& parts) {
  const DType common = common_type(graph, parts, inexact_type);
  if (is_complex(common)) fail("complex takes two real parts, not {}", name_of(common));
  const DType type = promote(common, DType::kComplex64);
  const bool is_weak = graph[parts[0]].weak && graph[parts[1]].weak;
  const TermId result = graph.apply(type, kComplexOfParts,
                                    {cast(graph, parts[0], real_type(type)), cast(graph, parts[1], real_type(type))});
  return is_weak ? graph.weakened(result) : result;
}

Operation elementwise(const std::string& name, std::size_t arity,
                      const std::function<TermId(Graph&, const std::vector<TermId>&)>& of_values) {
  const auto build = [=](const OpCall& call) {
    std::vector<TermId> values;
    for (const Operand& operand : call.operands) values.push_back(call.value(operand));
    call.expect(arity, arity);
    return of_values(call.graph, values);
  };
  return {name, name + (arity == 1 ? "(x)" : arity == 2 ? "(x, y)" : "(x, y, z)"), build, true};
}

Operation of_ufunc(const std::string& name, const Ufunc& function) {
  Operation operation = elementwise(name, function.arity, {});
  operation.build = [&function](const OpCall& call) {
    Terms values;
    for (const Operand& operand : call.operands) values.push_back(call.value(operand));
    function.require_operands(call.operation.name, values.size());
    if (function.primitive.opcode == Opcode::kWhere) return where(call.graph, function.primitive, values);
    if (function.primitive.opcode == Opcode::kClip) return clip(call.graph, values);
    if (values.size() == function.arity) return apply_function(call.graph, function, values);
    const DType type = common_type(call.graph, values);
    TermId result = cast(call.graph, values[0], type);
    for (const TermId id : std::span(values).subspan(1)) result = apply_function(call.graph, function, {result, id});
    return result;
  };
  return operation;
}

}  // namespace

void add_elementwise(Registry& registry) {
  for (const Ufunc& function : ufuncs()) {
    for (const std::string_view name : {function.name, function.alias}) {
      if (!name.empty()) registry.push_back(of_ufunc(std::string(name), function));
    }
  }
  for (const std::string& name : dtype_names()) {
    registry.push_back(
        elementwise(name, 1, [type = checked(find_dtype(name))](Graph& graph, const std::vector<TermId>& values) {
          return cast(graph, values[0], type);
        }));
  }
  registry.push_back(elementwise("complex", 2, complex_of));
}

}  // namespace ferry::detail::ops
