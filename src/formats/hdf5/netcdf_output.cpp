#include "formats/hdf5/netcdf_output.hpp"

#include <hdf5_hl.h>

#include "codecs/filters.hpp"
#include "ferry/version.hpp"
#include "formats/hdf5/attributes.hpp"
#include "formats/hdf5/auxiliaries.hpp"
#include "formats/hdf5/netcdf_schema.hpp"
#include "formats/hdf5/scales.hpp"
#include "formats/hdf5/seal.hpp"
#include "formats/hdf5/slab_chunks.hpp"
#include "formats/hdf5/types.hpp"
#include "formats/json_attributes.hpp"

namespace ferry::detail::h5 {
namespace {

constexpr const char* kNetcdfProperties = "_NCProperties";
constexpr std::string_view kMadeByFerry = "version=2,ferry=";

// libnetcdf numbers everything in the order of its creation, and will not write to a file that lacks that order.
Handle ordered_properties(hid_t kind) {
  constexpr unsigned kOrdered = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;
  Handle properties(H5Pcreate(kind));
  check(H5Pset_obj_track_times(properties, false));
  check(H5Pset_attr_creation_order(properties, kOrdered));
  if (kind != H5P_DATASET_CREATE) check(H5Pset_link_creation_order(properties, kOrdered));
  return properties;
}

void write_characters(hid_t object, const std::string& name, const std::string& text) {
  const Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, std::max<std::size_t>(1, text.size())));  // netCDF4 too writes a null for no text.
  if (std::ranges::any_of(text, [](unsigned char c) { return c > 0x7f; })) check(H5Tset_cset(type, H5T_CSET_UTF8));
  const std::string doing = fmt::format("write the attribute '{}'", name);
  const Handle created(H5Acreate2(object, name.c_str(), type, make_space({}), H5P_DEFAULT, H5P_DEFAULT), doing);
  check(H5Awrite(created, type, text.c_str()), doing);
}

class NetcdfStructure {
 public:
  NetcdfStructure(NewFile& file, const OutputLayout& layout)
      : file_(file), layout_(layout), schema_(netcdf_schema(layout)), offsets_(layout.datasets.size()) {
    check(H5Pset_char_encoding(links_, H5T_CSET_UTF8));
  }

  std::vector<std::size_t> write() && {
    write_characters(
        file_, kNetcdfProperties,
        fmt::format("{}{},hdf5={}.{}.{}", kMadeByFerry, kVersion, H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE));
    for (const Attribute& attribute : schema_.attributes) write_netcdf_attribute(file_, attribute);
    const std::vector<OutputDataset> stored = stored_netcdf_datasets(layout_);
    write_netcdf_attribute(file_, blank_seal(stored));
    file_.flush();  // Attributes get their place only then, and the seal's must be near the start.
    for (const Attribute& attribute : netcdf_provenance(layout_.provenance)) write_netcdf_attribute(file_, attribute);

    for (int dim = 0; dim < std::ssize(schema_.dims); ++dim) scales_.push_back(create_dim(dim));
    for (const NetcdfVariable& variable : schema_.variables) {
      if (variable.dims.size() == 1 && variable.path == "/" + schema_.dims[variable.dims[0]].name) continue;
      const Handle dataset = create_variable(variable);
      for (unsigned axis = 0; axis < variable.dims.size(); ++axis)
        check(H5DSattach_scale(dataset, scales_[variable.dims[axis]], axis), "attach a dimension scale");
    }
    file_.throw_if_failed();
    write_netcdf_attribute(file_, record_of_parts(file_, stored));
    return std::move(offsets_);
  }

 private:
  Handle create_dim(int number) {
    const NetcdfDim& dim = schema_.dims[number];
    const auto variable = std::ranges::find(schema_.variables, "/" + dim.name, &NetcdfVariable::path);
    const bool is_bare = variable == schema_.variables.end();
    Handle scale = is_bare ? create_placeholder(number) : create_variable(*variable);
    check(H5DSset_scale(scale, (is_bare ? bare_dimension_name(dim.length) : dim.name).c_str()));
    write_attribute(scale, {"_Netcdf4Dimid", {}, {Integer{number}}, DType::kInt32});
    if (dim.is_unnamed) write_attribute(scale, {kUnnamedMark, {}, {Integer{1}}, DType::kInt8});
    return scale;
  }

  // It is never written, and so takes no room.
  [[nodiscard]] Handle create_placeholder(int number) const {
    const Handle properties = ordered_properties(H5P_DATASET_CREATE);
    if (schema_.dims[number].is_unlimited) check(H5Pset_chunk(properties, 1, to_sizes({1}).data()));
    return create(schema_.dims[number].name, H5T_IEEE_F32BE, {number}, properties);
  }

  Handle create_variable(const NetcdfVariable& variable) {
    const Handle type = variable.type ? make_type(*variable.type) : text_type();
    const Handle properties = ordered_properties(H5P_DATASET_CREATE);
    const bool is_contiguous = set_storage(properties, variable);
    if (!variable.type) {
      const char* none = "";
      check(H5Pset_fill_value(properties, type, static_cast<const void*>(&none)));
    } else if (const auto fill = netcdf_fill(*variable.type, variable.attributes)) {
      check(H5Pset_fill_value(properties, type, fill->bytes.data()));
    }
    create_groups(variable.path);
    Handle dataset = create(variable.path, type, variable.dims, properties);
    Attribute numbers{.name = "_Netcdf4Coordinates", .type = DType::kInt32, .is_list = true};
    for (const int dim : variable.dims) numbers.numbers.emplace_back(Integer{dim});
    if (!variable.dims.empty()) write_attribute(dataset, numbers);
    for (const Attribute& attribute : variable.attributes) write_netcdf_attribute(dataset, attribute);
    if (!variable.dataset) write_values(file_, dataset, variable.values);
    if (variable.dataset && is_contiguous) offsets_[*variable.dataset] = H5Dget_offset(dataset);
    return dataset;
  }

  // True if it is contiguous.
  [[nodiscard]] bool set_storage(hid_t properties, const NetcdfVariable& variable) const {
    const auto without_plugins = pause_plugins();
    const auto is_unlimited = [&](int dim) { return schema_.dims[dim].is_unlimited; };
    const std::size_t width = variable.type ? size_of(*variable.type) : sizeof(hvl_t);
    Shape chunk = variable.dataset ? layout_.datasets[*variable.dataset].info.chunk : Shape{};
    if (variable.dataset && !chunk.empty()) {
      for (const Filter& filter : pipeline_for(layout_.datasets[*variable.dataset].compression, width))
        check(H5Pset_filter(properties, filter.id, H5Z_FLAG_OPTIONAL, filter.options.size(), filter.options.data()));
    } else if (std::ranges::any_of(variable.dims, is_unlimited)) {
      chunk = slab_chunk(lengths_of(variable.dims), width, is_unlimited(variable.dims[0]));
    }
    if (!chunk.empty()) {
      check(H5Pset_chunk(properties, static_cast<int>(chunk.size()), to_sizes(chunk).data()));
    } else if (variable.type) {
      // Allocated now and never filled, so that its offset is known and each byte is written once.
      check(H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY));
      check(H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER));
    }
    return chunk.empty();
  }

  // Those that libhdf5 makes by itself need not keep the order of creation.
  void create_groups(const std::string& path) const {
    for (std::size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
      const std::string group = path.substr(0, end);
      if (check(H5Lexists(file_, group.c_str(), H5P_DEFAULT)) > 0) continue;
      const Handle created(H5Gcreate2(file_, group.c_str(), links_, ordered_properties(H5P_GROUP_CREATE), H5P_DEFAULT),
                           fmt::format("create the group '{}'", group));
    }
  }

  [[nodiscard]] Shape lengths_of(const std::vector<int>& dims) const {
    Shape shape;
    for (const int dim : dims) shape.push_back(schema_.dims[dim].length);
    return shape;
  }

  [[nodiscard]] Handle create(const std::string& path, hid_t type, const std::vector<int>& dims,
                              hid_t properties) const {
    const std::vector<hsize_t> sizes = to_sizes(lengths_of(dims));
    std::vector<hsize_t> most = sizes;
    for (std::size_t i = 0; i < dims.size(); ++i) {
      if (schema_.dims[dims[i]].is_unlimited) most[i] = H5S_UNLIMITED;
    }
    const Handle space(H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), most.data()));
    const auto without_plugins = pause_plugins();
    return Handle(H5Dcreate2(file_, path.c_str(), type, space, links_, properties, H5P_DEFAULT),
                  fmt::format("create the variable '{}'", path));
  }

  NewFile& file_;
  const OutputLayout& layout_;
  NetcdfSchema schema_;
  std::vector<std::size_t> offsets_;
  Handle links_{H5Pcreate(H5P_LINK_CREATE)};
  std::vector<Handle> scales_;
};

}  // namespace

Handle netcdf_creation(hid_t access) {
  check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
  Handle properties = ordered_properties(H5P_FILE_CREATE);
  // The file's attributes are too many for its header, and would otherwise move out of it after the seal has its place.
  check(H5Pset_attr_phase_change(properties, 0, 0));
  return properties;
}

std::vector<std::size_t> write_netcdf(NewFile& file, const OutputLayout& layout) {
  return NetcdfStructure(file, layout).write();
}

std::vector<OutputDataset> stored_netcdf_datasets(const OutputLayout& layout) {
  const NetcdfSchema schema = netcdf_schema(layout);
  std::vector<OutputDataset> datasets = layout.datasets;
  for (std::size_t i = 0; i < datasets.size(); ++i) datasets[i].name = schema.variables[i].path;
  return datasets;
}

Attributes netcdf_provenance(const Provenance& provenance) {
  Attributes attributes = attributes_of(provenance);
  for (Attribute& attribute : attributes) attribute.type = DType::kInt32;
  return attributes;
}

void write_netcdf_attribute(hid_t object, const Attribute& attribute) {
  if (attribute.texts.size() == 1) return write_characters(object, attribute.name, attribute.texts[0]);
  if (attribute.texts.empty() && attribute.numbers.empty()) return write_characters(object, attribute.name, "");
  Attribute list = attribute;
  list.is_list = true;
  write_attribute(object, list);
}

bool is_netcdf_output(hid_t object) {
  return read_text(Handle(H5Oopen(object, "/", H5P_DEFAULT)), kNetcdfProperties).starts_with(kMadeByFerry);
}

}  // namespace ferry::detail::h5
