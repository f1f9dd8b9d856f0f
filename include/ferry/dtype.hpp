#pragma once

#include <complex>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ferry {

using Index = std::int64_t;
/// The lengths of an array's axes.
using Shape = std::vector<Index>;

/// A number type, as NumPy names it.
enum class DType {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};

/// `float32`.
std::string_view name_of(DType type);
std::size_t size_of(DType type);

/// The C++ types that have a DType.
template <class T>
concept Numeric = (std::is_integral_v<T> && sizeof(T) <= 8) || std::is_same_v<T, float> || std::is_same_v<T, double> ||
                  std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

template <Numeric T>
constexpr DType dtype_of() {
  if (std::is_same_v<T, bool>) return DType::kBool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;
  if (!std::is_integral_v<T>) return sizeof(T) == 8 ? DType::kComplex64 : DType::kComplex128;
  const int width = int{sizeof(T) > 1} + int{sizeof(T) > 2} + int{sizeof(T) > 4};
  return static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? DType::kInt8 : DType::kUint8) + width);
}

}  // namespace ferry
