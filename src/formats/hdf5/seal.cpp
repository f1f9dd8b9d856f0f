#include "formats/hdf5/seal.hpp"

#include <set>
#include "core/grid.hpp"
#include "formats/hdf5/attributes.hpp"
#include "formats/hdf5/new_file.hpp"
#include "formats/hdf5/open_dataset.hpp"
#include "formats/hdf5/scales.hpp"
#include "formats/hdf5/spaces.hpp"
#include "formats/hdf5/types.hpp"
#include "formats/json_attributes.hpp"

namespace ferry::detail::h5 {
namespace {

constexpr const char* kSealAttribute = "ferry_seal";
constexpr std::size_t kSealWithin = std::size_t{16} << 10U;
constexpr std::size_t kNetcdfSealWithin = std::size_t{1} << 20U;  // The user's attributes come first there.

std::string seal_key(const std::string& dataset) { return digest(dataset).substr(0, 16); }

std::string seal_text(const std::vector<OutputDataset>& datasets, const std::vector<Checksum>& checksums,
                      std::size_t file_bytes) {
  std::string text = fmt::format("{}{:016x}", kSealMark, file_bytes);
  for (std::size_t i = 0; i < datasets.size(); ++i)
    text += fmt::format(" {}={:016x}", seal_key(datasets[i].name), checksums.at(i));
  return text;
}

std::string digest_of_attributes(hid_t object) {
  Strings others;
  Attributes attributes = read_attributes(object, others);
  std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name.starts_with("ferry_"); });
  std::erase_if(others, [](const std::string& name) { return name == "DIMENSION_LIST" || name == "REFERENCE_LIST"; });
  std::ranges::sort(others);
  return digest(json_text(json_of(attributes)) + join(others));
}

std::string values_of_scale(hid_t dataset, hid_t type, const Shape& shape) {
  if (const auto labels = read_labels(dataset)) return json_text(*labels);
  const H5T_class_t kind = H5Tget_class(type);
  if (volume(shape) == 0 || H5Dget_storage_size(dataset) == 0) return {};
  if (kind == H5T_STRING) {
    return json_text(read_strings(type, static_cast<std::size_t>(volume(shape)),
                                  [&](void* to) { return H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, to); }));
  }
  if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM) return {};
  const Grid slabs = Grid::of_slabs(shape, Index{1} << 18U);
  const Handle space(H5Dget_space(dataset));
  Checksum sum = 0;
  std::size_t position = 0;
  for (Index i = 0; i < slabs.count(); ++i) {
    const Box slab = slabs.clipped_cell(i);
    const Bytes values(slab.count() * H5Tget_size(type));
    select_box(space, slab);
    check(H5Dread(dataset, type, make_space(slab.size), space, H5P_DEFAULT, values.data()));
    sum += checksum_of(values.span(), position);
    position += values.size();
  }
  return std::to_string(sum);
}

// The seal covers the values of the job's datasets, and those of a scale or an auxiliary are a part of its form.
std::string form_of(hid_t object, bool is_scale) {
  if (H5Iget_type(object) != H5I_DATASET) return H5Iget_type(object) == H5I_GROUP ? "group" : "type";
  const Handle type(H5Dget_type(object));
  const Shape shape = shape_of(Handle(H5Dget_space(object)));
  const H5T_class_t kind = H5Tget_class(type);
  return digest(fmt::format("{} {} {} ({}) {}", static_cast<int>(kind), H5Tget_size(type),
                            kind == H5T_INTEGER && H5Tget_sign(type) == H5T_SGN_2, fmt::join(shape, ","),
                            is_scale ? values_of_scale(object, type, shape) : ""));
}

OutputParts parts_of(hid_t file, const std::function<bool(const std::string&)>& is_scale) {
  using Links = std::map<std::string, bool>;  // Whether each is a hard one.
  Links links{{"/", true}};
  const auto add = [](hid_t, const char* name, const H5L_info_t* link, void* all) -> herr_t {
    static_cast<Links*>(all)->emplace(std::string("/") + name, link->type == H5L_TYPE_HARD);
    return 0;
  };
  check(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, add, &links), "list the file's contents");
  OutputParts parts;
  for (const auto& [path, is_hard] : links) {
    parts[path] = {"link", "none"};
    if (!is_hard) continue;
    const Handle object(H5Oopen(file, path.c_str(), H5P_DEFAULT));
    parts[path] = {form_of(object, is_scale(path)), digest_of_attributes(object)};
  }
  return parts;
}

// libhdf5 does not open a file that is cut short. One that it cannot read for another cause may be another tool's, with
// a copy of the seal.
std::optional<OutputCondition> condition_if_unreadable(const fs::path& path, const Error& error) {
  const std::string start = first_bytes_of(path, kNetcdfSealWithin);
  const std::size_t at = start.find(kSealMark);
  if (!start.starts_with("\x89HDF") || at == std::string::npos) return std::nullopt;
  if (error.message().find("is cut short") != std::string::npos &&
      fs::file_size(path) < seal_number(start.substr(at + kSealMark.size(), 16)))
    return OutputCondition{.lost = "it is cut short"};
  return OutputCondition{.edited = error.message()};
}

}  // namespace

Attribute blank_seal(const std::vector<OutputDataset>& datasets) {
  return {kSealAttribute, {seal_text(datasets, std::vector<Checksum>(datasets.size()), 0)}};
}

Attribute record_of_parts(hid_t file, const std::vector<OutputDataset>& datasets) {
  std::set<std::string> names;
  for (const OutputDataset& dataset : datasets) names.insert(dataset.name);
  return attribute_of(parts_of(file, [&](const std::string& path) { return !names.contains(path); }));
}

// A string of variable length lies in the global heap as it is, under no checksum.
void write_seal(const File& file, const std::vector<OutputDataset>& datasets, const std::vector<Checksum>& checksums) {
  const std::size_t at = first_bytes_of(file.path(), kSealWithin).find(kSealMark);
  if (at == std::string::npos) fail("'{}' has been changed while this run wrote it", file.path().string());
  const std::string text = seal_text(datasets, checksums, file.size());
  file.write(text.data(), text.size(), at);
}

// Characters lie under a checksum of libhdf5's. The text keeps its length, and so its place.
void write_netcdf_seal(const File& file, const std::vector<OutputDataset>& datasets,
                       const std::vector<Checksum>& checksums) {
  const Lock lock;
  const std::string text = seal_text(datasets, checksums, file.size());
  NewFile reopened(file.path(), access_properties(), NewFile::Mode::kReopen);
  {
    const Handle seal(H5Aopen(reopened, kSealAttribute, H5P_DEFAULT), "write the seal");
    const Handle type(H5Aget_type(seal));
    if (H5Tget_size(type) != text.size()) fail("'{}' has been changed while this run wrote it", file.path().string());
    check(H5Awrite(seal, type, text.data()), "write the seal");
  }
  reopened.close();
}

std::optional<OutputCondition> sealed_condition(const fs::path& path, const ReadingContext& context) try {
  std::optional<OutputParts> then;
  std::map<std::string, Checksum> sealed;
  OutputCondition condition;
  {
    const Lock lock;
    const Handle file = open_file(path);
    Strings unreadable;
    const Attributes attributes = read_attributes(file, unreadable);
    if (then = parts_in(attributes); !then) return std::nullopt;
    for (const std::string& word : split(text_of(attributes, kSealAttribute), " ")) {
      if (const Strings pair = split(word, "="); pair.size() == 2) sealed[pair[0]] = seal_number(pair[1]);
    }
    const OutputParts now = parts_of(
        file, [&](const std::string& name) { return then->contains(name) && !sealed.contains(seal_key(name)); });
    condition = compare_parts(*then, now);
    std::erase_if(*then, [&](const auto& part) { return !now.contains(part.first); });
  }
  for (const auto& entry : *then) {
    const auto sum = sealed.find(seal_key(entry.first));
    if (sum != sealed.end() && condition.edited.empty() &&
        checksum_of(*open_dataset(path, entry.first, {}).source, context) != sum->second)
      condition.edited = fmt::format("'{}' has been edited", entry.first);
  }
  return condition;
} catch (const Error& error) {
  if (error.status() == Status::kStopped) throw;
  return condition_if_unreadable(path, error);
}

}  // namespace ferry::detail::h5
