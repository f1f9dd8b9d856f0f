#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "core/dtype.hpp"

namespace ferry::detail {

/// Wide enough for every int64 and every uint64.
__extension__ using Integer = __int128;

/// A scalar of a job: it has no width until it meets a parameter or an array.
using Number = std::variant<Integer, double>;

/// The bytes of one element of any type.
struct alignas(kMaxElementBytes) Element {
  std::array<std::byte, kMaxElementBytes> bytes{};

  bool operator==(const Element&) const = default;
};

/// Reads decimal (`010` is ten), `0x` hexadecimal, floating point, `inf`, `nan`, `true` and `false`.
std::optional<Number> parse_number(std::string_view text);
std::string to_string(const Number& number);
double to_double(const Number& number);
/// The integer that `number` equals, if there is one: `1e9` has one, `2.5` has none.
std::optional<Integer> to_integer(const Number& number);

/// `number` as an element of `type`, unless it is out of range, or a fraction for an integer type.
std::optional<Element> to_element(const Number& number, DType type);
/// The value of an element; the real part of a complex one.
Number to_number(const Element& element, DType type);
/// The same for element number `index` of an array.
Number number_at(const std::byte* data, DType type, std::size_t index);

}  // namespace ferry::detail
