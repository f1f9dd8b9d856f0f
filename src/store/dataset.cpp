#include "store/dataset.hpp"

#include <fcntl.h>

#include <atomic>
#include <optional>

#include "core/convert.hpp"
#include "core/grid.hpp"
#include "store/filters.hpp"
#include "store/lookup.hpp"
#include "store/raw_array.hpp"
#include "store/types.hpp"

namespace ferry {
namespace {

Pipeline pipeline_of(hid_t properties) {
  Pipeline pipeline(static_cast<std::size_t>(h5::check(H5Pget_nfilters(properties))));
  for (unsigned i = 0; i < pipeline.size(); ++i) {
    std::size_t count = 32;
    pipeline[i].options.resize(count);
    pipeline[i].id =
        h5::check(H5Pget_filter2(properties, i, nullptr, &count, pipeline[i].options.data(), 0, nullptr, nullptr));
    pipeline[i].options.resize(count);
  }
  return pipeline;
}

class StoredDataset final : public Source {
 public:
  StoredDataset(DatasetInfo info, h5::Handle dataset, h5::ElementType element, std::string label)
      : Source(std::move(info)), dataset_(std::move(dataset)), element_(std::move(element)), label_(std::move(label)) {
    const h5::Handle properties(H5Dget_create_plist(dataset_));
    if (const haddr_t offset = H5Dget_offset(dataset_);
        offset != HADDR_UNDEF && element_.is_as_stored && H5Dget_storage_size(dataset_) > 0) {
      offset_ = offset;
      file_.emplace(h5::file_of(dataset_), O_RDONLY);
    }
    if (this->info().chunk.empty()) return;
    pipeline_ = pipeline_of(properties);
    unsigned options = 0;  // The one option leaves chunks at the edges unfiltered.
    h5::check(H5Pget_chunk_opts(properties, &options));
    decodes_chunks_ = element_.is_as_stored && options == 0 && can_decode(pipeline_);
    for (const Filter& filter : pipeline_) {
      if (decodes_chunks_ || H5Zfilter_avail(filter.id) > 0) continue;
      fail("it needs the HDF5 filter {}; install that plugin, and set HDF5_PLUGIN_PATH to its folder", filter.id);
    }
  }

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    if (box.empty()) return;
    if (file_) {
      RawArray{*file_, offset_, Box::whole(info().shape), size_of(info().type)}.read(to, box);
    } else if (info().chunk.empty()) {
      read_with_library(box, to, box);
    } else {
      const Grid grid(info().shape, info().chunk);
      const std::vector<Index> numbers = grid.touching(box);
      context.workers.for_each(numbers.size(),
                               [&](std::size_t i) { read_chunk(grid, numbers[i], to, box, context.chunks); });
    }
    if (element_.is_swapped) swap_bytes(to, info().type, box.count());
  }

 private:
  void read_chunk(const Grid& grid, Index number, std::byte* to, const Box& box, ChunkCache& cache) const {
    const Box chunk = grid.cell(number);
    const std::size_t bytes = info().chunk_bytes();
    const Runs runs(intersect(chunk, box), box, chunk, size_of(info().type));
    if (cache.can_hold(bytes)) {
      copy_runs(to, cache.get({id_, number}, bytes, [&](std::byte* room) { decode(chunk, room); })->data(), runs);
    } else if (runs.bytes == bytes) {
      decode(chunk, to + runs.to);
    } else {
      const Bytes decoded(bytes);
      decode(chunk, decoded.data());
      copy_runs(to, decoded.data(), runs);
    }
  }

  // Chunks are fetched through libhdf5, not by address: listing addresses takes quadratic time, and some versions
  // list wrong ones.
  void decode(const Box& chunk, std::byte* to) const {
    const std::vector<hsize_t> corner = h5::to_sizes(chunk.start);
    Bytes stored;
    std::uint32_t skipped = 0;
    {
      const h5::Lock lock;
      hsize_t size = 0;
      // A chunk that was never written has no size, and libhdf5 knows its fill value.
      if (!decodes_chunks_ || H5Dget_chunk_storage_size(dataset_, corner.data(), &size) < 0 || size == 0) {
        return read_with_library(intersect(chunk, Box::whole(info().shape)), to, chunk);
      }
      stored = Bytes(size);
      if (H5Dread_chunk(dataset_, H5P_DEFAULT, corner.data(), &skipped, stored.data()) < 0) {
        fail("cannot read the chunk {} of {}: {}", chunk.str(), label_, h5::last_error());
      }
    }
    try {
      decode_chunk(pipeline_, skipped, stored.span(), {to, info().chunk_bytes()});
    } catch (const Error& error) {
      fail("cannot read the chunk {} of {}: {}", chunk.str(), label_, error.what());
    }
  }

  void read_with_library(const Box& part, std::byte* to, const Box& to_box) const {
    // libhdf5 leaves the buffer alone where nothing is stored and the dataset has no fill value.
    fill_elements(to, to_box.count(), {}, size_of(info().type));
    const h5::Lock lock;
    const h5::Handle stored(H5Dget_space(dataset_));
    const h5::Handle memory = h5::make_space(to_box.size);
    for (const auto& [space, start] :
         {std::pair<hid_t, Shape>{stored, part.start}, {memory, Shape(part.size.size())}}) {
      if (start.empty()) continue;
      h5::check(H5Sselect_hyperslab(space, H5S_SELECT_SET, h5::to_sizes(start).data(), nullptr,
                                    h5::to_sizes(part.size).data(), nullptr));
    }
    if (H5Dread(dataset_, element_.memory, memory, stored, H5P_DEFAULT, to) < 0) {
      fail("cannot read {} of {}: {}", part.str(), label_, h5::last_error());
    }
  }

  static inline std::atomic<std::size_t> next_id_;
  std::size_t id_ = next_id_++;
  h5::Handle dataset_;
  h5::ElementType element_;
  std::string label_;
  std::optional<File> file_;  // Of contiguous data.
  std::size_t offset_ = 0;
  Pipeline pipeline_;
  bool decodes_chunks_ = false;
};

Shape chunk_shape(hid_t dataset, std::size_t rank) {
  const h5::Handle properties(H5Dget_create_plist(dataset));
  if (H5Pget_layout(properties) != H5D_CHUNKED) return {};
  std::vector<hsize_t> sizes(rank);
  h5::check(H5Pget_chunk(properties, static_cast<int>(rank), sizes.data()));
  return {sizes.begin(), sizes.end()};
}

}  // namespace

OpenedDataset open_dataset(const fs::path& file, const std::string& name) {
  const h5::Lock lock;
  h5::Handle dataset = h5::find_dataset(h5::open_file(file), name);
  const std::string label = fmt::format("'{}' in '{}'", name, file.string());
  try {
    OpenedDataset opened{nullptr, {file}};
    h5::collect_files(dataset, opened.files);
    const h5::Handle space(H5Dget_space(dataset));
    if (H5Sget_simple_extent_type(space) == H5S_NULL) fail("it has a null dataspace: no shape and no data");
    h5::ElementType element = h5::element_type(h5::Handle(H5Dget_type(dataset)));
    DatasetInfo info{h5::shape_of(space), element.type, {}};
    info.chunk = chunk_shape(dataset, info.shape.size());
    opened.source = std::make_shared<StoredDataset>(std::move(info), std::move(dataset), std::move(element), label);
    return opened;
  } catch (const Error& error) {
    fail("cannot read {}: {}", label, error.what());
  }
}

}  // namespace ferry
