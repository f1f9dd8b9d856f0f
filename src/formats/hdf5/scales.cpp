#include "formats/hdf5/scales.hpp"
#include "formats/hdf5/plugins.hpp"

#include <hdf5_hl.h>

#include "formats/hdf5/attributes.hpp"
#include "formats/hdf5/auxiliaries.hpp"
#include "formats/hdf5/spaces.hpp"
#include "formats/hdf5/types.hpp"

namespace ferry::detail::h5 {
namespace {

// netCDF knows a dimension without coordinates by this text at the start of its scale's NAME.
constexpr std::string_view kBareDimension = "This is a netCDF dimension but not a netCDF variable.";

Scale scale_of(hid_t scale) {
  if (H5Aexists(scale, kUnnamedMark) > 0) return {};
  const std::string path = get_name([&](char* name, std::size_t size) { return H5Iget_name(scale, name, size); });
  return {fs::path(path).filename(), is_bare_dimension(scale) ? "" : path, can_grow(scale, 0)};
}

// It is never written, and so takes no room.
Handle create_bare_scale(hid_t file, const std::string& name, Index size) {
  const Handle properties(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_obj_track_times(properties, false));
  return Handle(H5Dcreate2(file, name.c_str(), make_type(DType::kFloat32), make_space({size}), H5P_DEFAULT, properties,
                           H5P_DEFAULT));
}

}  // namespace

bool is_bare_dimension(hid_t dataset) { return read_text(dataset, "NAME").starts_with(kBareDimension); }

std::string bare_dimension_name(Index length) { return fmt::format("{}{:10}", kBareDimension, length); }

std::vector<Handle> open_scales(hid_t dataset) {
  std::vector<Handle> scales(shape_of(Handle(H5Dget_space(dataset))).size());
  if (read_text(dataset, "CLASS") == "DIMENSION_SCALE") {
    if (!scales.empty()) scales[0] = Handle(H5Oopen(dataset, ".", H5P_DEFAULT));
    return scales;
  }
  const auto take_first = [](hid_t, unsigned, hid_t scale, void* result) -> herr_t {
    *static_cast<hid_t*>(result) = H5Oopen(scale, ".", H5P_DEFAULT);
    return 1;
  };
  // A scale that cannot be followed, as after copying a dataset to another file, leaves its axis unnamed.
  for (unsigned axis = 0; axis < scales.size() && H5Aexists(dataset, "DIMENSION_LIST") > 0; ++axis) {
    hid_t scale = H5I_INVALID_HID;
    if (H5DSget_num_scales(dataset, axis) > 0) H5DSiterate_scales(dataset, axis, nullptr, take_first, &scale);
    if (scale >= 0) scales[axis] = Handle(scale);
  }
  return scales;
}

std::vector<Scale> read_scales(hid_t dataset) {
  std::vector<Scale> scales;
  for (const Handle& scale : open_scales(dataset)) scales.push_back(scale < 0 ? Scale{} : scale_of(scale));
  if (scales.size() > 1 && read_text(dataset, "CLASS") == "DIMENSION_SCALE") scales[0] = {};
  return scales;
}

std::optional<Strings> read_labels(hid_t dataset) {
  const Handle type(H5Dget_type(dataset));
  const Shape shape = shape_of(Handle(H5Dget_space(dataset)));
  if (H5Tget_class(type) != H5T_STRING) return std::nullopt;
  const bool has_characters = shape.size() == 2 && H5Tis_variable_str(type) == 0 && H5Tget_size(type) == 1;
  if (shape.size() != 1 && !has_characters) return std::nullopt;
  const Strings texts = read_strings(type, static_cast<std::size_t>(volume(shape)), [&](void* to) {
    return volume(shape) == 0
               ? 0
               : read_with_decoders([&] { return H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, to); });
  });
  Strings labels(static_cast<std::size_t>(shape[0]));
  for (std::size_t i = 0; i < texts.size(); ++i) labels[i / (texts.size() / labels.size())] += texts[i];
  for (std::string& label : labels) label.resize(label.find_last_not_of(' ') + 1);  // Fortran pads with spaces.
  return labels;
}

void write_scales(NewFile& file, const OutputLayout& layout) {
  std::vector<OutputDataset> datasets = layout.datasets;
  for (const Auxiliary* auxiliary : placed_auxiliaries(layout)) {
    create_with_values(file, auxiliary->name, auxiliary->shape, auxiliary->values);
    datasets.push_back({.name = "/" + auxiliary->name, .info = {auxiliary->shape}, .dims = auxiliary->dims});
  }
  // An output that has a dim's name is its scale if it lies along it, and otherwise leaves it without one.
  const auto is_own_scale = [](const OutputDataset& d) {
    return d.dims.size() == 1 && d.name == "/" + d.dims[0] && d.info.record.empty();
  };
  std::map<std::string, Handle> scales;
  for (const OutputDataset& dataset : datasets) {
    if (!is_own_scale(dataset)) continue;
    check(H5DSset_scale(scales[dataset.dims[0]] = Handle(H5Dopen2(file, dataset.name.c_str(), H5P_DEFAULT)),
                        dataset.dims[0].c_str()));
  }
  for (const OutputDataset& dataset : datasets) {
    // netCDF refuses a file in which a dataset has scales on only some of its axes.
    const auto is_possible = [&](const std::string& dim) {
      return !dim.empty() && (scales.contains(dim) || H5Lexists(file, dim.c_str(), H5P_DEFAULT) == 0);
    };
    if (is_own_scale(dataset) || !std::all_of(dataset.dims.begin(), dataset.dims.end(), is_possible)) continue;
    const Handle target(H5Dopen2(file, dataset.name.c_str(), H5P_DEFAULT));
    for (unsigned axis = 0; axis < dataset.dims.size(); ++axis) {
      const std::string& dim = dataset.dims[axis];
      if (!scales.contains(dim)) {
        const Index length = dataset.info.shape[axis];
        const auto values = layout.coordinates.find(dim);
        const bool is_bare = values == layout.coordinates.end();
        scales[dim] =
            is_bare ? create_bare_scale(file, dim, length) : create_with_values(file, dim, {length}, values->second);
        check(H5DSset_scale(scales[dim], (is_bare ? bare_dimension_name(length) : dim).c_str()));
      }
      check(H5DSattach_scale(target, scales[dim], axis), "attach a dimension scale");
    }
  }
}

}  // namespace ferry::detail::h5
