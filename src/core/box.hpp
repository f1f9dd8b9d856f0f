// Rectangular parts of arrays. A buffer that "holds" a box has its elements dense, in C order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/number.hpp"

namespace ferry::detail {

inline Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
inline Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

/// The product of `shape`; 2^60 if it is larger than that.
Index volume(const Shape& shape);

struct Box {
  Shape start;
  Shape size;

  static Box whole(const Shape& shape) { return {Shape(shape.size()), shape}; }
  [[nodiscard]] std::size_t count() const { return static_cast<std::size_t>(volume(size)); }
  [[nodiscard]] bool empty() const { return count() == 0; }
  /// `[0:4, 8:16]`.
  [[nodiscard]] std::string str() const;
  bool operator==(const Box&) const = default;
};

Box intersect(const Box& a, const Box& b);
/// The smallest box around both.
Box enclose(const Box& a, const Box& b);
/// The position in `box` of its element number `flat`.
Shape position_in(const Box& box, Index flat);

/// How a part that two boxes share lies in the buffers that hold them: contiguous runs, in nested loops.
struct Runs {
  struct Loop {
    std::size_t count, to_stride, from_stride;
  };
  std::size_t to = 0;       ///< The first run's offset, in bytes.
  std::size_t from = 0;     ///< The same in the other buffer.
  std::size_t bytes = 0;    ///< The length of each run.
  std::vector<Loop> loops;  ///< Innermost first.

  Runs() = default;
  Runs(const Box& part, const Box& to_box, const Box& from_box, std::size_t element_bytes);
  /// One run at the start of both buffers.
  explicit Runs(std::size_t length) : bytes(length) {}

  /// Calls `visit(to, from)` with each run's offsets, in order. The caller does the `skip` innermost loops itself.
  void for_each(const std::function<void(std::size_t, std::size_t)>& visit, std::size_t skip = 0) const;
};

void copy_runs(std::byte* to, const std::byte* from, const Runs& runs);

/// Copies what the two boxes share.
void copy_overlap(std::byte* to, const Box& to_box, const std::byte* from, const Box& from_box,
                  std::size_t element_bytes);

void fill_elements(std::byte* to, std::size_t count, const Element& value, std::size_t element_bytes);

}  // namespace ferry::detail
