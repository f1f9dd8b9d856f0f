#include "formats/hdf5/stored_dataset.hpp"
#include <sys/stat.h>
#include "formats/hdf5/plugins.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <atomic>
#include <deque>
#include <optional>

#include "codecs/filters.hpp"
#include "core/convert.hpp"
#include "core/grid.hpp"
#include "formats/chunked_reading.hpp"
#include "formats/hdf5/attributes.hpp"
#include "formats/hdf5/file_driver.hpp"
#include "formats/hdf5/lookup.hpp"
#include "formats/hdf5/netcdf_output.hpp"
#include "formats/hdf5/slab_chunks.hpp"
#include "formats/hdf5/spaces.hpp"
#include "io/raw_array.hpp"

namespace ferry::detail {
namespace {

Filters pipeline_of(hid_t properties) {
  Filters pipeline(static_cast<std::size_t>(h5::check(H5Pget_nfilters(properties))));
  for (unsigned i = 0; i < pipeline.size(); ++i) {
    Filter& filter = pipeline[i];
    std::size_t count = 32;
    std::string name(80, '\0');
    filter.options.resize(count);
    filter.id = h5::check(
        H5Pget_filter2(properties, i, nullptr, &count, filter.options.data(), name.size(), name.data(), nullptr));
    filter.options.resize(count);
    if (can_decode(filter) || H5Zfilter_avail(filter.id) > 0) continue;
    fail(
        "it needs the HDF5 filter {} ({}). Install its plugin, and set HDF5_PLUGIN_PATH to its folder; the Python "
        "package hdf5plugin "
        "has most, in hdf5plugin.PLUGIN_PATH",
        filter.id, name[0] == '\0' ? "which has no name" : name.c_str());
  }
  return pipeline;
}

herr_t read_stored_chunk(hid_t dataset, const hsize_t* corner, std::uint32_t& skipped, std::byte* to,
                         [[maybe_unused]] std::size_t bytes) {
#if H5_VERSION_GE(2, 0, 0)
  return H5Dread_chunk2(dataset, H5P_DEFAULT, corner, &skipped, to, &bytes);
#else
  return H5Dread_chunk(dataset, H5P_DEFAULT, corner, &skipped, to);
#endif
}

/// An open dataset. Its boxes are in whole elements, without the axes that an element may have.
class OpenDataset {
 public:
  OpenDataset(h5::Handle dataset, const std::string& field, std::string label)
      : element(h5::element_type(h5::Handle(H5Dget_type(dataset)), field)),
        shape(h5::shape_of(h5::Handle(H5Dget_space(dataset)))),
        dataset_(std::move(dataset)),
        label_(std::move(label)),
        element_bytes_(H5Tget_size(element.memory)) {
    const h5::Handle properties(H5Dget_create_plist(dataset_));
    if (element.type == DType::kInt8 && h5::read_text(dataset_, "dtype") == "bool" && h5::is_netcdf_output(dataset_))
      element.type = DType::kBool;
    if (const haddr_t offset = H5Dget_offset(dataset_);
        offset != HADDR_UNDEF && element.is_as_stored && H5Dget_storage_size(dataset_) > 0) {
      take_as_contiguous(offset);
    }
    if (H5Pget_layout(properties) != H5D_CHUNKED) return;
    std::vector<hsize_t> sizes(shape.size());
    h5::check(H5Pget_chunk(properties, static_cast<int>(sizes.size()), sizes.data()));
    chunk.assign(sizes.begin(), sizes.end());
    pipeline_ = pipeline_of(properties);
    has_plain_chunks = pipeline_.empty();
    unsigned options = 0;  // The one option leaves chunks at the edges unfiltered.
    h5::check(H5Pget_chunk_opts(properties, &options));
    decodes_chunks_ =
        element.is_as_stored && options == 0 && std::all_of(pipeline_.begin(), pipeline_.end(), can_decode);
    is_lz4 =
        decodes_chunks_ && !element.is_swapped && element.axes.empty() && detail::is_lz4(pipeline_, element_bytes_);
    if (const auto offset = offset_of_slabs()) take_as_contiguous(*offset);
  }

  /// `id` stands for the dataset in the chunk cache.
  void read(std::size_t id, const Box& box, std::byte* to, const ReadContext& context) const {
    if (file_) {
      RawArray{*file_, offset_, room_, element_bytes_}.read(to, box);
    } else if (chunk.empty()) {
      read_with_library(box, to, box);
    } else {
      read_chunks(
          id, {shape, chunk}, element_bytes_, [&](const Box& cell, std::byte* room) { decode(cell, room); }, box, to,
          context);
    }
    if (element.is_swapped) swap_bytes(to, element.type, box.count() * element_bytes_ / size_of(element.type));
  }

  [[nodiscard]] bool read_encoded(const Box& box, const Placement& to, EncodedTile& tile) const {
    const Grid grid(shape, chunk);
    for (const Index number : grid.touching(box)) {
      const Box cell = grid.cell(number);
      const std::size_t bytes = cell.count() * element_bytes_;
      tile.decoded_bytes += bytes;
      if (tile.decoded_bytes > tile.decoded_room) return false;
      const auto stored = fetch(cell, [&](std::size_t size) {
        return size <= tile.room.size() - tile.bytes ? tile.room.data() + tile.bytes : nullptr;
      });
      if (!stored || stored->skipped != 0) return false;
      const Box part = intersect(cell, box);
      EncodedChunk& added = tile.chunks.emplace_back(
          EncodedChunk{name_of_chunk(cell), element.type, cell, part, to.of(part, box), tile.bytes, {}});
      blame_chunk(cell, [&] { added.blocks = list_lz4_blocks(pipeline_, stored->data, bytes); });
      tile.bytes += stored->data.size();
    }
    return true;
  }

  /// Where its bytes are, if they are contiguous and need no change.
  [[nodiscard]] std::optional<std::size_t> plain_offset() const {
    const bool has_gaps =
        file_ && !shape.empty() && !std::equal(shape.begin() + 1, shape.end(), room_.size.begin() + 1);
    return file_ && !element.is_swapped && !has_gaps ? std::optional(offset_) : std::nullopt;
  }

  h5::ElementType element;
  Shape shape;
  Shape chunk;
  bool is_lz4 = false;
  bool has_plain_chunks = false;

 private:
  struct StoredChunk {
    std::span<std::byte> data;
    std::uint32_t skipped = 0;  // A bit for each filter that was not applied.
    h5::DeferredRead read{};
  };

  void take_as_contiguous(std::size_t offset) {
    offset_ = offset;
    room_ = whole_chunks(shape, std::exchange(chunk, {}));
    file_.emplace(h5::file_of(dataset_), O_RDONLY);
    dataset_ = {};
  }

  // Of a netCDF output's variable whose chunks still lie one after another, as they were written.
  [[nodiscard]] std::optional<std::size_t> offset_of_slabs() const {
    if (!pipeline_.empty() || !decodes_chunks_ || !element.axes.empty() || volume(shape) == 0) return std::nullopt;
    bool is_unlimited = false;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) is_unlimited |= h5::can_grow(dataset_, axis);
    if (!is_unlimited || !h5::is_netcdf_output(dataset_) ||
        chunk != slab_chunk(shape, element_bytes_, h5::can_grow(dataset_, 0)))
      return std::nullopt;
    const Grid grid(shape, chunk);
    const Bytes unread(static_cast<std::size_t>(volume(chunk)) * element_bytes_);
    std::size_t first = 0;
    for (Index i = 0; i < grid.count(); ++i) {
      const auto stored =
          locate(grid.cell(i), [&](std::size_t size) { return size == unread.size() ? unread.data() : nullptr; });
      if (!stored || !stored->read.file) return std::nullopt;
      if (i == 0) first = stored->read.offset;
      if (stored->read.offset != first + (static_cast<std::size_t>(i) * unread.size())) return std::nullopt;
    }
    return first;
  }

  [[nodiscard]] std::string name_of_chunk(const Box& cell) const {
    return fmt::format("the chunk {} of {}", cell.str(), label_);
  }

  template <class Body>
  void blame_chunk(const Box& cell, const Body& body) const {
    try {
      body();
    } catch (const Error& error) {
      fail("cannot read {}: {}", name_of_chunk(cell), error.message());
    }
  }

  // libhdf5 finds each chunk, because listing addresses takes quadratic time and some versions list wrong ones. The
  // read itself is left until after the lock, so that a slow file system serves many at once.
  std::optional<StoredChunk> locate(const Box& cell, const std::function<std::byte*(std::size_t)>& room_for) const {
    const std::vector<hsize_t> corner = h5::to_sizes(cell.start);
    hsize_t size = 0;
    const h5::Lock lock;
    if (H5Dget_chunk_storage_size(dataset_, corner.data(), &size) < 0 || size == 0) return std::nullopt;
    if (size > 4 * encoded_bound(cell.count() * element_bytes_)) fail("it claims to have {} bytes", size);
    std::byte* to = room_for(size);
    if (to == nullptr) return std::nullopt;
    StoredChunk stored{{to, size}};
    stored.read = h5::defer_read(to, size, [&] {
      if (read_stored_chunk(dataset_, corner.data(), stored.skipped, to, size) < 0) fail("{}", h5::last_error());
    });
    return stored;
  }

  // Reads a chunk to where `room_for` says. Nothing if that is null, or the chunk was never written.
  std::optional<StoredChunk> fetch(const Box& cell, const std::function<std::byte*(std::size_t)>& room_for) const {
    std::optional<StoredChunk> stored;
    blame_chunk(cell, [&] {
      stored = locate(cell, room_for);
      if (stored && stored->read.file)
        stored->read.file->read(stored->data.data(), stored->data.size(), stored->read.offset);
    });
    return stored;
  }

  void decode(const Box& cell, std::byte* to) const {
    Bytes room;
    const auto stored =
        decodes_chunks_ ? fetch(cell, [&](std::size_t size) { return (room = Bytes(size)).data(); }) : std::nullopt;
    // libhdf5 knows the fill value of a chunk that was never written.
    if (!stored) return read_with_library(intersect(cell, Box::whole(shape)), to, cell);
    blame_chunk(cell,
                [&] { decode_chunk(pipeline_, stored->skipped, stored->data, {to, cell.count() * element_bytes_}); });
  }

  // `part` starts where `to_box` does.
  void read_with_library(const Box& part, std::byte* to, const Box& to_box) const {
    // libhdf5 leaves the buffer alone where nothing is stored and the dataset has no fill value, and in padding.
    std::fill_n(to, to_box.count() * element_bytes_, std::byte{});
    const h5::Lock lock;
    const h5::Handle stored(H5Dget_space(dataset_));
    const h5::Handle memory = h5::make_space(to_box.size);
    for (const auto& [space, start] :
         {std::pair<hid_t, Shape>{stored, part.start}, {memory, Shape(part.size.size())}}) {
      if (start.empty()) continue;
      h5::check(H5Sselect_hyperslab(space, H5S_SELECT_SET, h5::to_sizes(start).data(), nullptr,
                                    h5::to_sizes(part.size).data(), nullptr));
    }
    if (h5::read_with_decoders([&] { return H5Dread(dataset_, element.memory, memory, stored, H5P_DEFAULT, to); }) < 0)
      fail("cannot read {} of {}: {}", part.str(), label_, h5::last_error());
  }

  h5::Handle dataset_;
  std::string label_;
  std::size_t element_bytes_;
  std::optional<File> file_;  // Of contiguous data.
  std::size_t offset_ = 0;
  Box room_;
  Filters pipeline_;
  bool decodes_chunks_ = false;
};

DatasetInfo info_of(const OpenDataset& dataset) {
  DatasetInfo info{dataset.shape, dataset.element.type,   dataset.chunk, 0,
                   false,         dataset.element.record, dataset.is_lz4};
  info.has_plain_chunks = dataset.has_plain_chunks;
  for (const Index length : dataset.element.axes) {
    info.shape.push_back(length);
    if (!info.chunk.empty()) info.chunk.push_back(length);
  }
  return info;
}

// A SWMR writer only adds to it.
bool has_grown_from(DatasetInfo now, const DatasetInfo& then) {
  return std::ranges::equal(std::exchange(now.shape, then.shape), then.shape, std::greater_equal()) && now == then;
}

std::string stamp_of(const StoredName& name) {
  if (struct stat status{}; name.is_growing)
    return ::stat(name.home.c_str(), &status) == 0 ? std::to_string(status.st_ino) : "";
  return file_stamp(name.file) + (name.home == name.file ? "" : file_stamp(name.home));
}

class StoredDataset final : public Source {
 public:
  StoredDataset(DatasetInfo info, StoredName name, const std::shared_ptr<const OpenDataset>& open)
      : Source(std::move(info)), name_(std::move(name)) {
    if (open) keep(open);
  }
  StoredDataset(const StoredDataset&) = delete;
  StoredDataset& operator=(const StoredDataset&) = delete;
  ~StoredDataset() override {
    const h5::Lock lock;
    std::erase(kept(), open_.lock());
  }

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    if (box.empty() || read_without_library(box, to)) return;
    const auto dataset = opened();
    const auto rank = std::ssize(dataset->shape);
    const Box elements{{box.start.begin(), box.start.begin() + rank}, {box.size.begin(), box.size.begin() + rank}};
    Box all = Box::whole(info().shape);  // Of those elements.
    std::copy(elements.start.begin(), elements.start.end(), all.start.begin());
    std::copy(elements.size.begin(), elements.size.end(), all.size.begin());
    if (all == box) return dataset->read(id_, elements, to, context);
    const Bytes data(all.count() * size_of(info().type));
    dataset->read(id_, elements, data.data(), context);
    copy_overlap(to, box, data.data(), all, size_of(info().type));
  }

  [[nodiscard]] bool read_encoded(const Box& box, const Placement& to, EncodedTile& tile) const override {
    return info().is_lz4 && opened()->read_encoded(box, to, tile);
  }

  [[nodiscard]] Recipe recipe() const override { return {.info = info(), .stored = name_}; }

 private:
  // The datasets that were opened last. The h5::Lock guards it.
  static std::deque<std::shared_ptr<const OpenDataset>>& kept() {
    static std::deque<std::shared_ptr<const OpenDataset>> all;
    return all;
  }

  void keep(const std::shared_ptr<const OpenDataset>& open) const {
    kept().push_back(open);
    if (kept().size() > std::min<std::size_t>(open_file_budget(), 128)) kept().pop_front();
    open_ = open;
    if (!name_.is_growing && name_.home == name_.file) plain_offset_ = open->plain_offset();
  }

  // It comes after opening, which makes NFS ask its server.
  void check_is_unchanged(bool is_alike = true) const {
    if (!is_alike || stamp_of(name_) != name_.stamp) fail("'{}' has changed while the job was running", name_.home);
  }

  template <class Open>
  auto reopen(const Open& open) const {
    try {
      return open();
    } catch (const Error&) {
      check_is_unchanged();
      throw;
    }
  }

  // libhdf5 takes twenty times as long to open a file again, and holds its lock.
  bool read_without_library(const Box& box, std::byte* to) const {
    std::unique_lock lock(mutex_);
    const std::optional<std::size_t> offset = open_.expired() ? plain_offset_ : std::nullopt;
    if (!offset) return false;
    lock.unlock();
    const File file = reopen([&] { return File(name_.file, O_RDONLY); });
    check_is_unchanged();
    RawArray{file, *offset, Box::whole(info().shape), size_of(info().type)}.read(to, box);
    return true;
  }

  [[nodiscard]] std::shared_ptr<const OpenDataset> opened() const {
    const std::lock_guard one_opens(mutex_);
    if (auto open = open_.lock()) return open;
    look_again_for(name_.file);
    const h5::Lock lock;
    auto open = reopen([&] {
      return std::make_shared<const OpenDataset>(h5::find_dataset(h5::open_file(name_.file), name_.name), name_.field,
                                                 name_.label);
    });
    check_is_unchanged(name_.is_growing ? has_grown_from(info_of(*open), info()) : info_of(*open) == info());
    keep(open);
    return open;
  }

  std::size_t id_ = new_dataset_number();
  StoredName name_;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<const OpenDataset> open_;
  mutable std::optional<std::size_t> plain_offset_;
};

}  // namespace

std::size_t open_file_budget() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::max<std::size_t>(2, limit.rlim_cur / 4);
}

SourcePtr stored_dataset(h5::Handle dataset, const fs::path& file, const std::string& name, const std::string& field,
                         const std::string& label) {
  StoredName found{file, name, field, label, h5::file_of(dataset), {}};
  found.is_growing = h5::is_growing(dataset);
  found.stamp = stamp_of(found);
  const auto open = std::make_shared<const OpenDataset>(std::move(dataset), field, label);
  return std::make_shared<StoredDataset>(info_of(*open), std::move(found), open);
}

SourcePtr stored_dataset(DatasetInfo info, StoredName name) {
  return std::make_shared<StoredDataset>(std::move(info), std::move(name), nullptr);
}

}  // namespace ferry::detail
