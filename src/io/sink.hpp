#pragma once

#include "core/box.hpp"
#include "io/conversion.hpp"

namespace ferry::detail {

/// Where a pass puts an array's new contents. Many threads and ranks write at once, each element once.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Stores `core`, a tile's own part of the array, from the buffer that holds `data_box`. A wide tile comes in several
  /// parts, unless it contributes to a reduction across tiles.
  virtual void write(Index tile, const Box& core, const std::byte* data, const Box& data_box) = 0;
  /// Parts are cut only at multiples of this, or anywhere if it is empty.
  [[nodiscard]] virtual Shape chunk() const { return {}; }

  /// What a GPU may do in the place of this sink, and where the result then goes.
  struct Packer {
    Conversion conversion;
    Sink* next = nullptr;
  };
  [[nodiscard]] virtual std::optional<Packer> packer() const { return std::nullopt; }
};

}  // namespace ferry::detail
