#pragma once

#include <cstddef>

namespace ferry::detail {

/// One that the host fills or empties, one that the device copies, and one to spare.
inline constexpr std::size_t kSlabsOfABus = 3;

/// The room for so many bytes as LZ4. That may grow data a little, and each block has a record.
inline std::size_t encoded_room(std::size_t bytes) { return bytes + (bytes / 16) + 4096; }
/// The reverse.
inline std::size_t decodable_bytes(std::size_t room) { return room < 4096 ? 0 : (room - 4095) * 16 / 17; }

/// The buffers through which one stream's data crosses to a GPU and back.
struct BusSize {
  std::size_t slab_bytes = std::size_t{16} << 20U;  ///< Pinned. It is a multiple of 256.
  std::size_t slabs = kSlabsOfABus;
  /// On the device, for a slab that is converted there or is not one run of its buffer. It grows to a slab if it must.
  std::size_t staging_bytes = 0;
  // Above 0 if the GPU decodes chunks: the room for a slab's as they are stored, and for them whole and decoded.
  std::size_t encoded_bytes = 0;
  std::size_t chunk_bytes = 0;

  [[nodiscard]] std::size_t pinned_bytes() const { return slabs * slab_bytes; }
  [[nodiscard]] std::size_t device_bytes() const { return staging_bytes + encoded_bytes + chunk_bytes; }
};

}  // namespace ferry::detail
