#pragma once

#include <optional>
#include <string>

#include "core/box.hpp"
#include "expr/primitive.hpp"

namespace ferry::detail {

/// How values become a total, and how two totals merge: on the device within a tile, and on the host between tiles.
struct Reducer {
  std::string name;       ///< It completes "a ... over all tiles".
  bool is_exact = false;  ///< Whether the order of merging changes no bit, even of floating-point totals.
  /// A total is so many elements, of `type` or else of the values' type. Several are a last dim of their array.
  Index fields = 1;
  std::optional<DType> type;
  std::string struct_name;  ///< In generated code. Without a `type` it is a template of the values' type.
  std::string definition;   ///< Of that struct, unless the kernels' headers have it.
  /// Each field of the total of nothing.
  Element (*identity)(DType) = nullptr;
  /// `to = merge(to, from)`, for totals that lie side by side.
  void (*merge)(DType, std::byte* to, const std::byte* from, std::size_t bytes) = nullptr;
  Opcode opcode = Opcode::kOther;  ///< The elementwise function that `merge` is, if it is one.

  [[nodiscard]] bool needs_fixed_order(DType of) const { return !is_exact && is_inexact(of); }

  /// Merges where the boxes overlap.
  void combine(DType of, std::byte* to, const Box& to_box, const std::byte* from, const Box& from_box) const {
    const Runs runs(intersect(to_box, from_box), to_box, from_box, size_of(of));
    runs.for_each([&](std::size_t to_at, std::size_t from_at) { merge(of, to + to_at, from + from_at, runs.bytes); });
  }
};

}  // namespace ferry::detail
