// Code that is written once, and is compiled both into ferry and into generated kernels. It may use `fx::` functions.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "core/element.hpp"
#include "program/term.hpp"

// After the C library's headers, which a kernel gets from its prelude.
#include <ferry/compute_reduce.h>

namespace ferry::detail::ops {

/// The struct `Name`, for `reducer_from`. It has a struct `Total` of numbers of one type, which are all 0 for the total
/// of nothing; `static Total of(...)` for the values at one point; and `static Total merge(Total, Total)`.
#define FERRY_REDUCER(Name, ...)                                           \
  struct Name {                                                            \
    static constexpr std::string_view kName = #Name, kCode = #__VA_ARGS__; \
    __VA_ARGS__                                                            \
  }

/// `field_type` is that of the numbers in a Total. Merging must be associative and commutative, up to rounding.
template <class Code>
Reducer reducer_from(const std::string& name, DType field_type) {
  using Total = typename Code::Total;
  return {.name = name,
          .fields = static_cast<Index>(sizeof(Total) / size_of(field_type)),
          .type = field_type,
          .struct_name = std::string(Code::kName),
          .definition =
              fmt::format("struct {} {{ {} static Total identity() {{ return {{}}; }} }};\n", Code::kName, Code::kCode),
          .identity = [](DType) { return Element{}; },
          .merge =
              [](DType, std::byte* to, const std::byte* from, std::size_t bytes) {
                auto* totals = reinterpret_cast<Total*>(to);
                std::transform(totals, totals + (bytes / sizeof(Total)), reinterpret_cast<const Total*>(from), totals,
                               Code::merge);
              }};
}

}  // namespace ferry::detail::ops
