#pragma once

#include <algorithm>
#include <string>

#include "core/box.hpp"
#include "core/dtype.hpp"

namespace ferry::detail {

/// The most that a read holds beside its result to convert or gather elements, unless one chunk is more.
inline constexpr std::size_t kConversionBytes = std::size_t{2} << 20U;

/// What the planner needs to know about a stored array.
struct DatasetInfo {
  Shape shape;
  DType type = DType::kFloat32;
  Shape chunk;  ///< Empty unless it is stored in chunks.

  // Of a view of stored data, such as a slice.
  std::size_t stored_chunk_bytes = 0;  ///< What is decoded to get at one chunk.
  bool is_ragged = false;              ///< Whether chunks may start elsewhere than at multiples of `chunk`.

  /// For whole records, their HDF5 type, encoded. The array is then their bytes, with one more axis.
  std::string record;
  bool is_lz4 = false;  ///< Whether it has chunks that a GPU can decode.
  Shape part;           ///< Of one that is joined from several datasets: about what each gives.
  /// What a plan is told of an input that a GPU can convert or unpack: the mean size of a stored element. Otherwise 0.
  double stored_element_bytes = 0;
  bool has_plain_chunks = false;  ///< Whether its chunks are known to need no decoding.

  bool operator==(const DatasetInfo&) const = default;
  [[nodiscard]] std::size_t chunk_bytes() const {
    return std::max(stored_chunk_bytes, chunk.empty() ? 0 : static_cast<std::size_t>(volume(chunk)) * size_of(type));
  }
  /// The same storage, seen as another type.
  [[nodiscard]] DatasetInfo as(DType other) const {
    return {shape, other, chunk, chunk_bytes(), is_ragged, {}, is_lz4, part, 0, has_plain_chunks};
  }
};

struct Compression {
  enum class Codec { kNone, kGzip, kZstd, kLz4 };
  Codec codec = Codec::kNone;
  int level = 0;

  bool operator==(const Compression&) const = default;
};

}  // namespace ferry::detail
