#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/dtype.hpp"

namespace ferry::detail {

using ferry::Index;
using ferry::name_of;
using ferry::Shape;
using ferry::size_of;

enum class Kind { kBool, kSigned, kUnsigned, kFloat, kComplex };

/// The size of the largest element.
inline constexpr std::size_t kMaxElementBytes = 16;

Kind kind_of(DType type);
inline bool is_inexact(DType type) { return kind_of(type) == Kind::kFloat || kind_of(type) == Kind::kComplex; }

std::optional<DType> find_dtype(std::string_view name);
std::optional<DType> find_dtype(Kind kind, std::size_t size);
std::vector<std::string> dtype_names();

}  // namespace ferry::detail
