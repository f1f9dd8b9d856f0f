// `--decode device`: LZ4 chunks cross the bus as they are stored. The kernels are in ferry/decode.h.
#pragma once

#include "io/source.hpp"
#include "plan/plan.hpp"
#include "session/kernel_cache.hpp"

namespace ferry::detail {

struct DecodingKernels {
  std::shared_ptr<const Kernel> inflate;
  std::shared_ptr<const Kernel> place;

  DecodingKernels(Device& device, KernelCache& kernel_cache);
};

/// A tile's chunks and the kernels' tables, in pinned memory.
class EncodedUpload {
 public:
  /// Nothing if the box has to be decoded on the host. `pinned` has the slot's `encoded_bytes`.
  static std::optional<EncodedUpload> read(const Source& source, const Box& box, const Slot& slot, std::byte* pinned);

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// Once the stream has decoded it: throws if a chunk is damaged, or if the source refuses a value.
  void check(const Source& source, const Box& box, const ReadContext& context) const;

 private:
  friend class GpuDecoder;

  std::byte* pinned_ = nullptr;
  DType type_ = DType::kUint8;
  Strings names_;  // Of the chunks.
  unsigned blocks_ = 0;
  unsigned largest_part_ = 0;
  // Offsets of what follows the chunks.
  std::size_t block_table_ = 0;
  std::size_t chunk_table_ = 0;
  std::size_t findings_ = 0;
  std::size_t bytes_ = 0;
};

/// One worker's buffers for decoding.
class GpuDecoder {
 public:
  GpuDecoder(const Pass& pass, Device& device, DecodingKernels kernels);

  void copy_in(Stream& stream, const EncodedUpload& upload) const;
  void decode(Stream& stream, const EncodedUpload& upload, std::byte* tile) const;

 private:
  DecodingKernels kernels_;
  Buffer encoded_;
  Buffer chunks_;
};

}  // namespace ferry::detail
