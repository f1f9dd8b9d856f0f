#include "io/hdf5/numbered_datasets.hpp"

#include "io/hdf5/lookup.hpp"
#include "io/hdf5/open_dataset.hpp"
#include "io/mosaic.hpp"
#include "io/packing.hpp"

namespace ferry::detail {
namespace {

// In the order of their numbers, which start at 0 or 1 and have no gap.
Strings numbered_names(const fs::path& file, const std::string& name) {
  const std::size_t cut = name.rfind('/') + 1;
  const std::string group = name.substr(0, cut);
  const h5::Lock lock;
  const auto members = h5::numbered_members(h5::open_file(file), group, name.substr(cut, name.size() - cut - 1));
  Strings names;
  Index expected = members.contains(0) ? 0 : 1;
  for (const auto& [number, member] : members) {
    if (number > expected)
      fail("'{}' has '{}{}', but number {} of '{}' is missing", file.string(), group, member, expected, name);
    if (number < expected) fail("'{}' has both '{}' and '{}{}'", file.string(), names.back(), group, member);
    names.push_back(group + member);
    ++expected;
  }
  return names;
}

// Dectris's data files say which frames are theirs.
double promised_frames(const Attributes& attributes) {
  const Attribute* low = find_attribute(attributes, "image_nr_low");
  const Attribute* high = find_attribute(attributes, "image_nr_high");
  if (low == nullptr || high == nullptr || low->numbers.empty() || high->numbers.empty()) return 1;
  return to_double(high->numbers[0]) - to_double(low->numbers[0]) + 1;
}

// What the datasets must have in common, in words.
std::string frame_description(const OpenedDataset& dataset) {
  const DatasetInfo& info = dataset.source->info();
  const Shape frame(info.shape.begin() + 1, info.shape.end());
  std::string text = fmt::format("{} frames of the shape ({})", name_of(info.type), fmt::join(frame, ", "));
  if (const std::string units = text_of(dataset.attributes, "units"); !units.empty()) text += " in " + units;
  if (const std::string packing = packing_of(dataset).describe(); !packing.empty()) text += " with " + packing;
  return text;
}

}  // namespace

OpenedDataset open_numbered(const fs::path& file, const std::string& name, const std::string& field) {
  const Strings names = numbered_names(file, name);
  if (names.empty()) return open_dataset(file, name, field);
  OpenedDataset whole;
  std::vector<Piece> pieces;
  Index frames = 0;
  for (const std::string& own : names) {
    const OpenedDataset part = open_dataset(file, own, field);
    const Shape& shape = part.source->info().shape;
    if (shape.empty()) fail("'{}' in '{}' has no axis to be joined along", own, file.string());
    if (static_cast<double>(shape[0]) < promised_frames(part.attributes)) {
      fail("'{}' in '{}' has {}, so a frame is missing; wait until '{}' is complete", own, file.string(),
           counted(shape[0], "frame"), part.home.string());
    }
    if (pieces.empty()) whole = part;
    if (frame_description(part) != frame_description(whole) ||
        part.source->info().record != whole.source->info().record) {
      fail("the datasets of '{}' cannot be joined: '{}' has {}, but '{}' has {}", file.string(), own,
           frame_description(part), names[0], frame_description(whole));
    }
    whole.files.insert(whole.files.end(), part.files.begin(), part.files.end());
    whole.warnings.insert(whole.warnings.end(), part.warnings.begin(), part.warnings.end());
    whole.corrections.insert(part.corrections.begin(), part.corrections.end());

    Piece& piece = pieces.emplace_back(Piece{part.source, {}});
    for (const Index size : shape) piece.place.push_back(Picks::all(size));
    piece.place[0].start = std::exchange(frames, frames + shape[0]);
  }
  Shape shape = whole.source->info().shape;
  shape[0] = frames;
  // These are the first dataset's alone.
  whole.scales[0].coordinates.clear();
  std::erase_if(whole.attributes, [](const Attribute& attribute) { return attribute.name.starts_with("image_nr_"); });
  whole.source = mosaic(shape, whole.source->info().type, std::move(pieces));
  return whole;
}

}  // namespace ferry::detail
