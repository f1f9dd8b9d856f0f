#include "formats/hdf5/open_dataset.hpp"

#include "formats/hdf5/attributes.hpp"
#include "formats/hdf5/lookup.hpp"
#include "formats/hdf5/netcdf.hpp"
#include "formats/hdf5/scales.hpp"
#include "formats/hdf5/stored_dataset.hpp"
#include "formats/hdf5/virtual.hpp"

namespace ferry::detail {
namespace {

// A link may lead to another link, in a file that is neither the first nor the last.
void add_files_on_the_way(hid_t file, const std::string& name, std::vector<fs::path>& files) {
  const auto add = [](const char* parent, const char*, const char*, const char*, unsigned*, hid_t,
                      void* all) -> herr_t {
    auto& known = *static_cast<std::vector<fs::path>*>(all);
    if (std::ranges::count(known, fs::path(parent)) == 0) known.emplace_back(parent);
    return 0;
  };
  const h5::Handle access(H5Pcreate(H5P_LINK_ACCESS));
  h5::check(H5Pset_elink_cb(access, add, &files));
  h5::check(H5Oexists_by_name(file, name.c_str(), access));
}

void add_external_files(hid_t properties, std::vector<fs::path>& files) {
  for (int i = 0; i < H5Pget_external_count(properties); ++i) {
    std::string name(4096, '\0');
    h5::check(H5Pget_external(properties, static_cast<unsigned>(i), name.size() - 1, name.data(), nullptr, nullptr));
    files.emplace_back(name.c_str());
    if (!fs::exists(files.back())) fail("its external data file '{}' is missing", files.back().string());
  }
}

}  // namespace

OpenedDataset open_dataset(const fs::path& file, const std::string& name, const std::string& field, int depth) {
  const h5::Lock lock;
  const h5::Handle opened_file = h5::open_file(file);
  const h5::Handle dataset = h5::find_dataset(opened_file, name);
  if (depth == 0 && h5::is_bare_dimension(dataset)) {
    OpenedDataset variable = open_dataset(file, h5::variable_behind(dataset, opened_file, name), field);
    variable.corrections.insert(Correction::kDimPlaceholder);
    return variable;
  }
  const std::string label = fmt::format("'/{}' in '{}'", join(split(name, "/"), "/"), file.string());
  try {
    OpenedDataset opened;
    opened.home = h5::file_of(dataset);
    opened.files = {file, opened.home};
    if (opened.home != file) add_files_on_the_way(opened_file, name, opened.files);
    const h5::Handle properties(H5Dget_create_plist(dataset));
    add_external_files(properties, opened.files);
    const auto as_stored = [&] {
      if (H5Sget_simple_extent_type(h5::Handle(H5Dget_space(dataset))) == H5S_NULL)
        fail("it has a null dataspace: no shape and no data");
      return stored_dataset(h5::Handle(H5Oopen(dataset, ".", H5P_DEFAULT)), file, name, field, label);
    };
    opened.source = H5Pget_layout(properties) == H5D_VIRTUAL
                        ? open_virtual(dataset, field, label, opened, depth, as_stored)
                        : as_stored();
    if (h5::element_type(h5::Handle(H5Dget_type(dataset)), field).is_widened_float)
      opened.corrections.insert(Correction::kUnusualFloat);
    if (depth == 0) {
      opened.attributes = h5::read_attributes(dataset, opened.unreadable_attributes);
      opened.scales = h5::read_scales(dataset);
      h5::apply_netcdf_rules(dataset, opened, label);
    }
    opened.scales.resize(opened.source->info().shape.size());
    return opened;
  } catch (const Error& error) {
    fail("cannot read {}: {}", label, error.message());
  }
}

}  // namespace ferry::detail
