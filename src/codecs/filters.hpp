// The filters and codecs that ferry applies and undoes itself, on any thread and without libhdf5's lock.
#pragma once

#include <span>
#include <vector>

#include "core/bytes.hpp"
#include "core/dataset_info.hpp"

namespace ferry::detail {

using ConstBytes = std::span<const std::byte>;

struct Filter {
  /// As registered with The HDF Group. The negative ones are Zarr's alone.
  enum Id {
    kGzipFile = -1,
    kCrc32c = -2,
    kLz4Block = -3,
    kCrc32 = -4,
    kAdler32 = -5,
    kLookup3 = -6,
    kDeflate = 1,
    kShuffle = 2,
    kFletcher32 = 3,
    kLzf = 32000,
    kBlosc = 32001,
    kLz4 = 32004,
    kBitshuffle = 32008,
    kZstd = 32015
  };
  int id = 0;
  std::vector<unsigned> options;

  [[nodiscard]] std::size_t option(std::size_t i) const { return i < options.size() ? options[i] : 0; }
};

/// In the order in which they are applied.
using Filters = std::vector<Filter>;

bool can_decode(const Filter& filter);
/// Whether it only adds four bytes.
bool is_checksum(const Filter& filter);

/// Undoes one filter, and gives the number of bytes written. Throws if the data is damaged or does not fit: no size
/// that it states is believed.
std::size_t decode_filter(const Filter& filter, ConstBytes from, std::span<std::byte> to);

/// Undoes the filters whose bit in `skipped` is clear. Throws unless that gives exactly the size of `to`.
void decode_chunk(const Filters& pipeline, unsigned skipped, ConstBytes stored, std::span<std::byte> to);

/// The same for data whose size is not known, but is at most `most`.
std::vector<std::byte> decode_any_size(const Filters& pipeline, ConstBytes stored, std::size_t most);

/// The filters that a dataset with this compression declares.
Filters pipeline_for(const Compression& compression, std::size_t element_bytes);

/// Room enough for any chunk of `bytes`, encoded.
inline std::size_t encoded_bound(std::size_t bytes) { return bytes + (bytes / 16) + 4096; }

/// Encodes a chunk as `pipeline_for` declares it, and gives the number of bytes written.
std::size_t encode_chunk(const Compression& compression, std::size_t element_bytes, ConstBytes chunk,
                         std::span<std::byte> to);

/// Compresses bytes as they are, with kDeflate, kGzipFile or kZstd; or with kBlosc, by bitshuffle and LZ4.
std::size_t compress(Filter::Id id, int level, std::size_t element_bytes, ConstBytes from, std::span<std::byte> to);

}  // namespace ferry::detail
