#include "formats/zarr/value_filters.hpp"

#include <algorithm>
#include <numeric>
#include "core/convert.hpp"
#include "core/element.hpp"
#include "core/error.hpp"
#include "core/promotion.hpp"

namespace ferry::detail::zarr {
namespace {

// The first byte says how many bits pad the last.
std::size_t unpack_booleans(ConstBytes from, std::span<std::byte> to) {
  const std::size_t count = from.empty() ? SIZE_MAX : (8 * (from.size() - 1)) - std::to_integer<std::size_t>(from[0]);
  if (count > to.size()) fail("its packed bits are damaged");
  for (std::size_t i = 0; i < count; ++i) to[i] = (from[1 + (i / 8)] >> (7 - (i % 8))) & std::byte{1};
  return count;
}

template <class T>
T sum_of_two(T a, T b) {
  if constexpr (std::is_same_v<T, Half>) {
    return cast<Half>(cast<float>(a) + cast<float>(b));
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
  } else {
    return a + b;
  }
}

// Each result is rounded to the type, as are the two constants.
template <class T>
void unscale(std::span<T> values, const ValueFilter& filter) {
  using Real = std::conditional_t<std::is_same_v<T, Half>, float, T>;
  const auto rounded = [](auto value) { return cast<Real>(cast<T>(value)); };
  const Real scale = rounded(filter.scale);
  const Real offset = rounded(filter.offset);
  for (T& value : values) value = cast<T>(rounded(cast<Real>(value) / scale) + offset);
}

DType working_type(const ValueFilter& filter) {
  const DType encoded = filter.encoded.type;
  if (filter.id == ValueFilter::Id::kDelta) return promote(encoded, filter.decoded.type);
  return filter.id == ValueFilter::Id::kAsType || is_inexact(encoded) ? encoded : DType::kFloat64;
}

}  // namespace

std::size_t ValueFilter::encoded_bytes(std::size_t bytes) const {
  return id == Id::kPackBits ? 1 + ((bytes + 7) / 8) : bytes / size_of(decoded.type) * size_of(encoded.type);
}

std::size_t decode_filter(const ValueFilter& filter, ConstBytes from, std::span<std::byte> to) {
  if (filter.id == ValueFilter::Id::kPackBits) return unpack_booleans(from, to);
  const std::size_t count = from.size() / size_of(filter.encoded.type);
  if (from.size() % size_of(filter.encoded.type) != 0 || count > to.size() / size_of(filter.decoded.type))
    fail("it has the wrong size for its filters");
  const Bytes aligned(from.size());
  std::ranges::copy(from, aligned.data());
  if (filter.encoded.is_swapped) swap_bytes(aligned.data(), filter.encoded.type, count);
  const DType working = working_type(filter);
  const Bytes work(count * size_of(working));
  convert(work.data(), working, aligned.data(), filter.encoded.type, count);
  with_type(working, [&]<class T>(T) {
    const std::span values(reinterpret_cast<T*>(work.data()), count);
    if (filter.id == ValueFilter::Id::kDelta)
      std::partial_sum(values.begin(), values.end(), values.begin(), sum_of_two<T>);
    if constexpr (!std::is_integral_v<T> && !kIsComplex<T>) {
      if (filter.id == ValueFilter::Id::kFixedScaleOffset) unscale(values, filter);
    }
  });
  convert(to.data(), filter.decoded.type, work.data(), working, count);
  if (filter.decoded.is_swapped) swap_bytes(to.data(), filter.decoded.type, count);
  return count * size_of(filter.decoded.type);
}

}  // namespace ferry::detail::zarr
