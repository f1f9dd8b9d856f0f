#include "formats/zarr/multiscales.hpp"

#include <cmath>
#include "core/error.hpp"
#include "formats/json_attributes.hpp"

namespace ferry::detail::zarr {
namespace {

constexpr std::size_t kMostAxes = 32;

// A member that may be absent. It is not copied, as `value` would.
const nlohmann::json& member_of(const nlohmann::json& object, const char* key) {
  static const nlohmann::json absent;
  return object.contains(key) ? object[key] : absent;
}

std::string text_member(const nlohmann::json& object, const char* key) {
  const nlohmann::json& value = member_of(object, key);
  return value.is_string() ? value.get<std::string>() : "";
}

// They apply in their order. Those that are kept in another file are left out.
void transform_axes(const nlohmann::json& owner, std::vector<Scale>& axes) {
  for (const nlohmann::json& transform : member_of(owner, "coordinateTransformations")) {
    const std::string type = text_member(transform, "type");
    if (type == "identity") continue;
    if ((type != "scale" && type != "translation") || !transform.contains(type)) {
      for (Scale& axis : axes) axis.calibration.step = NAN;
      continue;
    }
    const auto numbers = transform[type].get<std::vector<double>>();
    if (numbers.size() != axes.size())
      fail("its 'multiscales' has a {} of {} for {} axes", type, counted(std::ssize(numbers), "number"), axes.size());
    for (std::size_t i = 0; i < axes.size(); ++i) {
      Calibration& own = axes[i].calibration;
      own.first = type == "scale" ? own.first * numbers[i] : own.first + numbers[i];
      if (type == "scale") own.step *= numbers[i];
    }
  }
}

Multiscale multiscale_in(const nlohmann::json& image) {
  Multiscale found;
  std::vector<Scale> axes;
  // They have names from version 0.3 on, and types and units from 0.4.
  static const nlohmann::json kFive{"t", "c", "z", "y", "x"};
  for (const nlohmann::json& axis : image.contains("axes") ? image["axes"] : kFive) {
    const std::string name = (axis.is_string() ? axis : axis.at("name")).get<std::string>();
    const std::string type = text_member(axis, "type");
    if (type == "channel" || (type.empty() && name == "c")) found.channel_axis = axes.size();
    axes.push_back({.name = name, .calibration = {0, 1, text_member(axis, "unit")}, .is_implied = true});
    if (axes.size() > kMostAxes) fail("its 'multiscales' has more than {} axes", kMostAxes);
  }
  constexpr std::size_t kMostLevels = 100;
  if (image.at("datasets").empty() || image["datasets"].size() > kMostLevels)
    fail("its 'multiscales' has {}", counted(std::ssize(image["datasets"]), "level"));
  double finest = INFINITY;
  for (const nlohmann::json& dataset : image["datasets"]) {
    Strings parts = split(dataset.at("path").get<std::string>(), "/");
    std::erase(parts, ".");
    if (parts.empty() || std::ranges::count(parts, "..") > 0) fail("its 'multiscales' has a level outside its group");
    Multiscale::Level level{join(parts, "/"), axes};
    transform_axes(dataset, level.axes);
    transform_axes(image, level.axes);
    double voxel = 1;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      Calibration& own = level.axes[i].calibration;
      voxel *= std::abs(own.step);
      const bool is_unknown = own.units.empty() && own.step == 1 && own.first == 0;
      own = is_unknown || i == found.channel_axis ? Calibration{} : spaced_by(own.step, own.units, own.first);
    }
    // The finest should be listed first.
    found.levels.insert(voxel < finest ? found.levels.begin() : found.levels.end(), std::move(level));
    finest = std::isnan(voxel) ? 0 : std::min(finest, voxel);
  }
  return found;
}

bool is_plain_file(const fs::path& path) {
  std::error_code missing;
  return fs::is_regular_file(path, missing);
}

// Empty unless the folder is a group, or in version 3 an array.
fs::path attributes_file(const fs::path& folder) {
  if (is_plain_file(folder / "zarr.json")) return folder / "zarr.json";
  if (is_plain_file(folder / ".zarray")) return {};
  return is_plain_file(folder / ".zattrs")   ? folder / ".zattrs"
         : is_plain_file(folder / ".zgroup") ? folder / ".zgroup"
                                             : "";
}

std::string attributes_text(const fs::path& folder) {
  const fs::path file = attributes_file(folder);
  return file.empty() || fs::file_size(file) > std::size_t{256} << 20U ? "" : read_file(file);
}

Multiscale multiscale_at(const fs::path& folder) try {
  return parse_multiscale(attributes_text(folder));
} catch (const Error& error) {
  fail("cannot read '{}': {}", folder.string(), error.message());
}

bool is_array_at(const fs::path& folder) {
  if (!is_plain_file(folder / "zarr.json")) return is_plain_file(folder / ".zarray");
  return text_member(parse_python_json(attributes_text(folder)), "node_type") != "group";
}

// A plate has its images three groups down. An image's own labels are not looked for.
void find_images(const fs::path& store, const fs::path& group, int depth, Strings& images) {
  const fs::path folder = store / group;
  if (attributes_file(folder).empty() || is_array_at(folder)) return;
  if (!multiscale_at(folder).levels.empty()) return images.push_back(group);
  if (depth == 0) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    find_images(store, group / entry.path().filename(), depth - 1, images);
}

}  // namespace

Multiscale parse_multiscale(std::string_view json) try {
  if (json.find("\"multiscales\"") == std::string_view::npos) return {};
  const nlohmann::json all = parse_python_json(json);
  const nlohmann::json& attributes = all.contains("node_type") ? member_of(all, "attributes") : all;
  const nlohmann::json& ome = attributes.contains("ome") ? attributes["ome"] : attributes;
  const nlohmann::json& images = member_of(ome, "multiscales");
  // Other conventions use the same word, and version 0.6 has coordinate systems in place of axes.
  if (!images.is_array() || images.empty() || !images[0].contains("datasets") ||
      images[0].contains("coordinateSystems"))
    return {};
  Multiscale found = multiscale_in(images[0]);
  for (const nlohmann::json& channel : member_of(member_of(ome, "omero"), "channels"))
    found.channels.push_back(text_member(channel, "label"));
  return found;
} catch (const nlohmann::json::exception& error) {
  fail("its 'multiscales' is not as OME-Zarr has it ({})", error.what());
}

std::string finest_level(const fs::path& store, const std::string& name) {
  fs::path group = fs::path(name).relative_path();
  if (std::error_code missing; !fs::exists(store / group, missing)) {
    // Only a name that an input can have may be a default, and not a mistake.
    if (!is_identifier(group.string())) return name;
    group.clear();
  }
  Strings images;
  find_images(store, group, 3, images);
  if (images.empty()) return name;
  if (images.size() == 1) return "/" + (fs::path(images[0]) / multiscale_at(store / images[0]).levels[0].path).string();
  constexpr std::size_t kMostListed = 20;
  const std::size_t count = images.size();
  std::ranges::sort(images);
  images.resize(std::min(count, kMostListed));
  fail("'{}' has {} OME-Zarr images, and '{}' does not pick one. Give 'dataset' one of: {}{}", store.string(), count,
       name.substr(1), join(images), count > kMostListed ? ", ..." : "");
}

void describe_level(const fs::path& store, const std::string& name, OpenedDataset& array) {
  const fs::path path = fs::path(name).relative_path();
  const Shape& shape = array.source->info().shape;
  for (fs::path group = path; !group.empty();) {
    group = group.parent_path();
    Multiscale image;
    try {
      image = parse_multiscale(attributes_text(store / group));
    } catch (const Error& error) {
      array.warnings.push_back(
          fmt::format("'{}' is read as plain Zarr: {}", (store / group).string(), error.message()));
    }
    const auto level = std::ranges::find_if(image.levels, [&](const auto& own) { return group / own.path == path; });
    if (level == image.levels.end() || level->axes.size() != shape.size()) continue;
    if (image.channel_axis < shape.size())
      level->axes[image.channel_axis].calibration = labelled_by(image.channels, shape[image.channel_axis]);
    array.scales.resize(shape.size());
    for (std::size_t i = 0; i < shape.size(); ++i) {
      Scale& own = array.scales[i];
      if (own.name.empty()) own = level->axes[i];
      if (own.coordinates.empty()) own.calibration = level->axes[i].calibration;
    }
    if (!group.empty()) array.describing_files.push_back(attributes_file(store / group));
    return;
  }
}

}  // namespace ferry::detail::zarr
