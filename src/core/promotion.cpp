#include "core/promotion.hpp"

#include <algorithm>

#include "core/checked.hpp"

namespace ferry::detail {
namespace {

DType sized(Kind kind, std::size_t bytes) { return checked(find_dtype(kind, bytes)); }

}  // namespace

DType real_type(DType type) { return is_complex(type) ? sized(Kind::kFloat, size_of(type) / 2) : type; }

DType inexact_type(DType type) {
  return is_inexact(type) ? type : sized(Kind::kFloat, std::min<std::size_t>(8, 2 * size_of(type)));
}

DType promote(DType a, DType b) {
  if (category(a) < category(b) || (kind_of(a) == Kind::kUnsigned && kind_of(b) == Kind::kSigned)) std::swap(a, b);
  if (b == DType::kBool) return a;
  if (kind_of(a) == kind_of(b)) return size_of(a) >= size_of(b) ? a : b;
  if (is_integer(a))
    return b == DType::kUint64 ? DType::kFloat64 : sized(Kind::kSigned, std::max(size_of(a), 2 * size_of(b)));
  return sized(kind_of(a), std::max(size_of(a), size_of(inexact_type(b)) * (is_complex(a) ? 2 : 1)));
}

}  // namespace ferry::detail
