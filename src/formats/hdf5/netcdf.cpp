#include "formats/hdf5/netcdf.hpp"

#include <algorithm>
#include "formats/hdf5/attributes.hpp"
#include "formats/hdf5/netcdf_signs.hpp"
#include "formats/hdf5/scales.hpp"
#include "formats/hdf5/spaces.hpp"
#include "io/mosaic.hpp"
#include "metadata/packing.hpp"

namespace ferry::detail::h5 {
namespace {

// An unlimited dim is as long as the longest variable that has it. The scale lists those, but not itself.
Index length_of(hid_t scale) {
  Index length = is_bare_dimension(scale) ? 0 : shape_of(Handle(H5Dget_space(scale)))[0];
  if (H5Aexists(scale, "REFERENCE_LIST") <= 0) return length;
  struct User {
    hobj_ref_t dataset;
    int axis;
  };
  const Handle list(H5Aopen(scale, "REFERENCE_LIST", H5P_DEFAULT));
  const Handle stored(H5Aget_type(list));
  const Handle type(H5Tcreate(H5T_COMPOUND, sizeof(User)));
  const bool is_old = H5Tget_member_index(stored, "dataset") < 0;
  check(H5Tinsert(type, is_old ? "DATASET" : "dataset", offsetof(User, dataset), H5T_STD_REF_OBJ));
  check(H5Tinsert(type, is_old ? "INDEX" : "dimension", offsetof(User, axis), H5T_NATIVE_INT));
  std::vector<User> users(static_cast<std::size_t>(check(H5Sget_simple_extent_npoints(Handle(H5Aget_space(list))))));
  if (!users.empty()) check(H5Aread(list, type, users.data()), "read a dim's list of variables");
  for (const User& user : users) {
    const hid_t id = H5Rdereference2(scale, H5P_DEFAULT, H5R_OBJECT, &user.dataset);
    if (id < 0) continue;  // It has been deleted.
    const Handle variable(id);
    const Shape shape = H5Iget_type(variable) == H5I_DATASET ? shape_of(Handle(H5Dget_space(variable))) : Shape{};
    if (user.axis >= 0 && user.axis < std::ssize(shape))
      length = std::max(length, shape[static_cast<std::size_t>(user.axis)]);
  }
  return length;
}

}  // namespace

std::optional<Element> default_fill(DType type) {
  const auto bits = static_cast<unsigned>(8 * size_of(type));
  const int from_the_end = bits == 64 ? 2 : 1;
  if (kind_of(type) == Kind::kSigned) return to_element(from_the_end - (Integer{1} << (bits - 1)), type);
  if (kind_of(type) == Kind::kUnsigned) return to_element((Integer{1} << bits) - from_the_end, type);
  return kind_of(type) == Kind::kFloat ? to_element(9.9692099683868690e+36, type) : std::nullopt;
}

std::string variable_behind(hid_t dataset, hid_t file, const std::string& name) {
  const fs::path path = "/" + join(split(name, "/"), "/");
  const fs::path moved = path.parent_path() / ("_nc4_non_coord_" + path.filename().string());
  if (H5Lexists(file, moved.c_str(), H5P_DEFAULT) > 0) return moved;
  fail("'{}' in '{}' only stands for a netCDF dim, and has no values; index({}) counts along that dim", path.string(),
       file_of(dataset).string(), path.filename().string());
}

void apply_netcdf_rules(hid_t dataset, OpenedDataset& opened, const std::string& label) {
  const std::vector<Handle> scales = open_scales(dataset);
  const NetcdfSigns signs = netcdf_signs(dataset, scales);
  if (signs == NetcdfSigns::kNone) return;
  const DatasetInfo info = opened.source->info();
  const bool is_number = H5Tget_class(Handle(H5Dget_type(dataset))) != H5T_COMPOUND;
  const auto usual = is_number ? default_fill(info.type) : std::nullopt;
  const Attribute* given = find_attribute(opened.attributes, "_FillValue");
  const auto own = given == nullptr || given->numbers.empty() ? std::nullopt : to_element(given->numbers[0], info.type);
  const std::size_t marks_in_hdf5 = signs == NetcdfSigns::kInferred ? packing_of(opened).missing.size() : 0;
  if (!own && size_of(info.type) > 1) opened.default_fill = usual;  // Bytes have too few values to spare one.

  Shape shape = info.shape;
  Piece written{opened.source, {}};
  for (std::size_t i = 0; i < shape.size(); ++i) {
    written.place.push_back(Picks::all(shape[i]));
    if (i < scales.size() && scales[i] >= 0 && can_grow(scales[i], 0))
      shape[i] = std::max(shape[i], length_of(scales[i]));
  }
  if (signs == NetcdfSigns::kInferred && (shape != info.shape || packing_of(opened).missing.size() > marks_in_hdf5))
    opened.corrections.insert(Correction::kOldNetcdf);
  if (shape == info.shape) return;
  const Element fill = own.value_or(usual.value_or(Element{}));
  opened.source = mosaic(shape, info.type, {written}, fill);
  opened.pad = fill;
  opened.corrections.insert(Correction::kShortVariable);
  opened.padding =
      fmt::format("{} has values only for ({}) of its ({}), and the rest is read as {}", label,
                  fmt::join(info.shape, ", "), fmt::join(shape, ", "), to_string(to_number(fill, info.type)));
}

}  // namespace ferry::detail::h5
