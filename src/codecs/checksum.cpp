#include "codecs/checksum.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace ferry::detail {

// The data is summed as big-endian words, the last one padded with a zero. The two sums are stored little-endian.
bool has_valid_fletcher32(std::span<const std::byte> data) {
  const std::size_t size = data.size() - 4;
  const auto byte = [&](std::size_t at) { return std::to_integer<std::uint64_t>(data[at]); };
  constexpr std::uint64_t kModulus = 65535;
  std::uint64_t sum = 0;
  std::uint64_t sum_of_sums = 0;
  for (std::size_t at = 0; at < size; sum %= kModulus, sum_of_sums %= kModulus) {
    for (const std::size_t end = std::min(size, at + (1U << 20U)); at < end; at += 2) {
      sum += (byte(at) << 8U) | (at + 1 < size ? byte(at + 1) : 0);
      sum_of_sums += sum;
    }
  }
  // HDF5 before 1.6.3 swapped each word's bytes, and libhdf5 accepts both.
  const auto matches = [&](std::size_t low, std::size_t high) {
    const auto word = [&](std::size_t at) { return (byte(at + low) | (byte(at + high) << 8U)) % kModulus; };
    return word(size) == sum && word(size + 2) == sum_of_sums;
  };
  return matches(0, 1) || matches(1, 0);
}

// Three words take in twelve bytes at a time. The last twelve, padded with zeros, are stirred in another way.
std::uint32_t lookup3(std::span<const std::byte> data, std::uint32_t seed) {
  std::array<std::uint32_t, 3> state{};
  state.fill(0xdeadbeefU + static_cast<std::uint32_t>(data.size()) + seed);
  while (!data.empty()) {
    std::array<std::uint32_t, 3> words{};
    const std::size_t taken = std::min(data.size(), sizeof words);
    std::memcpy(words.data(), data.data(), taken);
    data = data.subspan(taken);
    for (std::size_t i = 0; i < 3; ++i) state[i] += words[i];
    if (data.empty()) {
      for (std::size_t i = 2; const int turn : {14, 11, 25, 16, 4, 14, 24}) {
        const std::uint32_t before = state[(i + 2) % 3];
        state[i] = (state[i] ^ before) - std::rotl(before, turn);
        i = (i + 1) % 3;
      }
    } else {
      for (std::size_t i = 0; const int turn : {4, 6, 8, 16, 19, 4}) {
        std::uint32_t& before = state[(i + 2) % 3];
        state[i] = (state[i] - before) ^ std::rotl(before, turn);
        i = (i + 1) % 3;
        before += state[i];
      }
    }
  }
  return state[2];
}

}  // namespace ferry::detail
