#include "formats/hdf5/netcdf_signs.hpp"

#include <algorithm>
#include "core/checked.hpp"
#include "formats/hdf5/attributes.hpp"
#include "formats/hdf5/netcdf.hpp"
#include "formats/hdf5/scales.hpp"
#include "formats/hdf5/types.hpp"

namespace ferry::detail::h5 {
namespace {

bool has_dim_id(hid_t object) { return object >= 0 && H5Aexists(object, "_Netcdf4Dimid") > 0; }

bool keeps_order_of_attributes(hid_t dataset) {
  unsigned flags = 0;
  check(H5Pget_attr_creation_order(Handle(H5Dget_create_plist(dataset)), &flags));
  return (flags & H5P_CRT_ORDER_TRACKED) != 0;
}

// libnetcdf gives HDF5 the variable's _FillValue or else its own default, or turns filling off. Others leave it unset.
bool is_filled_as_by_libnetcdf(hid_t dataset) {
  const Handle stored(H5Dget_type(dataset));
  if (const H5T_class_t kind = H5Tget_class(stored); kind != H5T_INTEGER && kind != H5T_FLOAT) return false;
  const Handle properties(H5Dget_create_plist(dataset));
  H5D_fill_time_t time = H5D_FILL_TIME_IFSET;
  H5D_fill_value_t status = H5D_FILL_VALUE_UNDEFINED;
  check(H5Pget_fill_time(properties, &time));
  check(H5Pfill_value_defined(properties, &status));
  if (time == H5D_FILL_TIME_NEVER) return true;
  if (status != H5D_FILL_VALUE_USER_DEFINED) return false;
  const DType type = element_type(stored).type;
  Element fill;
  check(H5Pget_fill_value(properties, make_type(type), fill.bytes.data()));
  const auto given = read_attribute(dataset, "_FillValue");
  const auto wanted = given && !given->numbers.empty() ? to_element(given->numbers[0], type) : default_fill(type);
  return wanted && wanted->bytes == fill.bytes;
}

// h5py has an option for each of these, so one alone says nothing.
bool is_made_as_by_netcdf(hid_t dataset) try {
  return is_bare_dimension(dataset) || has_dim_id(dataset) || H5Aexists(dataset, "_Netcdf4Coordinates") > 0 ||
         (keeps_order_of_attributes(dataset) && H5Aexists(dataset, "CLASS") > 0 && is_filled_as_by_libnetcdf(dataset));
} catch (const Error&) {
  return false;
}

// A scalar has no scales to tell by. A netCDF file's dims are nearly always in its root, and among the first there.
bool has_netcdf_dims_in_root(hid_t dataset) {
  constexpr hsize_t kMostLookedAt = 32;
  const Handle root(H5Gopen2(dataset, "/", H5P_DEFAULT));
  for (hsize_t i = 0; i < kMostLookedAt; ++i) {
    H5L_info_t link{};
    if (H5Lget_info_by_idx(root, ".", H5_INDEX_CRT_ORDER, H5_ITER_INC, i, &link, H5P_DEFAULT) < 0) return false;
    if (link.type != H5L_TYPE_HARD) continue;
    const hid_t id = H5Oopen_by_idx(root, ".", H5_INDEX_CRT_ORDER, H5_ITER_INC, i, H5P_DEFAULT);
    if (id < 0) continue;
    if (const Handle member(id); H5Iget_type(member) == H5I_DATASET && is_made_as_by_netcdf(member)) return true;
  }
  return false;
}

bool follows_netcdf_conventions(hid_t dataset) {
  const std::string conventions = read_text(Handle(H5Gopen2(dataset, "/", H5P_DEFAULT)), "Conventions");
  return conventions.find("CF-") != std::string::npos || conventions.find("COARDS") != std::string::npos;
}

// No other program picks this number. It outlasts h5repack, which the order of attributes does not.
bool has_default_float_fill(hid_t dataset) {
  const Handle properties(H5Dget_create_plist(dataset));
  double fill = 0;
  return H5Tget_class(Handle(H5Dget_type(dataset))) == H5T_FLOAT &&
         H5Pget_fill_value(properties, H5T_NATIVE_DOUBLE, &fill) >= 0 &&
         fill == to_double(to_number(checked(default_fill(DType::kFloat64)), DType::kFloat64));
}

}  // namespace

NetcdfSigns netcdf_signs(hid_t dataset, const std::vector<Handle>& scales) {
  const auto root_has = [&](const char* name) { return H5Aexists_by_name(dataset, "/", name, H5P_DEFAULT) > 0; };
  if (root_has("_NCProperties") || root_has("_nc3_strict") || has_dim_id(dataset) ||
      std::ranges::any_of(scales, has_dim_id))
    return NetcdfSigns::kStated;
  // Ferry's HDF5 outputs name their dims as netCDF does, and have no default fill value.
  if (root_has("ferry_format")) return NetcdfSigns::kNone;
  // Only a coordinate variable of several dims lacks a scale on some axis.
  if (H5Aexists(dataset, "_Netcdf4Coordinates") > 0) return NetcdfSigns::kInferred;
  if (std::ranges::any_of(scales, [](hid_t scale) { return scale < 0; })) return NetcdfSigns::kNone;
  const bool is_netcdf =
      std::ranges::any_of(scales, is_made_as_by_netcdf) || follows_netcdf_conventions(dataset) ||
      (has_default_float_fill(dataset) && (!scales.empty() || keeps_order_of_attributes(dataset))) ||
      (keeps_order_of_attributes(dataset) &&
       ((!scales.empty() && is_filled_as_by_libnetcdf(dataset)) || has_netcdf_dims_in_root(dataset)));
  return is_netcdf ? NetcdfSigns::kInferred : NetcdfSigns::kNone;
}

}  // namespace ferry::detail::h5
