#include "codecs/filters.hpp"

#include <blosc.h>
#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <zstd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <map>
extern "C" {
#include <isa-l/crc.h>
#include <liblzf/lzf.h>
#include <lz4.h>
}

#include "codecs/blocks.hpp"
#include "codecs/checksum.hpp"
#include "codecs/shuffle.hpp"
#include "core/error.hpp"

namespace ferry::detail {
namespace {

using Decoder = std::size_t (*)(const Filter&, ConstBytes, std::span<std::byte>);

std::size_t inflate(const Filter& filter, ConstBytes from, std::span<std::byte> to) {
  static thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> codec(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  std::size_t size = 0;
  const auto decompress = filter.id == Filter::kGzipFile ? libdeflate_gzip_decompress : libdeflate_zlib_decompress;
  if (decompress(codec.get(), from.data(), from.size(), to.data(), to.size(), &size) != LIBDEFLATE_SUCCESS) {
    fail("its gzip data is damaged");
  }
  return size;
}

std::size_t unshuffle(const Filter& filter, ConstBytes from, std::span<std::byte> to) {
  if (from.size() > to.size() || filter.option(0) == 0) fail("its shuffled data is damaged");
  unshuffle_bytes(to.data(), from, filter.option(0));
  return from.size();
}

std::size_t verify_checksum(const Filter& /*filter*/, ConstBytes from, std::span<std::byte> to) {
  if (from.size() < 4 || from.size() - 4 > to.size() || !has_valid_fletcher32(from))
    fail("its Fletcher32 checksum does not match, so it is damaged");
  std::copy(from.begin(), from.end() - 4, to.begin());
  return from.size() - 4;
}

std::uint32_t word_at(const std::byte* bytes) {
  std::uint32_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

std::pair<const char*, std::uint32_t> named_checksum(const Filter& filter, std::span<std::byte> data) {
  if (filter.id == Filter::kCrc32) return {"CRC32", libdeflate_crc32(0, data.data(), data.size())};
  if (filter.id == Filter::kAdler32) return {"Adler32", libdeflate_adler32(1, data.data(), data.size())};
  if (filter.id == Filter::kLookup3) return {"lookup3", lookup3(data, static_cast<std::uint32_t>(filter.option(1)))};
  return {"CRC32C", ~crc32_iscsi(reinterpret_cast<unsigned char*>(data.data()), static_cast<int>(data.size()), ~0U)};
}

// Its options are whether the checksum comes first, and lookup3's seed.
std::size_t verify_word(const Filter& filter, ConstBytes from, std::span<std::byte> to) {
  if (from.size() < 4 || from.size() - 4 > std::min<std::size_t>(to.size(), INT_MAX))
    fail("it has the wrong size for its checksum");
  const std::size_t size = from.size() - 4;
  const bool is_first = filter.option(0) != 0;
  std::copy_n(from.data() + (is_first ? 4 : 0), size, to.data());
  const auto [name, checksum] = named_checksum(filter, to.first(size));
  if (checksum != word_at(from.data() + (is_first ? 0 : size)))
    fail("its {} checksum does not match, so it is damaged", name);
  return size;
}

// As numcodecs stores it: the decoded size, and one block.
std::size_t decode_lz4_block(const Filter& /*filter*/, ConstBytes from, std::span<std::byte> to) {
  const std::size_t size = from.size() < 4 ? SIZE_MAX : word_at(from.data());
  if (size > to.size() || std::max(size, from.size()) > INT_MAX ||
      LZ4_decompress_safe(reinterpret_cast<const char*>(from.data()) + 4, reinterpret_cast<char*>(to.data()),
                          static_cast<int>(from.size() - 4), static_cast<int>(size)) != static_cast<int>(size))
    fail("its LZ4 data is damaged");
  return size;
}

std::size_t decode_lzf(const Filter& /*filter*/, ConstBytes from, std::span<std::byte> to) {
  const auto narrow = [](std::size_t size) { return static_cast<unsigned>(std::min<std::size_t>(size, UINT_MAX)); };
  const std::size_t size =
      from.empty() ? 0 : lzf_decompress(from.data(), narrow(from.size()), to.data(), narrow(to.size()));
  if (size == 0) fail("its LZF data is damaged");
  return size;
}

std::size_t decode_blosc(const Filter& /*filter*/, ConstBytes from, std::span<std::byte> to) {
  std::size_t stated = 0;
  // libhdf5's plugin leaves spare bytes after the data, which the check would refuse.
  if (from.size() >= BLOSC_MIN_HEADER_LENGTH) {
    std::size_t stored = 0;
    std::size_t block = 0;
    blosc_cbuffer_sizes(from.data(), &stated, &stored, &block);
    from = from.first(std::min(from.size(), stored));
  }
  const bool is_valid = blosc_cbuffer_validate(from.data(), from.size(), &stated) == 0 && stated <= to.size();
  const int size = is_valid ? blosc_decompress_ctx(from.data(), to.data(), to.size(), 1) : -1;
  if (size <= 0) fail("its Blosc data is damaged, or uses a compressor that this libblosc lacks");
  return static_cast<std::size_t>(size);
}

const std::map<int, Decoder>& decoders() {
  static const std::map<int, Decoder> table{
      {Filter::kDeflate, inflate},
      {Filter::kGzipFile, inflate},
      {Filter::kCrc32c, verify_word},
      {Filter::kCrc32, verify_word},
      {Filter::kAdler32, verify_word},
      {Filter::kLookup3, verify_word},
      {Filter::kLz4Block, decode_lz4_block},
      {Filter::kShuffle, unshuffle},
      {Filter::kFletcher32, verify_checksum},
      {Filter::kLzf, decode_lzf},
      {Filter::kBlosc, decode_blosc},
      {Filter::kLz4, decode_lz4_blocks},
      {Filter::kBitshuffle, decode_bitshuffle},
      {Filter::kZstd, [](const Filter&, ConstBytes from, std::span<std::byte> to) { return decode_zstd(from, to); }}};
  return table;
}

// ISA-L's level 2 packs about as tightly as zlib's level 1, and two to five times as fast as libdeflate's.
std::size_t deflate_quickly(bool is_file, ConstBytes from, std::span<std::byte> to) {
  static thread_local const Bytes room(ISAL_DEF_LVL2_DEFAULT);
  static thread_local const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->level = 2;
  stream->level_buf = reinterpret_cast<std::uint8_t*>(room.data());
  stream->level_buf_size = ISAL_DEF_LVL2_DEFAULT;
  stream->gzip_flag = is_file ? IGZIP_GZIP : IGZIP_ZLIB;
  stream->end_of_stream = 1;
  stream->next_in = reinterpret_cast<std::uint8_t*>(const_cast<std::byte*>(from.data()));
  stream->avail_in = static_cast<std::uint32_t>(from.size());  // An output's chunk is below 2 GiB.
  stream->next_out = reinterpret_cast<std::uint8_t*>(to.data());
  stream->avail_out = static_cast<std::uint32_t>(to.size());
  return isal_deflate_stateless(stream.get()) == COMP_OK ? stream->total_out : 0;
}

std::size_t deflate(bool is_file, int level, ConstBytes from, std::span<std::byte> to) {
  if (level == 1) return deflate_quickly(is_file, from, to);
  static thread_local std::map<int, std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)>> codecs;
  if (!codecs.contains(level))
    codecs.try_emplace(level, libdeflate_alloc_compressor(level), libdeflate_free_compressor);
  return (is_file ? libdeflate_gzip_compress : libdeflate_zlib_compress)(codecs.at(level).get(), from.data(),
                                                                         from.size(), to.data(), to.size());
}

std::size_t encode_zstd(int level, ConstBytes from, std::span<std::byte> to) {
  static thread_local const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> codec(ZSTD_createCCtx(),
                                                                                          ZSTD_freeCCtx);
  const std::size_t size = ZSTD_compressCCtx(codec.get(), to.data(), to.size(), from.data(), from.size(), level);
  return ZSTD_isError(size) != 0 ? 0 : size;
}

}  // namespace

bool can_decode(const Filter& filter) { return decoders().contains(filter.id); }

bool is_checksum(const Filter& filter) {
  return filter.id == Filter::kFletcher32 || (can_decode(filter) && decoders().at(filter.id) == verify_word);
}

std::size_t decode_filter(const Filter& filter, ConstBytes from, std::span<std::byte> to) {
  return decoders().at(filter.id)(filter, from, to);
}

void decode_chunk(const Filters& pipeline, unsigned skipped, ConstBytes stored, std::span<std::byte> to) {
  std::vector<const Filter*> applied;
  for (std::size_t i = 0; i < pipeline.size(); ++i) {
    if ((skipped >> i & 1U) == 0) applied.push_back(&pipeline[i]);
  }
  Bytes held;
  for (; !applied.empty(); applied.pop_back()) {
    Bytes next(applied.size() == 1 ? 0 : encoded_bound(to.size()));
    const std::span<std::byte> room = applied.size() == 1 ? to : next.span();
    stored = room.first(decode_filter(*applied.back(), stored, room));
    held = std::move(next);
  }
  if (stored.size() != to.size()) fail("it holds {} bytes in place of {}", stored.size(), to.size());
  if (stored.data() != to.data()) std::copy(stored.begin(), stored.end(), to.begin());
}

Filters pipeline_for(const Compression& compression, std::size_t element_bytes) {
  const auto width = static_cast<unsigned>(element_bytes);
  const auto level = static_cast<unsigned>(compression.level);
  if (compression.codec == Compression::Codec::kNone) return {};
  // Its version, the element's size, the default block size, and LZ4.
  if (compression.codec == Compression::Codec::kLz4) return {{Filter::kBitshuffle, {0, 4, width, 0, 2}}};
  return {{Filter::kShuffle, {width}},
          {compression.codec == Compression::Codec::kGzip ? Filter::kDeflate : Filter::kZstd, {level}}};
}

std::size_t encode_chunk(const Compression& compression, std::size_t element_bytes, ConstBytes chunk,
                         std::span<std::byte> to) {
  if (compression.codec == Compression::Codec::kLz4)
    return encode_bitshuffle_lz4(chunk, element_bytes, compression.level, to);
  if (compression.codec == Compression::Codec::kNone) {
    std::copy(chunk.begin(), chunk.end(), to.begin());
    return chunk.size();
  }
  const Bytes shuffled(chunk.size());
  shuffle_bytes(shuffled.data(), chunk, element_bytes);
  return compress(compression.codec == Compression::Codec::kGzip ? Filter::kDeflate : Filter::kZstd, compression.level,
                  element_bytes, shuffled.span(), to);
}

std::size_t compress(Filter::Id id, int level, std::size_t element_bytes, ConstBytes from, std::span<std::byte> to) {
  const auto by_blosc = [&] {
    return std::max(
        0, blosc_compress_ctx(level == 0 ? 5 : std::min(level, 9), BLOSC_BITSHUFFLE, element_bytes, from.size(),
                              from.data(), to.data(), to.size(), level == 0 ? "lz4" : "lz4hc", 0, 1));
  };
  const std::size_t size = id == Filter::kBlosc  ? by_blosc()
                           : id == Filter::kZstd ? encode_zstd(level, from, to)
                                                 : deflate(id == Filter::kGzipFile, level, from, to);
  if (size == 0) fail("a chunk could not be compressed");
  return size;
}

std::vector<std::byte> decode_any_size(const Filters& pipeline, ConstBytes stored, std::size_t most) {
  std::vector<std::byte> data(stored.begin(), stored.end());
  const Bytes room(pipeline.empty() ? 0 : most);
  for (auto filter = pipeline.rbegin(); filter != pipeline.rend(); ++filter)
    data.assign(room.data(), room.data() + decode_filter(*filter, data, room.span()));
  return data;
}

}  // namespace ferry::detail
