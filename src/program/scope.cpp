#include "program/scope.hpp"

namespace ferry::detail {
namespace {

using Type = ExprNode::Type;

[[noreturn]] void unknown(const Program& program, const Expr& expr, const ExprNode& node) {
  Strings known;
  for (const auto& param : program.params) known.push_back(param.first);
  for (const Dim& dim : program.dims) known.push_back(dim.name);
  for (const Array& array : program.arrays) known.push_back(array.name());
  const std::string hint = suggest(node.text, known);
  expr.refuse_at(node.offset,
                 fmt::format("unknown name '{}'{}", node.text, hint.empty() ? ": it is no param, dim or array" : hint));
}

Number name_value(const Program& program, const Region& region, const Scalars* scalars, const Expr& expr,
                  const ExprNode& node) {
  const std::string& name = node.text;
  if (const auto id = scalar_named(program, node)) {
    const DType type = program.arrays[*id].type;
    if (scalars == nullptr)
      expr.refuse_at(node.offset, fmt::format("'{}' has no value until the job runs, and this is needed before", name));
    if (kind_of(type) == Kind::kComplex)
      expr.refuse_at(node.offset, fmt::format("'{}' is complex, so it can only be passed as it is", name));
    return to_number(scalars->at(*id), type);
  }
  if (const auto dim = program.find_dim(name)) {
    if (program.dims[*dim].making == Dim::Making::kPending)
      expr.refuse_at(node.offset, fmt::format("'{}' has no length before the step that makes it", name));
    return Integer{region.length(*dim, program.dims[*dim].size)};
  }
  if (const auto param = program.params.find(name); param != program.params.end()) {
    if (const auto number = parse_number(trim(param->second))) return *number;
    expr.refuse_at(node.offset, fmt::format("the param '{}' is '{}', which is not a number", name, param->second));
  }
  if (const auto id = program.find_array(name)) {
    expr.refuse_at(node.offset,
                   fmt::format("a number is needed here, and '{0}' is an array with dims {1}; its length is {0}.size",
                               name, program.names_of(program.arrays[*id].dims)));
  }
  if (const auto constant = builtin_constant(name)) return *constant;
  unknown(program, expr, node);
}

Number attribute_value(const Program& program, const Region& region, const Expr& expr, const ExprNode& node) {
  const bool of_whole = node.operands[0].type == Type::kAttribute && node.operands[0].text == "whole";
  const ExprNode& owner = of_whole ? node.operands[0].operands[0] : node.operands[0];
  if (owner.type != Type::kName) expr.refuse_at(node.offset, "only a dim or an array can stand before '.'");
  const auto dim = program.find_dim(owner.text);
  const auto array = program.find_array(owner.text);
  if (dim && program.dims[*dim].making == Dim::Making::kPending)
    expr.refuse_at(node.offset, fmt::format("'{}' has no length before the step that makes it", owner.text));
  if (dim && !of_whole && node.text == "offset") return Integer{region.start(*dim)};
  if (dim && !of_whole && node.text == "total") return Integer{program.dims[*dim].size};
  if (array && node.text == "size") {
    return Integer{volume(of_whole ? program.arrays[*array].shape : program.arrays[*array].box_in(region).size) /
                   program.arrays[*array].element_length()};
  }
  if (!dim && !array && !program.params.contains(owner.text)) unknown(program, expr, owner);
  expr.refuse_at(
      node.offset,
      fmt::format("'{}.{}' is not a number; a dim has .offset and .total, and in a formula .values; an array has .size",
                  owner.text, node.text));
}

}  // namespace

std::optional<ArrayId> scalar_named(const Program& program, const ExprNode& node) {
  const auto id = node.type == Type::kName ? program.find_array(node.text) : std::nullopt;
  return id && program.arrays[*id].dims.empty() ? id : std::nullopt;
}

Lookup scope_of(const Program& program, Region region, const Scalars* scalars) {
  return [&program, region = std::move(region), scalars](const Expr& expr, const ExprNode& node) {
    return node.type == Type::kName ? name_value(program, region, scalars, expr, node)
                                    : attribute_value(program, region, expr, node);
  };
}

}  // namespace ferry::detail
