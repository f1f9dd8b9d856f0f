#include "formats/hdf5/attributes.hpp"

#include <cmath>
#include <cstring>
#include <map>

#include "core/checked.hpp"
#include "core/convert.hpp"
#include "core/promotion.hpp"
#include "formats/hdf5/types.hpp"

namespace ferry::detail::h5 {
namespace {

// A complex dataset's mark has the dataset's type. Nothing unless it is a real number or NaN.
std::optional<Attribute> read_complex_mark(hid_t stored, hid_t type, const std::string& name) try {
  const ElementType element = element_type(type);
  if (!is_complex(element.type) || !element.axes.empty() || element.is_swapped) return std::nullopt;
  Element both;
  check(H5Aread(stored, element.memory, both.bytes.data()));
  const DType part = real_type(element.type);
  const double imaginary = to_double(number_at(both.bytes.data(), part, 1));
  if (imaginary != 0 && !std::isnan(imaginary)) return std::nullopt;
  return Attribute{name, {}, {imaginary == 0 ? to_number(both, part) : imaginary}, part};
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

Strings read_strings(hid_t type, std::size_t count, const std::function<herr_t(void*)>& read) {
  Strings texts;
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> pointers(count);
    check(read(static_cast<void*>(pointers.data())));
    for (char* pointer : pointers) {
      texts.emplace_back(pointer == nullptr ? "" : pointer);
      H5free_memory(pointer);
    }
    return texts;
  }
  const std::size_t width = H5Tget_size(type);
  std::string all(count * width, '\0');
  check(read(all.data()));
  for (std::size_t i = 0; i < count; ++i) texts.emplace_back(all.substr(i * width, width).c_str());
  return texts;
}

Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, H5T_VARIABLE));
  check(H5Tset_cset(type, H5T_CSET_UTF8));
  return type;
}

// Strings have variable length, as h5py writes a str. That also lifts the limit of 64 KiB on an attribute.
void write_attribute(hid_t object, const Attribute& attribute) {
  const std::string doing = fmt::format("write the attribute '{}'", attribute.name);
  const auto write = [&](hid_t type, std::size_t count, const void* values) {
    const Handle space = make_space(attribute.is_list ? Shape{static_cast<Index>(count)} : Shape{});
    const Handle created(H5Acreate2(object, attribute.name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT), doing);
    if (count > 0) check(H5Awrite(created, type, values), doing);
  };
  if (attribute.texts.empty()) {
    std::string bytes;
    for (const Number& number : attribute.numbers) {
      bytes.append(reinterpret_cast<const char*>(checked(to_element(number, attribute.type)).bytes.data()),
                   size_of(attribute.type));
    }
    return write(make_type(attribute.type), attribute.numbers.size(), bytes.data());
  }
  const Handle type = text_type();
  std::vector<const char*> pointers;
  for (const std::string& text : attribute.texts) pointers.push_back(text.c_str());
  write(type, pointers.size(), static_cast<const void*>(pointers.data()));
}

std::optional<Attribute> read_attribute(hid_t object, const std::string& name) {
  if (H5Aexists(object, name.c_str()) <= 0) return std::nullopt;
  const Handle stored(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  const Handle type(H5Aget_type(stored));
  const Handle space(H5Aget_space(stored));
  const auto count = static_cast<std::size_t>(check(H5Sget_simple_extent_npoints(space)));
  const H5T_class_t kind = H5Tget_class(type);
  if (count == 1 && kind == H5T_COMPOUND && (name == "_FillValue" || name == "missing_value"))
    return read_complex_mark(stored, type, name);
  if (count == 0 || (kind != H5T_STRING && ((kind != H5T_INTEGER && kind != H5T_FLOAT) || H5Tget_size(type) > 8)))
    return std::nullopt;
  Attribute attribute{.name = name, .is_list = H5Sget_simple_extent_type(space) == H5S_SIMPLE};
  if (kind == H5T_STRING) {
    attribute.texts = read_strings(type, count, [&](void* to) { return H5Aread(stored, type, to); });
    return attribute;
  }
  try {
    attribute.type = element_type(type).type;
  } catch (const Error&) {
    return std::nullopt;
  }
  const std::size_t width = size_of(attribute.type);
  std::vector<std::byte> bytes(count * width);
  check(H5Aread(stored, make_type(attribute.type), bytes.data()));
  for (std::size_t i = 0; i < count; ++i) attribute.numbers.push_back(number_at(bytes.data(), attribute.type, i));
  return attribute;
}

std::string read_text(hid_t object, const std::string& name) {
  const auto attribute = read_attribute(object, name);
  return attribute && !attribute->texts.empty() ? attribute->texts[0] : "";
}

Attributes read_attributes(hid_t object, Strings& unreadable) {
  using Names = std::multimap<H5O_msg_crt_idx_t, std::string>;  // In the order of creation, if the file keeps that.
  Names names;
  const auto add = [](hid_t, const char* name, const H5A_info_t* info, void* all) -> herr_t {
    static_cast<Names*>(all)->emplace(info->corder_valid ? info->corder : 0, name);
    return 0;
  };
  check(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names));
  Attributes attributes;
  for (const auto& [order, name] : names) {
    if (name == "CLASS" || name == "NAME" || name == "DIMENSION_LABELS" || name.starts_with("_Netcdf4")) continue;
    auto attribute = read_attribute(object, name);
    attribute ? attributes.push_back(std::move(*attribute)) : unreadable.push_back(name);
  }
  return attributes;
}

}  // namespace ferry::detail::h5
