#include "ops/algorithms/keys.hpp"

namespace ferry::detail::ops {
namespace {

constexpr std::string_view kOrderHeader = "#include \"kernels/sort_keys.cuh\"\n";
constexpr Primitive kKeyOf{"fx::key_of<_T>(_1)", 1, nullptr, kOrderHeader};
constexpr Primitive kValueOf{"fx::value_of<_T>(_1)", 1, nullptr, kOrderHeader};

DType sortable(DType type) {
  return type == DType::kFloat16 ? DType::kFloat32 : type == DType::kBool ? DType::kUint8 : type;
}

}  // namespace

Value key_of(const Value& x) {
  const DType type = sortable(x.type());
  if (kind_of(type) == Kind::kUnsigned) return x.as(type);
  return {x.graph(), x.graph().apply(*find_dtype(Kind::kUnsigned, size_of(type)), kKeyOf, {x.as(type)})};
}

Value value_of(const Value& key, DType type) {
  if (kind_of(sortable(type)) == Kind::kUnsigned) return key.as(type);
  return Value(key.graph(), key.graph().apply(sortable(type), kValueOf, {key})).as(type);
}

}  // namespace ferry::detail::ops
