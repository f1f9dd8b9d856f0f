#include "formats/writing/checksum.hpp"

#include <array>
#include <cstring>
#include "core/grid.hpp"
#include "core/simd.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kSummedBlock = 4096;
constexpr std::size_t kSummedSlab = std::size_t{2} << 20U;

// SplitMix64's output number `index` for the seed 0, made odd, so that no change of one word can go unseen.
constexpr std::uint64_t key_number(std::uint64_t index) {
  std::uint64_t z = (index + 1) * 0x9e3779b97f4a7c15U;
  z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
  return (z ^ (z >> 31U)) | 1U;
}

constexpr auto kWordKeys = [] {
  std::array<std::uint32_t, kSummedBlock / 4> keys{};
  for (std::size_t i = 0; i < keys.size(); ++i) keys.at(i) = static_cast<std::uint32_t>(key_number(i));
  return keys;
}();

// GCC vectorises a loop of a fixed length at -O2.
FERRY_SIMD_CLONES Checksum sum_of_words(const std::byte* data, const std::uint32_t* keys, std::size_t count) {
  constexpr std::size_t kGroup = 64;
  Checksum sum = 0;
  std::uint32_t word = 0;
  for (; count >= kGroup; count -= kGroup, data += 4 * kGroup, keys += kGroup) {
    for (std::size_t i = 0; i < kGroup; ++i) {
      std::memcpy(&word, data + (4 * i), 4);
      sum += Checksum{word} * keys[i];
    }
  }
  for (std::size_t i = 0; i < count; ++i) {
    std::memcpy(&word, data + (4 * i), 4);
    sum += Checksum{word} * keys[i];
  }
  return sum;
}

Checksum sum_of_runs(const std::byte* data, const Runs& runs) {
  Checksum sum = 0;
  runs.for_each(
      [&](std::size_t position, std::size_t from) { sum += checksum_of({data + from, runs.bytes}, position); });
  return sum;
}

}  // namespace

Checksum checksum_of(std::span<const std::byte> piece, std::size_t position) {
  Checksum sum = 0;
  for (std::size_t done = 0; done < piece.size();) {
    const std::size_t at = (position + done) % kSummedBlock;
    const std::size_t words = at % 4 == 0 ? std::min(piece.size() - done, kSummedBlock - at) / 4 : 0;
    const Checksum part = words > 0 ? sum_of_words(&piece[done], &kWordKeys[at / 4], words)
                                    : (std::to_integer<Checksum>(piece[done]) << (8 * (at % 4))) * kWordKeys[at / 4];
    sum += part * key_number((position + done) / kSummedBlock);
    done += std::max<std::size_t>(1, 4 * words);
  }
  return sum;
}

Checksum checksum_of(const Source& source, const ReadingContext& context) {
  const DatasetInfo& info = source.info();
  if (volume(info.shape) == 0) return 0;
  const std::size_t width = size_of(info.type);
  const Grid slabs = Grid::of_slabs(info.shape, static_cast<Index>(kSummedSlab / width), info.chunk);
  ChunkCache chunks(0);
  std::atomic<Checksum> sum = 0;
  context.thread_pool.for_each(static_cast<std::size_t>(slabs.count()), [&](std::size_t i) {
    context.cancel.throw_if_requested();
    const Box slab = slabs.clipped_cell(static_cast<Index>(i));
    const Bytes data(slab.count() * width);
    source.read(slab, data.data(), {context.thread_pool, chunks});
    sum += sum_of_runs(data.data(), Runs(slab, Box::whole(info.shape), slab, width));
  });
  return sum;
}

Checksum checksum_of(const File& file, std::size_t offset, std::size_t position, const ReadingContext& context) {
  const std::size_t bytes = file.size() - offset;
  std::atomic<Checksum> sum = 0;
  context.thread_pool.for_each((bytes + kSummedSlab - 1) / kSummedSlab, [&](std::size_t i) {
    context.cancel.throw_if_requested();
    const Bytes data(std::min(kSummedSlab, bytes - (i * kSummedSlab)));
    file.read(data.data(), data.size(), offset + (i * kSummedSlab));
    sum += checksum_of(data.span(), position + (i * kSummedSlab));
  });
  return sum;
}

void SummingSink::write(Index tile, const Box& core, const std::byte* data, const Box& data_box) {
  if (!core.empty()) sum_ += sum_of_runs(data, Runs(core, whole_, data_box, element_bytes_));
  next_.write(tile, core, data, data_box);
}

}  // namespace ferry::detail
