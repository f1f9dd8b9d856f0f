#include "formats/zarr/reader.hpp"

#include <fcntl.h>
#include "core/error.hpp"
#include "formats/chunked_reading.hpp"
#include "formats/zarr/chunks.hpp"

namespace ferry::detail::zarr {
namespace {

constexpr std::size_t kIndexCacheBytes = std::size_t{1} << 20U;

// Any other trouble than its absence is an error.
bool is_stored(const fs::path& path) {
  std::error_code error;
  const fs::file_type type = fs::symlink_status(path, error).type();
  if (type == fs::file_type::none) fail("{}", error.message());
  return type != fs::file_type::not_found;
}

Bytes read_part(const File& file, const ShardEntry& part) {
  Bytes bytes(part.bytes);
  file.read(bytes.data(), bytes.size(), part.offset);
  return bytes;
}

// A shard that is stored as it is can be read chunk by chunk.
const Codecs::Sharding* open_shards(const Metadata& array) {
  return array.codecs.order.empty() && array.codecs.filters.empty() ? array.codecs.sharding.get() : nullptr;
}

DatasetInfo info_of_array(const Metadata& array) {
  DatasetInfo info{array.shape, array.type, open_shards(array) == nullptr ? array.chunk : open_shards(array)->chunk};
  info.has_plain_chunks = array.codecs.filters.empty() && !array.codecs.sharding;
  return info;
}

class ArraySource final : public Source {
 public:
  ArraySource(fs::path folder, Metadata array)
      : Source(info_of_array(array)),
        folder_(std::move(folder)),
        array_(std::move(array)),
        sharding_(open_shards(array_)) {}

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    read_chunks(
        number_, {info().shape, info().chunk}, array_.element_bytes,
        [&](const Box& cell, std::byte* room) { read_chunk(cell, room); }, box, to, context);
  }

 private:
  void read_chunk(const Box& cell, std::byte* to) const {
    const fs::path path = folder_ / array_.key_of(cell.start);
    try {
      if (!is_stored(path) || !read_stored({path, O_RDONLY}, cell, to))
        fill_elements(to, cell.count(), array_.fill, array_.element_bytes);
    } catch (const Error& error) {
      fail("cannot read the chunk {} in '{}': {}", cell.str(), path.string(), error.message());
    }
  }

  bool read_stored(const File& file, const Box& cell, std::byte* to) const {
    const std::size_t file_bytes = file.size();
    const ShardEntry part = sharding_ == nullptr ? ShardEntry{0, file_bytes} : entry_of(file, file_bytes, cell);
    if (!part.is_within(file_bytes)) return false;
    const Codecs& codecs = sharding_ == nullptr ? array_.codecs : sharding_->codecs;
    const std::size_t bytes = cell.count() * array_.element_bytes;
    if (part.bytes > (codecs.sharding ? 128 : 4) * codecs.most_bytes(bytes))
      fail("it has {} bytes, which is too many", part.bytes);
    if (part.bytes == bytes && !codecs.sharding && codecs.filters.empty() && codecs.value_steps.empty() &&
        codecs.order.empty() && !codecs.is_swapped) {
      file.read(to, bytes, part.offset);
    } else {
      decode(array_, codecs, cell.size, read_part(file, part).span(), to);
    }
    return true;
  }

  ShardEntry entry_of(const File& file, std::size_t file_bytes, const Box& cell) const {
    const Grid shards(array_.shape, array_.chunk);
    const Index shard = shards.touching({cell.start, Shape(cell.start.size(), 1)})[0];
    const ShardEntry place = place_of_index(*sharding_, array_.chunk, file_bytes);
    const Grid chunks(array_.chunk, cell.size);
    const auto index = indexes_.request({0, shard}, chunks.count() * sizeof(ShardEntry), [&](std::byte* room) {
      decode_index(*sharding_, array_.chunk, read_part(file, place).span(), room);
    });
    Box within = cell;
    std::ranges::transform(cell.start, array_.chunk, within.start.begin(), std::modulus());
    return reinterpret_cast<const ShardEntry*>(index.get().get())[chunks.touching(within)[0]];
  }

  fs::path folder_;
  Metadata array_;
  const Codecs::Sharding* sharding_;
  std::size_t number_ = new_dataset_number();
  mutable ChunkCache indexes_{
      std::max(kIndexCacheBytes, 2 * sizeof(ShardEntry) * Grid(array_.chunk, info().chunk).count())};
};

}  // namespace

SourcePtr array_source(const fs::path& folder, Metadata array) {
  return std::make_shared<ArraySource>(folder, std::move(array));
}

Strings read_strings(const fs::path& folder, const Metadata& array) try {
  const Index size = volume(array.shape);
  if (size > Index{1} << 24U) fail("it has too many strings");
  Strings all;
  while (std::ssize(all) < size) {
    const fs::path path = folder / array.key_of(Shape(array.shape.size(), std::ssize(all)));
    const Index count = std::min(volume(array.chunk), size - std::ssize(all));
    const Strings some =
        is_stored(path) ? decode_strings(array, std::as_bytes(std::span<const char>(read_file(path)))) : Strings(count);
    if (std::ssize(some) < count) fail("'{}' has too few strings", path.string());
    all.insert(all.end(), some.begin(), some.begin() + count);
  }
  return all;
} catch (const Error& error) {
  fail("cannot read '{}': {}", folder.string(), error.message());
}

}  // namespace ferry::detail::zarr
