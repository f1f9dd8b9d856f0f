#include "run/scan.hpp"

#include "cluster/shares.hpp"
#include "input/coordinates.hpp"
#include "metadata/references.hpp"
#include "system/cancel_token.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kFewFiles = 16;

// Datasets of one file are next to each other, so that one rank opens it.
std::string list_datasets_of(const Job& job, Manifest& manifest) {
  std::set<DatasetName> names;
  for (const ArraySpec& spec : job.arrays) {
    if (spec.role != Role::kInput || spec.values) continue;
    for (const Name& file : manifest.files_of(spec)) names.insert({file.value, spec.dataset.value, spec.field});
  }
  std::string text;
  if (names.size() <= kFewFiles) return text;
  for (const auto& [file, dataset, field] : names)
    text += fmt::format("={1}{0}={2}{0}={3}{0}", '\0', file, dataset, field);
  return text;
}

// Joining will ask each file for its auxiliary coordinates and the bounds of its times, which are usually beside it.
void scan_dataset(const DatasetName& name, Manifest& manifest) {
  const FoundDataset& found = manifest.dataset(name);
  const auto scan_named = [&](const Attributes& attributes, const char* key) {
    const Attribute* attribute = find_attribute(attributes, key);
    for (const std::string& other : attribute == nullptr ? Strings{} : names_in(*attribute))
      manifest.variable(name.file, fs::path(name.dataset).replace_filename(other).lexically_normal());
  };
  scan_named(found.dataset.attributes, "coordinates");
  scan_named(found.dataset.attributes, "grid_mapping");
  for (const auto& coordinates : found.coordinates) {
    if (coordinates && is_time(*coordinates)) scan_named(coordinates->attributes, "bounds");
  }
}

void scan_share(const std::string& list, const World& world, Manifest& manifest) {
  const Strings words = split(list, std::string_view("\0", 1));
  const TileRange share = share_of(world.rank(), world.size(), std::ssize(words) / 3);
  for (Index i = share.first; i < share.last; ++i) {
    manifest.cancel().throw_if_requested();
    try {
      scan_dataset({words[3 * i].substr(1), words[(3 * i) + 1].substr(1), words[(3 * i) + 2].substr(1)}, manifest);
    } catch (const Error&) {
      return;
    }
  }
}

}  // namespace

Manifest scan_files(const Job& job, const World& world, const CancelToken& cancel) {
  Manifest manifest(cancel);
  if (world.size() == 1) return manifest;
  const std::string list = world.on_first([&] { return list_datasets_of(job, manifest); });
  if (list.empty()) return manifest;
  world.gather(
      [&] {
        scan_share(list, world, manifest);
        return world.is_first() ? std::string() : manifest.encode();
      },
      [&](const World::Texts& texts) {
        for (const std::string_view text : std::span(texts).subspan(1)) manifest.merge(text);
        return std::string();
      });
  return manifest;
}

}  // namespace ferry::detail
