#include "formats/hdf5/outline.hpp"

#include "core/checked.hpp"
#include "core/convert.hpp"
#include "formats/hdf5/attributes.hpp"
#include "formats/hdf5/plugins.hpp"
#include "formats/hdf5/types.hpp"

namespace ferry::detail::h5 {
namespace {

std::string kind_in_words(hid_t type) {
  switch (H5Tget_class(type)) {
    case H5T_STRING:
      return Outline::kText;
    case H5T_COMPOUND:
      return "records";
    case H5T_VLEN:
      return "lists of varying length";
    case H5T_REFERENCE:
      return "references";
    case H5T_TIME:
      return "times";
    case H5T_ARRAY:
      return "arrays of " + kind_in_words(Handle(H5Tget_super(type)));
    case H5T_OPAQUE:
      return fmt::format("opaque values of {}", counted(static_cast<Index>(H5Tget_size(type)), "byte"));
    default:
      return fmt::format("numbers of {}", counted(static_cast<Index>(H5Tget_size(type)), "byte"));
  }
}

Strings meanings_of(hid_t type, const ElementType& element) {
  Strings meanings;
  for (int i = 0; i < H5Tget_nmembers(type); ++i) {
    Element value;
    check(H5Tget_member_value(type, static_cast<unsigned>(i), value.bytes.data()));
    if (element.is_swapped) swap_bytes(value.bytes.data(), element.type, 1);
    const std::unique_ptr<char, herr_t (*)(void*)> name(H5Tget_member_name(type, static_cast<unsigned>(i)),
                                                        H5free_memory);
    meanings.push_back(fmt::format("{} is {}", to_string(to_number(value, element.type)), name ? name.get() : ""));
  }
  return meanings;
}

void add_texts(hid_t dataset, hid_t type, Outline& outline) {
  Shape& shape = checked(outline.shape);
  const Index count = volume(shape);
  const auto width = static_cast<Index>(H5Tget_size(type));
  // netCDF has no strings of a fixed length but rows of characters.
  const bool has_rows = width == 1 && shape.size() > (H5Aexists(dataset, "DIMENSION_LIST") > 0 ? 0 : 1);
  const Index row = has_rows ? shape.back() : 1;
  if (has_rows) shape.pop_back();
  if (volume(shape) > Outline::kMostTexts || volume({count, width}) > Outline::kMostTextBytes) return;
  const Strings all = read_strings(type, static_cast<std::size_t>(count), [&](void* to) {
    return count == 0 ? 0
                      : read_with_decoders([&] { return H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, to); });
  });
  outline.texts.resize(static_cast<std::size_t>(volume(shape)));
  for (Index i = 0; i < count; ++i) outline.texts[i / row] += all[i];
  for (std::string& text : outline.texts) text.resize(text.find_last_not_of(' ') + 1);  // Fortran pads with spaces.
}

}  // namespace

Outline outline_of(hid_t dataset) {
  const Handle type(H5Dget_type(dataset));
  const Handle space(H5Dget_space(dataset));
  Outline outline{kind_in_words(type)};
  if (H5Sget_simple_extent_type(space) != H5S_NULL) outline.shape = shape_of(space);
  if (outline.shape && H5Tget_class(type) == H5T_STRING) add_texts(dataset, type, outline);
  std::optional<ElementType> element;
  try {
    element = element_type(type);
  } catch (const Error&) {
    return outline;
  }
  outline.has_numbers = outline.shape.has_value();
  if (element->record.empty()) outline.kind = name_of(element->type);
  if (H5Tget_class(type) == H5T_ENUM && element->type != DType::kBool) outline.meanings = meanings_of(type, *element);
  return outline;
}

}  // namespace ferry::detail::h5
