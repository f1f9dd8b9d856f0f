#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "core/dtype.hpp"

namespace ferry::detail {

/// One parameter of a kernel or host function, as its compiler sees it.
struct Parameter {
  std::string spelling;  ///< `float const*`.
  bool is_pointer = false;
  bool is_const = false;  ///< Of what a pointer points to.
  /// The number type of the value or of what is pointed to: float32 for `float4*`. None for `void*` and structs.
  std::optional<DType> type;
  std::size_t bytes = 0;   ///< The size of the value or of what is pointed to; 0 for `void*`.
  bool is_opaque = false;  ///< No array or number can stand for it: a pointer to a pointer, say.

  /// Whether it can point to an array of `element`.
  [[nodiscard]] bool points_to(DType element) const {
    if (!type) return bytes % size_of(element) == 0;  // void*, or a struct of such elements.
    if (*type == element) return true;
    if (element == DType::kBool) return size_of(*type) == 1;
    // cuComplex is float2.
    return kind_of(element) == Kind::kComplex && kind_of(*type) == Kind::kFloat &&
           size_of(element) == 2 * size_of(*type) && bytes % size_of(element) == 0;
  }
  /// How many elements of `element` one pointed-to object covers: 4 for `float4*` and float32.
  [[nodiscard]] std::size_t vector_width(DType element) const { return bytes == 0 ? 1 : bytes / size_of(element); }
};

using Signature = std::vector<Parameter>;

}  // namespace ferry::detail
