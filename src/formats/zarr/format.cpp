#include "formats/zarr/format.hpp"

#include <set>
#include "core/error.hpp"
#include "formats/json_attributes.hpp"
#include "formats/zarr/chunk_keys.hpp"
#include "formats/zarr/multiscales.hpp"
#include "formats/zarr/reader.hpp"
#include "formats/zarr/seal.hpp"
#include "formats/zarr/writer.hpp"

namespace ferry::detail {
namespace {

bool has_file(const fs::path& folder, const char* name) {
  std::error_code missing;
  return fs::is_regular_file(folder / name, missing);
}

// Empty if the folder is neither an array nor a group.
fs::path metadata_file(const fs::path& folder) {
  for (const char* name : {"zarr.json", ".zarray", ".zgroup"}) {
    if (has_file(folder, name)) return folder / name;
  }
  return {};
}

std::string read_json_text(const fs::path& path) {
  if (fs::file_size(path) > std::size_t{256} << 20U) fail("'{}' has more than 256 MiB of metadata", path.string());
  return read_file(path);
}

bool is_zarr_array(const fs::path& folder) {
  if (!has_file(folder, "zarr.json")) return has_file(folder, ".zarray");
  const nlohmann::json metadata = parse_python_json(read_json_text(folder / "zarr.json"));
  return !metadata.contains("node_type") || metadata["node_type"] != "group";
}

// `above` has the groups on the way there, to which a link may lead back.
void list_arrays(const fs::path& folder, const std::string& path, std::set<fs::path> above, Strings& paths) {
  if (is_zarr_array(folder)) return paths.push_back(path.empty() ? "/array" : path);
  if (!above.insert(true_path(folder)).second) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (std::ranges::count(path, '/') < 32 && !metadata_file(entry).empty())
      list_arrays(entry, path + "/" + entry.path().filename().string(), above, paths);
  }
}

// A store that is one array has it under any name.
fs::path folder_of_array(const fs::path& store, const std::string& name) {
  const fs::path folder = store / fs::path(name).relative_path();
  return metadata_file(folder).empty() && is_zarr_array(store) ? store : folder;
}

zarr::Metadata read_metadata(const fs::path& folder) {
  const fs::path file = metadata_file(folder);
  if (file.filename() == ".zgroup") fail("it is a group, not an array");
  return zarr::parse_metadata(read_json_text(file), file.filename() == ".zarray" && has_file(folder, ".zattrs")
                                                        ? read_json_text(folder / ".zattrs")
                                                        : "{}");
}

// One whose metadata cannot be read counts, so that its user is told.
bool is_along(const fs::path& folder, const std::string& dim) try {
  const Strings dims = read_metadata(folder).dims;
  return dims == Strings{dim} || dims == Strings{""};
} catch (const Error&) {
  return true;
}

// It has the dim's name, and is in the array's group or else, as CF and xarray's DataTree have it, in the nearest
// above.
std::string coordinates_path(const fs::path& store, const std::string& name, const std::string& dim, Index length) {
  if (dim.empty() || folder_of_array(store, name) == store) return "";
  const fs::path beside = fs::path(name).replace_filename(dim);
  if (is_zarr_array(folder_of_array(store, beside))) return is_along(folder_of_array(store, beside), dim) ? beside : "";
  for (fs::path group = fs::path(name).relative_path().parent_path(); !group.empty();) {
    group = group.parent_path();
    const fs::path above = "/" / group / dim;
    if (!is_zarr_array(folder_of_array(store, above))) continue;
    try {
      const zarr::Metadata found = read_metadata(folder_of_array(store, above));
      return found.dims == Strings{dim} && found.shape[0] == length ? above : "";
    } catch (const Error&) {
      return above;  // Its user is then told that it cannot be read.
    }
  }
  return "";
}

class ZarrFormat final : public Format {
 public:
  [[nodiscard]] std::string_view name() const override { return "Zarr"; }
  [[nodiscard]] bool is_folder() const override { return true; }
  [[nodiscard]] bool recognises(const fs::path& path, std::string_view start) const override {
    return start.empty() && !metadata_file(path).empty();
  }
  [[nodiscard]] bool is_named_by(std::string_view ending) const override { return ending == ".zarr"; }

  [[nodiscard]] OpenedDataset open(const fs::path& store, const std::string& asked,
                                   const std::string& field) const override {
    const std::string name = zarr::finest_level(store, asked);
    const fs::path folder = folder_of_array(store, name);
    if (metadata_file(folder).empty()) {
      Strings known = datasets(store);
      const std::string hint = suggest(name, known);
      known.resize(std::min<std::size_t>(known.size(), 20));
      fail("'{}' has no array '{}'{}", store.string(), name, hint.empty() ? "; it has " + join(known) : hint);
    }
    try {
      zarr::Metadata array = read_metadata(folder);
      if (array.text != zarr::Metadata::Text::kNone) fail("it holds text");
      if (!field.empty()) fail("it has no records, and so no field '{}'", field);
      OpenedDataset opened{.files = {folder},
                           .home = store,
                           .attributes = array.attributes,
                           .unreadable_attributes = array.unreadable_attributes};
      if (array.has_zero_for_a_mark) opened.corrections.insert(Correction::kUnpackingRules);
      if (zarr::adopt_chunk_keys(folder, array)) opened.corrections.insert(Correction::kZarrLayout);
      for (std::size_t axis = 0; axis < array.dims.size(); ++axis) {
        const std::string path = coordinates_path(store, name, array.dims[axis], array.shape[axis]);
        opened.scales.push_back({array.dims[axis], path});
        if (path.empty()) continue;
        opened.files.push_back(folder_of_array(store, path));
        if (opened.files.back().parent_path() != folder.parent_path())
          opened.corrections.insert(Correction::kZarrLayout);
      }
      if (folder != store)
        opened.files.push_back(has_file(store, ".zattrs") ? store / ".zattrs" : metadata_file(store));
      opened.source = with_recipe(zarr::array_source(folder, std::move(array)), store, name, metadata_file(folder));
      if (folder != store) zarr::describe_level(store, name, opened);
      return opened;
    } catch (const Error& error) {
      fail("cannot read '{}' in '{}': {}", name, store.string(), error.message());
    }
  }

  [[nodiscard]] std::optional<Strings> labels(const fs::path& store, const std::string& name) const override {
    const fs::path folder = folder_of_array(store, name);
    zarr::Metadata array;
    try {
      array = read_metadata(folder);
    } catch (const Error&) {
      return std::nullopt;
    }
    if (array.text == zarr::Metadata::Text::kNone || array.shape.size() != 1 || array.codecs.sharding)
      return std::nullopt;
    zarr::adopt_chunk_keys(folder, array);
    return zarr::read_strings(folder, array);
  }

  [[nodiscard]] std::optional<Auxiliary> text_variable(const fs::path& store, const std::string& name) const override {
    const fs::path folder = folder_of_array(store, name);
    if (folder == store || metadata_file(folder).empty()) return std::nullopt;
    const zarr::Metadata array = read_metadata(folder);
    if (array.text == zarr::Metadata::Text::kNone || array.shape.size() > 1 || array.codecs.sharding)
      return std::nullopt;
    Auxiliary variable{"", array.dims, array.shape, {nullptr, array.attributes, zarr::read_strings(folder, array)}};
    variable.dims.resize(array.shape.size());
    return variable;
  }

  [[nodiscard]] Strings datasets(const fs::path& store) const override {
    Strings paths;
    list_arrays(store, "", {}, paths);
    std::ranges::sort(paths);
    return paths;
  }

  [[nodiscard]] Attributes attributes(const fs::path& store) const override {
    Strings unreadable;
    if (is_zarr_array(store)) return {};
    if (!has_file(store, "zarr.json"))
      return has_file(store, ".zattrs")
                 ? attributes_in(parse_python_json(read_json_text(store / ".zattrs")), unreadable)
                 : Attributes{};
    return attributes_in(parse_python_json(read_json_text(store / "zarr.json")).value("attributes", nlohmann::json()),
                         unreadable);
  }

  [[nodiscard]] std::optional<Provenance> provenance(const fs::path& store) const override {
    return provenance_in(attributes(store));
  }

  [[nodiscard]] std::optional<OutputCondition> sealed_condition(const fs::path& store,
                                                                const ReadingContext& context) const override {
    const std::optional<OutputParts> parts = parts_in(attributes(store));
    return parts ? std::optional(zarr::condition_of_store(store, parts, context)) : std::nullopt;
  }

  [[nodiscard]] OutputCondition condition_of_storage(const fs::path& store,
                                                     const ReadingContext& context) const override {
    return zarr::condition_of_store(store, std::nullopt, context);
  }

  [[nodiscard]] Shape chunk_for(const fs::path& /*path*/, const OutputDataset& dataset,
                                const Shape& usual) const override {
    for (const std::string& part : split(dataset.name, "/")) {
      if (part == "zarr.json" || part.starts_with("__") || part.find_first_not_of('.') == std::string::npos)
        fail("Zarr does not allow the name '{}'", part);
    }
    return dataset.info.chunk.empty() ? usual : dataset.info.chunk;
  }

  [[nodiscard]] std::unique_ptr<OutputWriter> writer(const OutputPaths& paths,
                                                     std::vector<OutputDataset> datasets) const override {
    return zarr::store_writer(paths, std::move(datasets));
  }
};

}  // namespace

const Format& zarr_format() {
  static const ZarrFormat format;
  return format;
}

}  // namespace ferry::detail
