#include "formats/hdf5/output_file.hpp"

#include <fcntl.h>

#include <list>

#include "codecs/filters.hpp"
#include "ferry/version.hpp"
#include "formats/hdf5/attributes.hpp"
#include "formats/hdf5/netcdf_output.hpp"
#include "formats/hdf5/output_pattern.hpp"
#include "formats/hdf5/scales.hpp"
#include "formats/hdf5/seal.hpp"
#include "formats/hdf5/types.hpp"
#include "formats/json_attributes.hpp"

namespace ferry::detail {
namespace {

h5::Handle decode_type(const std::string& encoded) {
#if H5_VERSION_GE(2, 0, 0)
  return h5::Handle(H5Tdecode2(encoded.data(), encoded.size()));
#else
  return h5::Handle(H5Tdecode(encoded.data()));
#endif
}

h5::Handle declare_dataset(hid_t file, const OutputDataset& dataset, const Filters& pipeline) {
  const auto without_plugins = h5::pause_plugins();
  const DatasetInfo& info = dataset.info;
  const auto rank = std::ssize(dataset.dims);
  const h5::Handle links(H5Pcreate(H5P_LINK_CREATE));
  h5::check(H5Pset_create_intermediate_group(links, 1));
  h5::check(H5Pset_char_encoding(links, H5T_CSET_UTF8));
  const h5::Handle properties(H5Pcreate(H5P_DATASET_CREATE));
  h5::check(H5Pset_obj_track_times(properties, false));
  if (info.chunk.empty()) {
    // Allocated now and never filled, so that its offset is known and each byte is written once.
    h5::check(H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY));
    h5::check(H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER));
  } else {
    h5::check(H5Pset_chunk(properties, static_cast<int>(rank), h5::to_sizes(info.chunk).data()));
    for (const Filter& filter : pipeline) {
      h5::check(H5Pset_filter(properties, filter.id, H5Z_FLAG_OPTIONAL, filter.options.size(), filter.options.data()));
    }
  }
  const h5::Handle type = info.record.empty() ? h5::make_type(info.type) : decode_type(info.record);
  return h5::Handle(
      H5Dcreate2(file, dataset.name.c_str(), type, h5::make_space({info.shape.begin(), info.shape.begin() + rank}),
                 links, properties, H5P_DEFAULT),
      fmt::format("create the dataset '{}'", dataset.name));
}

std::vector<unsigned> bitshuffle_options(hid_t dataset) {
  std::vector<unsigned> options(16);
  std::size_t count = options.size();
  h5::check(H5Pget_filter_by_id2(h5::Handle(H5Dget_create_plist(dataset)), Filter::kBitshuffle, nullptr, &count,
                                 options.data(), 0, nullptr, nullptr));
  options.resize(count);
  return options;
}

std::size_t create_dataset(hid_t file, const OutputDataset& dataset) {
  Filters pipeline =
      dataset.info.chunk.empty() ? Filters{} : pipeline_for(dataset.compression, dataset.element_bytes());
  h5::Handle created = declare_dataset(file, dataset, pipeline);
  // If the process has bitshuffle's own filter, that puts the first three options in front of those that it is given.
  if (!pipeline.empty() && pipeline[0].id == Filter::kBitshuffle &&
      bitshuffle_options(created).size() > pipeline[0].options.size()) {
    h5::check(H5Ldelete(file, dataset.name.c_str(), H5P_DEFAULT));
    pipeline[0].options.erase(pipeline[0].options.begin(), pipeline[0].options.begin() + 3);
    created = declare_dataset(file, dataset, pipeline);
  }
  for (const Attribute& attribute : dataset.attributes) h5::write_attribute(created, attribute);
  return H5Dget_offset(created);
}

std::vector<std::size_t> write_plain_hdf5(h5::NewFile& file, const OutputLayout& layout) {
  h5::write_attribute(file, h5::blank_seal(layout.datasets));
  for (const Attribute& attribute : layout.attributes) h5::write_attribute(file, attribute);
  for (const Attribute& attribute : attributes_of(layout.provenance)) h5::write_attribute(file, attribute);
  // A dimension scale lists its datasets in an attribute. The oldest format of headers has room for about 4,000.
  constexpr std::size_t kManyDatasets = 2000;
  if (layout.datasets.size() + layout.auxiliaries.size() > kManyDatasets)
    h5::check(H5Fset_libver_bounds(file, H5F_LIBVER_V18, H5F_LIBVER_V18));
  std::vector<std::size_t> offsets;
  offsets.reserve(layout.datasets.size());
  for (const OutputDataset& dataset : layout.datasets) offsets.push_back(create_dataset(file, dataset));
  h5::write_scales(file, layout);
  h5::write_attribute(file, h5::record_of_parts(file, layout.datasets));
  return offsets;
}

CreatedOutput create_with_library(const fs::path& path, const OutputLayout& layout, bool is_netcdf) {
  const h5::Lock lock;
  const h5::Handle access = h5::access_properties();
  const h5::Handle creation = is_netcdf ? h5::netcdf_creation(access) : h5::Handle(H5Pcreate(H5P_FILE_CREATE));
  h5::check(H5Pset_alignment(access, 1U << 16U, 4096));
  h5::NewFile file(path, access, h5::NewFile::Mode::kCreate, creation);
  std::vector<std::size_t> offsets;
  try {
    offsets = is_netcdf ? h5::write_netcdf(file, layout) : write_plain_hdf5(file, layout);
  } catch (const Error&) {
    file.throw_if_failed();  // libhdf5 may have stumbled over what a full disk did not take.
    throw;
  }
  file.close();
  return {std::move(offsets), file.bulk()};
}

}  // namespace

std::optional<Provenance> read_provenance(const fs::path& path) {
  const h5::Lock lock;
  try {
    Strings unreadable;
    return provenance_in(h5::read_attributes(h5::open_file(path), unreadable));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void rewrite_provenance(const fs::path& path, const Provenance& provenance) {
  const h5::Lock lock;
  h5::NewFile file(path, h5::access_properties(), h5::NewFile::Mode::kReopen);
  const bool is_netcdf = h5::is_netcdf_output(file);
  for (const Attribute& attribute : is_netcdf ? h5::netcdf_provenance(provenance) : attributes_of(provenance)) {
    if (H5Aexists(file, attribute.name.c_str()) > 0) h5::check(H5Adelete(file, attribute.name.c_str()));
    is_netcdf ? h5::write_netcdf_attribute(file, attribute) : h5::write_attribute(file, attribute);
  }
  file.close();
}

// In a batch, asking libhdf5 for each file would take longer than all the rest of a small job.
CreatedOutput create_output(const fs::path& path, const OutputLayout& layout, bool is_netcdf) {
  fs::remove(path);  // Truncating it would write through a link.
  if (is_netcdf || !layout.auxiliaries.empty()) return create_with_library(path, layout, is_netcdf);
  static thread_local std::list<OutputPattern> patterns;
  for (const OutputPattern& pattern : patterns) {
    if (!pattern.suits(layout)) continue;
    pattern.write(File(path, O_RDWR | O_CREAT | O_EXCL), layout.provenance);
    return {pattern.offsets(), {}};
  }
  CreatedOutput created = create_with_library(path, layout, false);
  if (layout.coordinates.empty() && layout.attributes.empty()) patterns.emplace_front(path, layout, created.offsets);
  if (patterns.size() > 32) patterns.pop_back();
  return created;
}

}  // namespace ferry::detail
