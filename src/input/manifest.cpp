#include "input/manifest.hpp"

#include <cstring>
#include "formats/format.hpp"
#include "formats/hdf5/open_for_writing.hpp"
#include "input/coordinates.hpp"
#include "input/input.hpp"
#include "io/absent.hpp"
#include "metadata/unpack.hpp"
#include "system/cancel_token.hpp"

namespace ferry::detail {
namespace {

// In bytes. Coordinates that are not kept are read from their file by the ranks that need them.
constexpr std::size_t kAlwaysKept = 4096;
constexpr std::size_t kLongestKept = std::size_t{1} << 20U;
constexpr std::size_t kMostKept = std::size_t{2} << 20U;

std::string key_of(const DatasetInfo& info, std::string_view bytes) {
  return fmt::format("{}{} {}", digest(bytes), name_of(info.type), fmt::join(info.shape, ","));
}

// Many tools, ferry among them, leave the attribute out and keep the usual name.
bool is_bounds_of(const Coordinates& times, const std::string& dim, const std::string& path) {
  const fs::path name = fs::path(path).filename();
  const auto is_named_by = [&](const char* key) { return fs::path(text_of(times.attributes, key)).filename() == name; };
  return is_time(times) && !name.empty() &&
         (is_named_by("bounds") || is_named_by("climatology") || name == dim + "_bnds" || name == dim + "_bounds");
}

}  // namespace

std::vector<Name> Manifest::files_of(const ArraySpec& spec) {
  if (!spec.concat && !spec.stack) return spec.files;
  std::vector<Name> files;
  for (const Name& pattern : spec.files) {
    if (!patterns_.contains(pattern.value)) {
      Strings matches;
      for (const Name& match : expand_patterns({pattern})) matches.push_back(match.value);
      patterns_[pattern.value] = std::move(matches);
    }
    for (const std::string& match : patterns_.at(pattern.value)) files.push_back({match, pattern.place});
  }
  return files;
}

const FoundDataset& Manifest::dataset(const DatasetName& name) {
  if (const auto known = datasets_.find(name); known != datasets_.end()) return known->second;
  constexpr std::size_t kQuick = 16;  // So few take no time, and the stop then comes with a checkpoint.
  if (datasets_.size() >= kQuick) cancel_.throw_if_requested();
  const Format& format = format_of(name.file);
  const auto note = [&](const fs::path& path) {
    if (files_.contains(path)) return;
    const std::string warning = check_writer(path);  // It opens the file, which makes NFS ask its server.
    files_[path] = {file_stamp(path), warning};
  };
  // First, so that frames which come meanwhile count as a change.
  if (std::error_code missing; fs::is_regular_file(name.file, missing)) note(name.file);
  FoundDataset found{format.open(name.file, name.dataset, name.field), {}};
  for (const fs::path& path : found.dataset.files) note(path);
  for (const fs::path& path : found.dataset.describing_files) note(path);
  for (std::size_t axis = 0; axis < found.dataset.scales.size(); ++axis) {
    auto& own = found.coordinates.emplace_back(find_coordinates(format, found, axis));
    if (!own) continue;
    if (is_bounds_of(*own, found.dataset.scales[axis].name, name.dataset)) found.bounded_axis = axis;
  }
  return datasets_.emplace(name, std::move(found)).first->second;
}

std::optional<Coordinates> Manifest::find_coordinates(const Format& format, FoundDataset& found, std::size_t axis) {
  OpenedDataset& dataset = found.dataset;
  const std::string& path = dataset.scales[axis].coordinates;
  if (path.empty()) return std::nullopt;
  const Shape shape{dataset.source->info().shape[axis]};
  OpenedDataset scale;
  try {
    scale = format.open(dataset.home, path, {});
    if (const auto absence = absence_in(*scale.source)) fail("{}", absence->cause);
  } catch (const Error& error) {
    auto labels = format.labels(dataset.home, path);
    if (!labels) found.unreadable[axis] = error.message();
    if (!labels || std::ssize(*labels) != shape[0]) return std::nullopt;
    return Coordinates{nullptr, {}, std::move(*labels)};
  }
  if (scale.source->info().shape != shape) return std::nullopt;
  const bool gets_nans = !scale.padding.empty();
  if (gets_nans) {
    const DType raw = scale.source->info().type;
    scale.source = unpacked(scale.source, {.raw = raw,
                                           .result = is_inexact(raw) ? raw : DType::kFloat64,
                                           .missing = {exactly(to_number(scale.pad, raw))}});
    dataset.warnings.push_back(scale.padding + ", which is taken as NaN");
    if (!is_inexact(raw)) {
      std::erase_if(scale.attributes, [](const Attribute& a) { return a.name == "_FillValue"; });
      dataset.corrections.insert(Correction::kUnpackingByDefault);
    }
  }
  const DType type = scale.source->info().type;
  Coordinates in_file{scale.source, scale.attributes, {}};
  if (!gets_nans && static_cast<std::size_t>(shape[0]) * size_of(type) > kLongestKept) return in_file;
  const Bytes data = read_all(*scale.source);
  const std::string_view bytes(reinterpret_cast<const char*>(data.data()), data.size());
  const bool is_kept = gets_nans || bytes.size() <= kAlwaysKept || kept_bytes_ < kMostKept ||
                       values_.contains(key_of({shape, type}, bytes));
  return is_kept ? Coordinates{keep_values({shape, type}, bytes), scale.attributes, {}} : in_file;
}

SourcePtr Manifest::kept_if_short(const SourcePtr& source) {
  const DatasetInfo info{source->info().shape, source->info().type};
  if (volume(info.shape) >
      static_cast<Index>((kept_bytes_ < kMostKept ? kLongestKept : kAlwaysKept) / size_of(info.type)))
    return source;
  const Bytes data = read_all(*source);
  return keep_values(info, {reinterpret_cast<const char*>(data.data()), data.size()});
}

SourcePtr Manifest::keep_values(const DatasetInfo& info, std::string_view bytes) {
  SourcePtr& source = values_[key_of(info, bytes)];
  if (source) return source;
  kept_bytes_ += bytes.size();
  Bytes data(bytes.size());
  std::memcpy(data.data(), bytes.data(), bytes.size());
  return source = in_memory(info, std::move(data));
}

const FoundRows& Manifest::rows(const std::string& input, const std::string& dim,
                                const std::function<FoundRows()>& find) {
  const auto known = rows_.find({input, dim});
  return known != rows_.end() ? known->second : rows_.emplace(std::pair(input, dim), find()).first->second;
}

const FoundOrder& Manifest::order(const std::string& input, const std::function<FoundOrder()>& find) {
  const auto known = orders_.find(input);
  return known != orders_.end() ? known->second : orders_.emplace(input, find()).first->second;
}

fs::path Manifest::output_path(const std::string& name) {
  if (!outputs_.contains(name)) outputs_[name] = true_path(name);
  return outputs_.at(name);
}

}  // namespace ferry::detail
