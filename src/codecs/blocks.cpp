#include "codecs/blocks.hpp"

#include <lz4.h>
#include <lz4hc.h>
#include <zstd.h>

#include <algorithm>
#include <utility>

#include "codecs/shuffle.hpp"
#include "core/error.hpp"

namespace ferry::detail {
namespace {

class Reader {
 public:
  explicit Reader(ConstBytes data) : data_(data) {}

  ConstBytes take(std::size_t size) {
    if (size > data_.size()) fail("its compressed data is cut short");
    return std::exchange(data_, data_.subspan(size)).first(size);
  }

  std::size_t number(std::size_t width) {
    std::size_t value = 0;
    for (const std::byte byte : take(width)) value = (value << 8U) | std::to_integer<std::size_t>(byte);
    return value;
  }

 private:
  ConstBytes data_;
};

std::byte* put_number(std::byte* to, std::size_t value, std::size_t width) {
  for (std::size_t i = width; i-- > 0;) *to++ = static_cast<std::byte>(value >> (8 * i));
  return to;
}

std::size_t decode_lz4(ConstBytes from, std::span<std::byte> to) {
  const bool fits = std::max(from.size(), to.size()) <= LZ4_MAX_INPUT_SIZE;
  const int size =
      fits ? LZ4_decompress_safe(reinterpret_cast<const char*>(from.data()), reinterpret_cast<char*>(to.data()),
                                 static_cast<int>(from.size()), static_cast<int>(to.size()))
           : -1;
  if (size < 0) fail("its LZ4 data is damaged");
  return static_cast<std::size_t>(size);
}

void expect_sizes(bool are_right) {
  if (!are_right) fail("the sizes in its compressed data are wrong");
}

constexpr std::size_t kWithLz4 = 2;
constexpr std::size_t kWithZstd = 3;

// About 8 KiB, in whole groups of eight elements. It is part of the format.
std::size_t default_block(std::size_t element_bytes) {
  return std::max<std::size_t>(128, 8192 / element_bytes / 8 * 8) * element_bytes;
}

// Calls `body(offset, size)` for each block. Gives where the last elements start, fewer than eight, which are stored as
// they are.
template <class Body>
std::size_t for_each_block(std::size_t total, std::size_t block, std::size_t element_bytes, Body body) {
  const std::size_t end = total / (8 * element_bytes) * (8 * element_bytes);
  for (std::size_t at = 0; at < end; at += block) body(at, std::min(block, end - at));
  return end;
}

}  // namespace

std::size_t decode_zstd(ConstBytes from, std::span<std::byte> to) {
  static thread_local const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> codec(ZSTD_createDCtx(),
                                                                                          ZSTD_freeDCtx);
  const std::size_t size = ZSTD_decompressDCtx(codec.get(), to.data(), to.size(), from.data(), from.size());
  if (ZSTD_isError(size) != 0) fail("its Zstandard data is damaged");
  return size;
}

std::size_t decode_lz4_blocks(const Filter& /*filter*/, ConstBytes from, std::span<std::byte> to) {
  Reader reader(from);
  const std::size_t total = reader.number(8);
  const std::size_t block = reader.number(4);
  expect_sizes(total <= to.size() && block > 0);
  for (std::size_t at = 0; at < total; at += block) {
    const std::span room = to.subspan(at, std::min(block, total - at));
    const ConstBytes stored = reader.take(reader.number(4));
    if (stored.size() == room.size()) {  // It did not compress.
      std::copy(stored.begin(), stored.end(), room.begin());
    } else {
      expect_sizes(decode_lz4(stored, room) == room.size());
    }
  }
  return total;
}

std::size_t decode_bitshuffle(const Filter& filter, ConstBytes from, std::span<std::byte> to) {
  const std::size_t element_bytes = filter.option(2);
  const std::size_t codec = filter.option(4);
  if (codec != 0 && codec != kWithLz4 && codec != kWithZstd)
    fail("it uses bitshuffle's compressor {}, which ferry does not know", codec);
  Reader reader(from);
  const std::size_t total = codec == 0 ? from.size() : reader.number(8);
  std::size_t block = codec == 0 ? filter.option(3) * element_bytes : reader.number(4);
  expect_sizes(total <= to.size() && element_bytes > 0 && total % element_bytes == 0 &&
               block % (8 * element_bytes) == 0);
  if (block == 0) block = default_block(element_bytes);

  const Bytes planes(std::min(block, total));
  const Bytes work(planes.size());
  const std::size_t end = for_each_block(total, block, element_bytes, [&](std::size_t at, std::size_t size) {
    const ConstBytes stored = reader.take(codec == 0 ? size : reader.number(4));
    const std::span room = planes.span().first(size);
    if (codec != 0) expect_sizes((codec == kWithLz4 ? decode_lz4 : decode_zstd)(stored, room) == size);
    unshuffle_bits(to.data() + at, codec == 0 ? stored : room, work.data(), element_bytes);
  });
  const ConstBytes rest = reader.take(total - end);
  std::copy(rest.begin(), rest.end(), to.data() + end);
  return total;
}

bool is_lz4(const Filters& pipeline, std::size_t element_bytes) {
  if (pipeline.size() == 2)
    return pipeline[0].id == Filter::kShuffle && pipeline[0].option(0) == element_bytes &&
           pipeline[1].id == Filter::kLz4;
  return pipeline.size() == 1 && (pipeline[0].id == Filter::kLz4 ||
                                  (pipeline[0].id == Filter::kBitshuffle && pipeline[0].option(2) == element_bytes &&
                                   pipeline[0].option(4) == kWithLz4));
}

Lz4Chunk list_lz4_blocks(const Filters& pipeline, ConstBytes stored, std::size_t bytes) {
  using enum Lz4Chunk::Shuffle;
  Lz4Chunk chunk{pipeline[0].id == Filter::kBitshuffle ? kBits
                 : pipeline[0].id == Filter::kShuffle  ? kBytes
                                                       : kNone,
                 0,
                 {}};
  Reader reader(stored);
  const auto add = [&](ConstBytes data, std::size_t size, bool is_plain) {
    chunk.blocks.push_back({static_cast<std::size_t>(data.data() - stored.data()), data.size(), size, is_plain});
  };
  expect_sizes(reader.number(8) == bytes);
  chunk.block_bytes = reader.number(4);
  if (chunk.shuffle != kBits) {
    expect_sizes(chunk.block_bytes > 0);
    for (std::size_t at = 0; at < bytes; at += chunk.block_bytes) {
      const ConstBytes data = reader.take(reader.number(4));
      const std::size_t size = std::min(chunk.block_bytes, bytes - at);
      add(data, size, data.size() == size);
    }
    return chunk;
  }
  const std::size_t element_bytes = pipeline[0].option(2);
  expect_sizes(chunk.block_bytes % (8 * element_bytes) == 0);
  if (chunk.block_bytes == 0) chunk.block_bytes = default_block(element_bytes);
  const std::size_t end = for_each_block(bytes, chunk.block_bytes, element_bytes, [&](std::size_t, std::size_t size) {
    add(reader.take(reader.number(4)), size, false);
  });
  if (end < bytes) add(reader.take(bytes - end), bytes - end, true);
  return chunk;
}

std::size_t encode_bitshuffle_lz4(ConstBytes from, std::size_t element_bytes, int level, std::span<std::byte> to) {
  const std::size_t block = default_block(element_bytes);
  const Bytes planes(block);
  const Bytes work(block);
  std::byte* out = put_number(put_number(to.data(), from.size(), 8), block, 4);
  const std::size_t end = for_each_block(from.size(), block, element_bytes, [&](std::size_t at, std::size_t size) {
    shuffle_bits(planes.data(), from.subspan(at, size), work.data(), element_bytes);
    const auto* source = reinterpret_cast<const char*>(planes.data());
    auto* target = reinterpret_cast<char*>(out + 4);
    const auto length = static_cast<int>(size);
    const int stored = level > 0 ? LZ4_compress_HC(source, target, length, LZ4_compressBound(length), level)
                                 : LZ4_compress_default(source, target, length, LZ4_compressBound(length));
    out = put_number(out, static_cast<std::size_t>(stored), 4) + stored;
  });
  return static_cast<std::size_t>(std::copy(from.begin() + static_cast<Index>(end), from.end(), out) - to.data());
}

}  // namespace ferry::detail
