#include "formats/hdf5/netcdf_schema.hpp"

#include "core/promotion.hpp"
#include "core/utf8.hpp"
#include "formats/hdf5/auxiliaries.hpp"
#include "formats/hdf5/netcdf.hpp"

namespace ferry::detail {
namespace {

constexpr std::string_view kNotCoordinate = "_nc4_non_coord_";
constexpr std::size_t kLongestName = 255;
constexpr std::string_view kOrHdf5 = "or a file whose name ends in .h5";

// It is `name` itself if netCDF allows that.
std::string nearest_netcdf_name(std::string name) {
  name.resize(std::clamp<std::size_t>(name.size(), 1, kLongestName));
  const bool is_text = from_latin1_where_stray(name) == name;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const auto c = static_cast<unsigned char>(name[i]);
    const bool is_allowed = c > 0x7f ? is_text
                            : i == 0 ? std::isalnum(c) != 0
                                     : c >= ' ' && c != 0x7f && c != '/' && (c != ' ' || i + 1 < name.size());
    if (!is_allowed) name[i] = '_';
  }
  return name;
}

void check_netcdf_name(const std::string& name, std::string_view what) {
  if (name == nearest_netcdf_name(name) && !name.starts_with(kNotCoordinate)) return;
  fail(
      "netCDF does not allow '{}' as the name of {}. A name starts with a letter, a digit or '_', has at most {} bytes "
      "of UTF-8, and has no '/', control character or space at its end; '{}' is netCDF's own prefix",
      name, what, kLongestName, kNotCoordinate);
}

bool is_reserved_by_netcdf(const std::string& name) {
  static const Strings names{"CLASS",
                             "NAME",
                             "DIMENSION_LIST",
                             "REFERENCE_LIST",
                             "_Codecs",
                             "_NCProperties",
                             "_ARRAY_DIMENSIONS",
                             "_nc3_strict",
                             "_Format",
                             "_IsNetcdf4",
                             "_SuperblockVersion",
                             "_Netcdf4Dimid",
                             "_Netcdf4Coordinates"};
  return std::ranges::count(names, name) > 0 || name.starts_with("_nczarr_") || name.starts_with("_Quantize");
}

DType widened_for_netcdf(DType type) {
  return type == DType::kBool ? DType::kInt8 : type == DType::kFloat16 ? DType::kFloat32 : type;
}

Attributes netcdf_attributes(const Attributes& given) {
  Attributes attributes;
  for (Attribute attribute : given) {
    const std::string name = std::exchange(attribute.name, nearest_netcdf_name(attribute.name));
    const bool is_taken = name != attribute.name && (find_attribute(given, attribute.name) != nullptr ||
                                                     find_attribute(attributes, attribute.name) != nullptr);
    attribute.type = widened_for_netcdf(attribute.type);
    if (!is_taken && !is_reserved_by_netcdf(attribute.name)) attributes.push_back(std::move(attribute));
  }
  return attributes;
}

std::optional<Element> declared_fill(DType type, const Attributes& attributes) {
  const Attribute* fill = find_attribute(attributes, "_FillValue");
  return fill != nullptr && fill->numbers.size() == 1 ? to_element(fill->numbers[0], type) : std::nullopt;
}

class SchemaBuilder {
 public:
  explicit SchemaBuilder(const OutputLayout& layout) : layout_(layout), auxiliaries_(placed_auxiliaries(layout)) {}

  NetcdfSchema build() && {
    schema_.attributes = netcdf_attributes(layout_.attributes);
    for (std::size_t i = 0; i < layout_.datasets.size(); ++i) add_dataset(i);
    for (const Auxiliary* auxiliary : auxiliaries_) {
      check_netcdf_name(auxiliary->name, "an auxiliary coordinate");
      std::vector<int> dims;
      for (std::size_t i = 0; i < auxiliary->dims.size(); ++i)
        dims.push_back(dim_for(auxiliary->dims[i], auxiliary->shape[i], auxiliary->shape[i] == 0, dims));
      add_values(auxiliary->name, std::move(dims), auxiliary->values);
    }
    for (int dim = 0; dim < std::ssize(schema_.dims); ++dim) settle_name_of(dim);
    return std::move(schema_);
  }

 private:
  [[nodiscard]] bool is_in_use(const std::string& name) const {
    const auto has_it = [&](const OutputDataset& dataset) {
      return split(dataset.name, "/")[0] == name || std::ranges::count(dataset.dims, name) > 0;
    };
    const auto is_or_has_it = [&](const Auxiliary* auxiliary) {
      return auxiliary->name == name || std::ranges::count(auxiliary->dims, name) > 0;
    };
    return std::ranges::any_of(layout_.datasets, has_it) || std::ranges::any_of(auxiliaries_, is_or_has_it) ||
           std::ranges::count(schema_.dims, name, &NetcdfDim::name) > 0;
  }

  // Unnamed axes get the dims that libnetcdf makes up for them in a plain HDF5 file. `earlier` are the variable's
  // others.
  int dim_for(const std::string& name, Index length, bool is_unlimited, const std::vector<int>& earlier) {
    for (int i = 0; i < std::ssize(schema_.dims); ++i) {
      const NetcdfDim& dim = schema_.dims[i];
      if (name.empty() && dim.is_unnamed && dim.length == length && std::ranges::count(earlier, i) == 0) return i;
      if (dim.name != name) continue;
      if (dim.length != length) fail("the dim '{}' would be both {} and {} long", name, dim.length, length);
      return i;
    }
    NetcdfDim dim{name, length, is_unlimited, name.empty()};
    for (int number = 0; dim.is_unnamed && (number == 0 || is_in_use(dim.name)); ++number)
      dim.name = fmt::format("phony_dim_{}", number);
    check_netcdf_name(dim.name, "a dim");
    schema_.dims.push_back(std::move(dim));
    return static_cast<int>(schema_.dims.size()) - 1;
  }

  void add(NetcdfVariable variable) {
    Attributes& attributes = variable.attributes = netcdf_attributes(variable.attributes);
    if (variable.type == DType::kBool) {
      std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == "dtype"; });
      attributes.push_back({"dtype", {"bool"}});
    }
    if (variable.type) variable.type = widened_for_netcdf(*variable.type);
    // It must be one value of the variable's type.
    if (const auto fill = std::ranges::find(attributes, "_FillValue", &Attribute::name); fill != attributes.end()) {
      if (variable.type && declared_fill(*variable.type, attributes)) {
        fill->type = *variable.type;
      } else {
        attributes.erase(fill);
      }
    }
    schema_.variables.push_back(std::move(variable));
  }

  void add_dataset(std::size_t number) {
    const OutputDataset& dataset = layout_.datasets[number];
    check_netcdf_variable(dataset);
    std::vector<int> dims;
    for (std::size_t i = 0; i < dataset.dims.size(); ++i)
      dims.push_back(dim_for(dataset.dims[i], dataset.info.shape[i], is_unlimited(dataset, i), dims));
    add({dataset.name, std::move(dims), dataset.attributes, dataset.info.type, number, {}});
  }

  void add_values(const std::string& name, std::vector<int> dims, Coordinates values) {
    std::optional<DType> type;
    if (values.source) {
      type = values.source->info().type;
      if (is_complex(*type)) {
        fail("netCDF has no {}, which the coordinates '{}' are; leave them behind with 'axes' in their input, {}",
             name_of(*type), name, kOrHdf5);
      }
      values.source = converted(values.source, widened_for_netcdf(*type));
    }
    Attributes attributes = std::move(values.attributes);
    add({"/" + name, std::move(dims), std::move(attributes), type, std::nullopt, std::move(values)});
  }

  // A dim is an HDF5 dataset of its name: its coordinate variable, or else a placeholder.
  void settle_name_of(int dim) {
    const std::string& name = schema_.dims[dim].name;
    for (NetcdfVariable& variable : schema_.variables) {
      if (variable.path.starts_with("/" + name + "/"))
        fail("netCDF cannot have both a dim and a group called '{}'; give '{}' another 'dataset'", name, variable.path);
      if (variable.path != "/" + name) continue;
      if (variable.dims != std::vector{dim}) variable.path.insert(1, kNotCoordinate);
      return;
    }
    if (const auto found = layout_.coordinates.find(name); found != layout_.coordinates.end())
      add_values(name, {dim}, found->second);
  }

  const OutputLayout& layout_;
  std::vector<const Auxiliary*> auxiliaries_;
  NetcdfSchema schema_;
};

}  // namespace

NetcdfSchema netcdf_schema(const OutputLayout& layout) { return SchemaBuilder(layout).build(); }

void check_netcdf_variable(const OutputDataset& dataset) {
  const DType type = dataset.info.type;
  if (!dataset.info.record.empty())
    fail("it holds records, which only HDF5 can; give each member an output, with an input's 'field', {}", kOrHdf5);
  if (type == DType::kFloat16) fail("netCDF has no float16; give it 'dtype: float32', {}", kOrHdf5);
  if (is_complex(type))
    fail("netCDF has no {}; give its 'real' and its 'imag' an output each, or it {}", name_of(type), kOrHdf5.substr(3));
  if (dataset.compression.codec == Compression::Codec::kLz4)
    fail("netCDF's tools cannot read lz4; give it 'compression: gzip', {}", kOrHdf5);
  for (const std::string& part : split(dataset.name, "/")) check_netcdf_name(part, "a variable or a group");
}

void check_netcdf_attribute(const Attribute& attribute) {
  check_netcdf_name(attribute.name, "an attribute");
  if (is_reserved_by_netcdf(attribute.name)) fail("netCDF keeps the attribute '{}' for itself", attribute.name);
  if (attribute.name == "_FillValue" && attribute.numbers.size() > 1)
    fail("netCDF's '_FillValue' is one number; 'missing_value' may have several");
}

bool is_unlimited(const OutputDataset& dataset, std::size_t axis) {
  return dataset.info.shape[axis] == 0 || std::ranges::count(dataset.unlimited, dataset.dims[axis]) > 0;
}

std::optional<Element> netcdf_fill(DType type, const Attributes& attributes) {
  const std::optional<Element> own = declared_fill(type, attributes);
  return own || size_of(type) == 1 ? own : h5::default_fill(type);
}

}  // namespace ferry::detail
