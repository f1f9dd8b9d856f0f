// numcodecs's filters that work on numbers, and not on bytes.
#pragma once

#include "codecs/filters.hpp"

namespace ferry::detail::zarr {

struct ValueFilter {
  enum class Id { kAsType, kDelta, kFixedScaleOffset, kPackBits };
  struct Type {
    DType type = DType::kUint8;
    bool is_swapped = false;

    bool operator==(const Type&) const = default;
  };

  Id id = Id::kAsType;
  Type decoded;
  Type encoded;
  double scale = 1;
  double offset = 0;

  /// What `bytes` of decoded data come to.
  [[nodiscard]] std::size_t encoded_bytes(std::size_t bytes) const;
};

/// Undoes it with NumPy's roundings, and gives the number of bytes written. Throws if those do not fit.
std::size_t decode_filter(const ValueFilter& filter, ConstBytes from, std::span<std::byte> to);

}  // namespace ferry::detail::zarr
