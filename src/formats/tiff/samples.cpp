#include "formats/tiff/samples.hpp"

#include <cstdint>

namespace ferry::detail::tiff {
namespace {

// It goes backwards, so that no element covers a sample that is still to be read.
template <class Word>
void widen_to(std::byte* data, const PackedSamples& samples) {
  const Index length = samples.columns * samples.per_pixel;
  const auto bits = static_cast<unsigned>(samples.bits);
  const unsigned all_ones = (1U << bits) - 1;
  const unsigned sign = kind_of(samples.type) == Kind::kSigned ? 1U << (bits - 1) : 0;
  for (Index row = samples.rows; row-- > 0;) {
    const std::byte* from = data + (row * samples.row_bytes());
    Word* to = reinterpret_cast<Word*>(data) + (row * length);
    Index next = samples.row_bytes() - 1;
    const auto padding = static_cast<unsigned>((8 * samples.row_bytes()) - (length * samples.bits));
    unsigned held = std::to_integer<unsigned>(from[next]) >> padding;
    unsigned held_bits = 8 - padding;
    for (Index i = length; i-- > 0; held >>= bits, held_bits -= bits) {
      for (; held_bits < bits; held_bits += 8) held |= std::to_integer<unsigned>(from[--next]) << held_bits;
      to[i] = static_cast<Word>(held & all_ones);
    }
    for (Index i = samples.per_pixel; samples.are_differences && i < length; ++i)
      to[i] = static_cast<Word>((to[i] + to[i - samples.per_pixel]) & all_ones);
    for (Index i = 0; sign != 0 && i < length; ++i) to[i] = static_cast<Word>((to[i] ^ sign) - sign);
  }
}

}  // namespace

void PackedSamples::widen(std::byte* data) const {
  (size_of(type) == 1 ? widen_to<std::uint8_t> : widen_to<std::uint16_t>)(data, *this);
}

}  // namespace ferry::detail::tiff
