#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ferry {

/// An array's element type.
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

enum class Kind { kBool, kSigned, kUnsigned, kFloat, kComplex };

/// The size of the largest element.
inline constexpr std::size_t kMaxElementBytes = 16;

std::string_view name_of(DType type);
std::size_t size_of(DType type);
Kind kind_of(DType type);
inline bool is_inexact(DType type) { return kind_of(type) == Kind::kFloat || kind_of(type) == Kind::kComplex; }

std::optional<DType> find_dtype(std::string_view name);
std::optional<DType> find_dtype(Kind kind, std::size_t size);
std::vector<std::string> dtype_names();

}  // namespace ferry
