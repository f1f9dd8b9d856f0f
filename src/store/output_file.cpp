#include "store/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "ferry/version.hpp"
#include "store/attributes.hpp"
#include "store/codecs/filters.hpp"
#include "store/scales.hpp"
#include "store/types.hpp"

namespace ferry {
namespace {

bool is_still_at_its_path(const File& file) {
  struct stat opened{};
  struct stat named{};
  return ::fstat(file.descriptor(), &opened) == 0 && ::stat(file.path().c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

std::size_t create_dataset(hid_t file, const OutputDataset& dataset) {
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
    for (const Filter& filter : pipeline_for(dataset.compression, dataset.element_bytes())) {
      h5::check(H5Pset_filter(properties, filter.id, H5Z_FLAG_OPTIONAL, filter.options.size(), filter.options.data()));
    }
  }
  const h5::Handle type = info.record.empty() ? h5::make_type(info.type) : h5::Handle(H5Tdecode(info.record.data()));
  const h5::Handle created(
      H5Dcreate2(file, dataset.name.c_str(), type, h5::make_space({info.shape.begin(), info.shape.begin() + rank}),
                 links, properties, H5P_DEFAULT),
      fmt::format("create the dataset '{}'", dataset.name));
  for (const Attribute& attribute : dataset.attributes) h5::write_attribute(created, attribute);
  return H5Dget_offset(created);
}

}  // namespace

std::optional<std::string> fingerprint_of(const fs::path& path) {
  const h5::Lock lock;
  try {
    const std::string fingerprint = h5::read_text(h5::open_file(path), "ferry_fingerprint");
    return fingerprint.empty() ? std::nullopt : std::optional(fingerprint);
  } catch (const Error&) {
    return std::nullopt;
  }
}

fs::path partial_path(const fs::path& path) { return path.string() + ".partial"; }

fs::path chunk_folder(const fs::path& path) { return partial_path(path).string() + ".chunks"; }

OutputFile::OutputFile(fs::path path) : path_(std::move(path)) {
  make_folders(path_.parent_path());
  do {  // The run that held the lock removes its file as it ends.
    lock_.emplace(partial_path(path_).string() + ".lock", O_RDWR | O_CREAT);
    if (!lock_->lock(false))
      fail("another ferry is writing '{}' now; wait for it, or choose another output", path_.string());
  } while (!is_still_at_its_path(*lock_));
}

OutputFile::~OutputFile() {
  std::error_code ignored;
  fs::remove(partial_path(path_), ignored);
  fs::remove_all(chunk_folder(path_), ignored);
  fs::remove(lock_->path(), ignored);
}

std::vector<std::size_t> OutputFile::create(const std::vector<OutputDataset>& datasets,
                                            const std::map<std::string, Coordinates>& coordinates,
                                            const Provenance& provenance) const {
  const fs::path partial = partial_path(path_);
  fs::remove(partial);  // Truncating it would write through a link.
  const std::string doing = fmt::format("write '{}'", partial.string());
  const h5::Lock lock;
  const h5::Handle access = h5::access_properties();
  h5::check(H5Pset_alignment(access, 1U << 16U, 4096));
  h5::Handle file(H5Fcreate(partial.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, access), doing);
  h5::write_attribute(file, {"ferry_format", {}, {Integer{kOutputFormat}}, DType::kInt64});
  h5::write_attribute(file, {"ferry_version", {std::string(kVersion)}});
  h5::write_attribute(file, {"ferry_job", {provenance.job}});
  h5::write_attribute(file, {"ferry_kernels", {provenance.kernels}});
  h5::write_attribute(file, {"ferry_fingerprint", {provenance.fingerprint}});
  std::vector<std::size_t> offsets;
  offsets.reserve(datasets.size());
  for (const OutputDataset& dataset : datasets) offsets.push_back(create_dataset(file, dataset));
  h5::write_scales(file, datasets, coordinates);
  file.close(doing);
  return offsets;
}

void OutputFile::publish() const {
  std::error_code error;
  fs::rename(partial_path(path_), path_, error);
  if (error) fail("cannot rename '{}': {}", partial_path(path_).string(), error.message());
  File(fs::absolute(path_).parent_path(), O_RDONLY).sync();
}

}  // namespace ferry
