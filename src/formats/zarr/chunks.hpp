// Decoding Zarr's chunks and shards.
#pragma once

#include "formats/zarr/metadata.hpp"

namespace ferry::detail::zarr {

/// Where one chunk is in its shard.
struct ShardEntry {
  std::uint64_t offset;
  std::uint64_t bytes;

  /// False if it was never written. Throws if it is outside the shard.
  [[nodiscard]] bool is_within(std::size_t shard_bytes) const;
};

/// Where the index of a shard of that shape is. Throws if the shard is too short for it.
ShardEntry place_of_index(const Codecs::Sharding& sharding, const Shape& shard, std::size_t shard_bytes);
/// Gives an entry for each of the shard's chunks.
void decode_index(const Codecs::Sharding& sharding, const Shape& shard, ConstBytes stored, std::byte* to);

/// Gives a chunk of that shape in C order and native byte order. Throws if it is damaged.
void decode(const Metadata& array, const Codecs& codecs, const Shape& shape, ConstBytes stored, std::byte* to);
/// The same for one of strings.
Strings decode_strings(const Metadata& array, ConstBytes stored);

}  // namespace ferry::detail::zarr
