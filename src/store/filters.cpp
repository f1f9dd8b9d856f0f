#include "store/filters.hpp"

#include <libdeflate.h>

#include <algorithm>

#include "core/error.hpp"
#include "store/shuffle.hpp"

namespace ferry {
namespace {

constexpr int kDeflate = 1;
constexpr int kShuffle = 2;

// Each gives the number of bytes that it wrote.
using Decoder = std::size_t (*)(const Filter&, std::span<const std::byte>, std::span<std::byte>);

std::size_t inflate(const Filter& /*filter*/, std::span<const std::byte> from, std::span<std::byte> to) {
  static thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> codec(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  std::size_t size = 0;
  if (libdeflate_zlib_decompress(codec.get(), from.data(), from.size(), to.data(), to.size(), &size) !=
      LIBDEFLATE_SUCCESS) {
    fail("its gzip data is damaged");
  }
  return size;
}

std::size_t unshuffle(const Filter& filter, std::span<const std::byte> from, std::span<std::byte> to) {
  if (from.size() > to.size() || filter.options.empty()) fail("its shuffled data is damaged");
  unshuffle_bytes(to.data(), from, filter.options[0]);
  return from.size();
}

Decoder decoder_for(const Filter& filter) {
  if (filter.id == kDeflate) return inflate;
  return filter.id == kShuffle ? unshuffle : nullptr;
}

}  // namespace

bool can_decode(const Pipeline& pipeline) {
  return std::all_of(pipeline.begin(), pipeline.end(),
                     [](const Filter& filter) { return decoder_for(filter) != nullptr; });
}

void decode_chunk(const Pipeline& pipeline, unsigned skipped, std::span<const std::byte> stored,
                  std::span<std::byte> to) {
  std::vector<const Filter*> applied;
  for (std::size_t i = 0; i < pipeline.size(); ++i) {
    if ((skipped >> i & 1U) == 0) applied.push_back(&pipeline[i]);
  }
  Bytes held;
  for (; !applied.empty(); applied.pop_back()) {
    // What lies between two filters may be a little larger than the chunk.
    Bytes next(applied.size() == 1 ? 0 : to.size() + (to.size() / 64) + 1024);
    const std::span<std::byte> room = applied.size() == 1 ? to : next.span();
    stored = room.first(decoder_for(*applied.back())(*applied.back(), stored, room));
    held = std::move(next);
  }
  if (stored.size() != to.size()) fail("it holds {} bytes in place of {}", stored.size(), to.size());
  if (stored.data() != to.data()) std::copy(stored.begin(), stored.end(), to.begin());
}

}  // namespace ferry
