#include "formats/hdf5/text_variable.hpp"

#include "formats/hdf5/attributes.hpp"
#include "formats/hdf5/lookup.hpp"
#include "formats/hdf5/plugins.hpp"
#include "formats/hdf5/scales.hpp"

namespace ferry::detail {

std::optional<Auxiliary> read_text_variable(const fs::path& file, const std::string& name) {
  const h5::Lock lock;
  const h5::Handle dataset = h5::find_dataset(h5::open_file(file), name);
  const h5::Handle type(H5Dget_type(dataset));
  const h5::Handle space(H5Dget_space(dataset));
  if (H5Tget_class(type) != H5T_STRING) return std::nullopt;
  const Shape shape = h5::shape_of(space);
  const auto width = static_cast<Index>(H5Tget_size(type));
  const Index count = volume(shape);
  if (count <= 0 || width <= 0 || count > kMostTextBytes / (width + 32)) return std::nullopt;
  const auto read = [&](void* to) {
    return h5::read_with_decoders([&] { return H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, to); });
  };
  Auxiliary variable{.shape = shape};
  for (const Scale& scale : h5::read_scales(dataset)) variable.dims.push_back(scale.name);
  variable.dims.resize(shape.size());
  if (H5Tis_variable_str(type) == 0 && width == 1) {
    std::string characters(count, '\0');
    h5::check(read(characters.data()));
    variable = rows_of_characters(variable.dims, shape, characters);
  } else {
    variable.values.labels = h5::read_strings(type, static_cast<std::size_t>(count), read);
  }
  Strings unreadable;
  variable.values.attributes = h5::read_attributes(dataset, unreadable);
  return variable;
}

Auxiliary rows_of_characters(Strings dims, Shape shape, const std::string& characters) {
  const std::size_t length = shape.empty() ? 1 : std::max<Index>(1, shape.back());
  if (!shape.empty()) {
    shape.pop_back();
    dims.pop_back();
  }
  Auxiliary variable{"", std::move(dims), std::move(shape), {}};
  for (std::size_t at = 0; at < characters.size(); at += length) {
    std::string& label = variable.values.labels.emplace_back(characters.substr(at, length).c_str());
    label.resize(label.find_last_not_of(' ') + 1);  // Fortran pads with spaces.
  }
  variable.values.labels.resize(volume(variable.shape));
  return variable;
}

}  // namespace ferry::detail
