#include "formats/zarr/chunks.hpp"

#include <bit>
#include <cstring>
#include <filesystem>
#include "core/bytes.hpp"
#include "core/convert.hpp"
#include "core/error.hpp"
#include "core/grid.hpp"

namespace ferry::detail::zarr {
namespace {

Shape index_shape(const Codecs::Sharding& sharding, const Shape& shard) {
  Shape shape(shard.size() + 1, 2);
  std::ranges::transform(shard, sharding.chunk, shape.begin(), std::divides());
  return shape;
}

template <std::size_t kBytes>
void copy_spaced(std::byte* to, const std::byte* from, const Runs::Loop& loop) {
  for (std::size_t i = 0; i < loop.count; ++i) std::memcpy(to + (i * kBytes), from + (i * loop.from_stride), kBytes);
}

void untranspose(std::byte* to, const std::byte* from, const Shape& shape, const std::vector<std::size_t>& order,
                 std::size_t width) {
  std::vector<std::size_t> strides(shape.size());
  std::size_t stride = width;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis)
    strides[*axis] = std::exchange(stride, stride * shape[*axis]);
  Runs runs(width);
  for (std::size_t i = shape.size(), step = width; i-- > 0; step *= shape[i])
    runs.loops.push_back({static_cast<std::size_t>(shape[i]), step, strides[i]});
  constexpr std::array kCopies{copy_spaced<1>, copy_spaced<2>, copy_spaced<4>, copy_spaced<8>, copy_spaced<16>};
  runs.for_each(
      [&](std::size_t to_at, std::size_t from_at) {
        kCopies.at(std::countr_zero(width))(to + to_at, from + from_at, runs.loops[0]);
      },
      1);
}

void decode_shard(const Metadata& array, const Codecs::Sharding& sharding, const Shape& shape, ConstBytes stored,
                  std::byte* to) {
  const Grid grid(shape, sharding.chunk);
  const ShardEntry place = place_of_index(sharding, shape, stored.size());
  std::vector<ShardEntry> index(grid.count());
  decode_index(sharding, shape, stored.subspan(place.offset, place.bytes), reinterpret_cast<std::byte*>(index.data()));
  const Bytes chunk(volume(sharding.chunk) * array.element_bytes);
  for (Index i = 0; i < grid.count(); ++i) {
    if (index[i].is_within(stored.size())) {
      decode(array, sharding.codecs, sharding.chunk, stored.subspan(index[i].offset, index[i].bytes), chunk.data());
    } else {
      fill_elements(chunk.data(), volume(sharding.chunk), array.fill, array.element_bytes);
    }
    copy_overlap(to, Box::whole(shape), chunk.data(), grid.cell(i), array.element_bytes);
  }
}

void decode_values(const Codecs& codecs, ConstBytes stored, std::span<std::byte> to) {
  Bytes held;
  const auto undo = [&](const auto& filter) {
    Bytes next(codecs.most_bytes(to.size()));
    stored = next.span().first(decode_filter(filter, stored, next.span()));
    held = std::move(next);
  };
  std::for_each(codecs.filters.rbegin(), codecs.filters.rend(), undo);
  for (auto step = codecs.value_steps.rbegin(); step != codecs.value_steps.rend(); ++step) std::visit(undo, *step);
  decode_chunk({}, 0, stored, to);
}

std::string utf8_of(std::u32string_view text) try {
  return std::filesystem::path(text).string();
} catch (const std::filesystem::filesystem_error&) {
  fail("its strings are not UTF-32");
}

// A count, and then each string's length and bytes.
Strings variable_strings(ConstBytes data) {
  const auto take = [&](std::size_t bytes) {
    if (bytes > data.size()) fail("its strings are cut short");
    return std::exchange(data, data.subspan(bytes)).first(bytes);
  };
  const auto number = [&] {
    return static_cast<std::size_t>(std::get<Integer>(number_at(take(4).data(), DType::kUint32, 0)));
  };
  Strings all;
  for (std::size_t count = number(); count > 0; --count) {
    const ConstBytes text = take(number());
    all.emplace_back(reinterpret_cast<const char*>(text.data()), text.size());
  }
  return all;
}

}  // namespace

bool ShardEntry::is_within(std::size_t shard_bytes) const {
  if (offset == UINT64_MAX && bytes == UINT64_MAX) return false;
  if (offset > shard_bytes || bytes > shard_bytes - offset)
    fail("its shard is cut short, or that shard's index is damaged");
  return true;
}

ShardEntry place_of_index(const Codecs::Sharding& sharding, const Shape& shard, std::size_t shard_bytes) {
  const std::size_t bytes = (8 * volume(index_shape(sharding, shard))) + (4 * sharding.index_codecs.filters.size());
  if (bytes > shard_bytes) fail("its shard is cut short");
  return {sharding.is_index_first ? 0 : shard_bytes - bytes, bytes};
}

void decode_index(const Codecs::Sharding& sharding, const Shape& shard, ConstBytes stored, std::byte* to) try {
  decode({.type = DType::kUint64, .element_bytes = 8}, sharding.index_codecs, index_shape(sharding, shard), stored, to);
} catch (const Error& error) {
  fail("its shard is cut short or damaged; of the index, {}", error.message());
}

void decode(const Metadata& array, const Codecs& codecs, const Shape& shape, ConstBytes stored, std::byte* to) {
  const std::size_t bytes = volume(shape) * array.element_bytes;
  const Bytes transposed(codecs.order.empty() ? 0 : bytes);
  std::byte* const target = codecs.order.empty() ? to : transposed.data();
  if (codecs.sharding) {
    Shape stored_shape = shape;
    std::ranges::transform(codecs.order, stored_shape.begin(), [&](std::size_t axis) { return shape[axis]; });
    const std::size_t most = encoded_bound(bytes) + (128 * Grid(stored_shape, codecs.sharding->chunk).count());
    decode_shard(array, *codecs.sharding, stored_shape, decode_any_size(codecs.filters, stored, most), target);
  } else {
    codecs.value_steps.empty() ? decode_chunk(codecs.filters, 0, stored, {target, bytes})
                               : decode_values(codecs, stored, {target, bytes});
    if (codecs.is_swapped) swap_bytes(target, array.type, volume(shape));
  }
  if (!codecs.order.empty()) untranspose(to, target, shape, codecs.order, array.element_bytes);
}

Strings decode_strings(const Metadata& array, ConstBytes stored) {
  if (array.codecs.sharding) fail("its strings are in shards");
  std::vector<std::byte> data = decode_any_size(array.codecs.filters, stored, std::size_t{64} << 20U);
  if (array.text == Metadata::Text::kVariable) return variable_strings(data);
  const bool is_wide = array.text == Metadata::Text::kUtf32;
  if (is_wide && array.codecs.is_swapped) swap_bytes(data.data(), DType::kUint32, data.size() / 4);
  Strings all;
  for (std::size_t at = 0; at + array.element_bytes <= data.size(); at += array.element_bytes) {
    std::string& text = all.emplace_back(reinterpret_cast<const char*>(data.data() + at), array.element_bytes);
    if (is_wide)
      text = utf8_of(std::u32string_view(reinterpret_cast<const char32_t*>(data.data() + at), array.element_bytes / 4));
    text.resize(text.find_last_not_of('\0') + 1);
  }
  return all;
}

}  // namespace ferry::detail::zarr
