#include "formats/hdf5/format.hpp"

#include "formats/hdf5/attributes.hpp"
#include "formats/hdf5/lookup.hpp"
#include "formats/hdf5/netcdf.hpp"
#include "formats/hdf5/numbered_datasets.hpp"
#include "formats/hdf5/open_dataset.hpp"
#include "formats/hdf5/outline.hpp"
#include "formats/hdf5/output_file.hpp"
#include "formats/hdf5/scales.hpp"
#include "formats/hdf5/seal.hpp"
#include "formats/hdf5/stored_dataset.hpp"
#include "formats/hdf5/text_variable.hpp"
#include "formats/hdf5/writer.hpp"

namespace ferry::detail {
namespace {

class Hdf5Format : public Format {
 public:
  [[nodiscard]] std::string_view name() const override { return "HDF5"; }
  // libhdf5 says best what is wrong with any other file.
  [[nodiscard]] bool recognises(const fs::path& /*path*/, std::string_view /*start*/) const override { return true; }
  [[nodiscard]] bool is_named_by(std::string_view /*ending*/) const override { return true; }

  [[nodiscard]] OpenedDataset open(const fs::path& file, const std::string& name,
                                   const std::string& field) const override {
    return name.ends_with('#') ? open_numbered(file, name, field) : open_dataset(file, name, field);
  }
  [[nodiscard]] SourcePtr reopen(const DatasetInfo& info, const StoredName& name) const override {
    return stored_dataset(info, name);
  }

  [[nodiscard]] std::optional<Strings> labels(const fs::path& file, const std::string& name) const override {
    const h5::Lock lock;
    return h5::read_labels(h5::find_dataset(h5::open_file(file), name));
  }

  [[nodiscard]] std::optional<Auxiliary> text_variable(const fs::path& file, const std::string& name) const override {
    return read_text_variable(file, name);
  }

  [[nodiscard]] std::optional<Outline> outline(const fs::path& file, const std::string& name) const override {
    const h5::Lock lock;
    const h5::Handle opened = h5::open_file(file);
    const h5::Handle dataset = h5::find_dataset(opened, name);
    if (!h5::is_bare_dimension(dataset)) return h5::outline_of(dataset);
    return h5::outline_of(h5::find_dataset(opened, h5::variable_behind(dataset, opened, name)));
  }

  [[nodiscard]] Strings linked_files(const fs::path& file) const override {
    const h5::Lock lock;
    return h5::linked_files(h5::open_file(file));
  }

  [[nodiscard]] Strings datasets(const fs::path& file) const override {
    const h5::Lock lock;
    return h5::dataset_paths(h5::open_file(file));
  }

  [[nodiscard]] Strings find(const fs::path& file, const std::string& name) const override {
    const h5::Lock lock;
    return h5::matching_names(h5::open_file(file), name);
  }

  [[nodiscard]] Attributes attributes(const fs::path& file) const override {
    const h5::Lock lock;
    Strings unreadable;
    return h5::read_attributes(h5::open_file(file), unreadable);
  }

  [[nodiscard]] std::optional<Provenance> provenance(const fs::path& path) const override {
    return read_provenance(path);
  }

  [[nodiscard]] std::optional<OutputCondition> sealed_condition(const fs::path& path,
                                                                const ReadingContext& context) const override {
    return h5::sealed_condition(path, context);
  }

  [[nodiscard]] std::unique_ptr<OutputWriter> writer(const OutputPaths& paths,
                                                     std::vector<OutputDataset> datasets) const override {
    return hdf5_writer(paths, std::move(datasets), false);
  }
};

class Netcdf4Format final : public Hdf5Format {
 public:
  [[nodiscard]] std::string_view name() const override { return "netCDF-4"; }
  [[nodiscard]] bool recognises(const fs::path& /*path*/, std::string_view /*start*/) const override { return false; }
  [[nodiscard]] bool is_named_by(std::string_view ending) const override { return ending == ".nc" || ending == ".nc4"; }

  [[nodiscard]] std::unique_ptr<OutputWriter> writer(const OutputPaths& paths,
                                                     std::vector<OutputDataset> datasets) const override {
    return hdf5_writer(paths, std::move(datasets), true);
  }
};

}  // namespace

const Format& netcdf4_format() {
  static const Netcdf4Format format;
  return format;
}

const Format& hdf5_format() {
  static const Hdf5Format format;
  return format;
}

}  // namespace ferry::detail
