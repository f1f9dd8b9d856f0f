#include "store/attributes.hpp"

namespace ferry::h5 {
namespace {

void write(hid_t object, const std::string& name, hid_t type, const void* value) {
  const std::string doing = fmt::format("write the attribute '{}'", name);
  const Handle attribute(H5Acreate2(object, name.c_str(), type, make_space({}), H5P_DEFAULT, H5P_DEFAULT), doing);
  check(H5Awrite(attribute, type, value), doing);
}

}  // namespace

// Of variable length, as h5py writes a str. That also lifts the limit of 64 KiB on an attribute.
void write_text(hid_t object, const std::string& name, const std::string& text) {
  const Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, H5T_VARIABLE));
  check(H5Tset_cset(type, H5T_CSET_UTF8));
  const char* pointer = text.c_str();
  write(object, name, type, static_cast<const void*>(&pointer));
}

void write_integer(hid_t object, const std::string& name, Index value) {
  write(object, name, H5T_NATIVE_INT64, &value);
}

std::optional<std::string> read_text(hid_t object, const std::string& name) {
  if (H5Aexists(object, name.c_str()) <= 0) return std::nullopt;
  const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  const Handle type(H5Aget_type(attribute));
  if (H5Tget_class(type) != H5T_STRING || H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) != 1)
    return std::nullopt;
  if (H5Tis_variable_str(type) <= 0) {
    std::string text(H5Tget_size(type), '\0');
    check(H5Aread(attribute, type, text.data()));
    return text.substr(0, text.find('\0'));
  }
  char* pointer = nullptr;
  check(H5Aread(attribute, type, static_cast<void*>(&pointer)));
  std::string text = pointer == nullptr ? "" : pointer;
  H5free_memory(pointer);
  return text;
}

}  // namespace ferry::h5
