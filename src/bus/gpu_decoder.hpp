// `--decode device`: LZ4 chunks cross the bus as they are stored. The kernels are in ferry/decode.h.
#pragma once

#include "io/source.hpp"
#include "plan/bus_size.hpp"
#include "session/kernel_cache.hpp"

namespace ferry::detail {

/// A slab's chunks and the kernels' tables, in pinned memory.
class EncodedUpload {
 public:
  /// Nothing if the box has to be decoded on the host. `pinned` has the bus's `encoded_bytes`.
  static std::optional<EncodedUpload> read(const Source& source, const Box& box, const BusSize& size,
                                           std::byte* pinned);

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// Once the stream has decoded it: throws if a chunk is damaged.
  void check() const;

 private:
  friend class GpuDecoder;

  std::byte* pinned_ = nullptr;
  Strings names_;  // Of the chunks.
  unsigned blocks_ = 0;
  unsigned largest_part_ = 0;
  // Offsets of what follows the chunks.
  std::size_t block_table_ = 0;
  std::size_t chunk_table_ = 0;
  std::size_t findings_ = 0;
  std::size_t bytes_ = 0;
};

/// One stream's kernels and buffers for decoding.
class GpuDecoder {
 public:
  GpuDecoder(const BusSize& size, Device& device, KernelCache& kernel_cache);

  /// Where an upload's bytes must be copied first.
  [[nodiscard]] std::byte* encoded() const { return encoded_.get(); }
  void decode(Stream& stream, const EncodedUpload& upload, std::byte* tile) const;

 private:
  std::shared_ptr<const Kernel> inflate_;
  std::shared_ptr<const Kernel> place_;
  Buffer encoded_;
  Buffer chunks_;
};

}  // namespace ferry::detail
