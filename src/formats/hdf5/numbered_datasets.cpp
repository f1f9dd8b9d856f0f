#include "formats/hdf5/numbered_datasets.hpp"

#include "core/checked.hpp"
#include "formats/hdf5/lookup.hpp"
#include "formats/hdf5/open_dataset.hpp"
#include "io/absent.hpp"
#include "metadata/packing.hpp"

namespace ferry::detail {
namespace {

/// One of the datasets, or a run of numbers that have none.
struct NumberedPart {
  std::string name;
  std::optional<OpenedDataset> dataset;
  std::string problem;  // Why it has no dataset.
  Index count = 1;      // Of numbers.
};

// In the order of their numbers, which start at 0 or 1.
std::vector<NumberedPart> numbered_parts(const fs::path& file, const std::string& name, const std::string& field) {
  const std::size_t cut = name.rfind('/') + 1;
  const std::string group = name.substr(0, cut);
  const h5::Lock lock;
  const h5::Handle master = h5::open_file(file);
  const auto members = h5::numbered_members(master, group, name.substr(cut, name.size() - cut - 1));
  std::vector<NumberedPart> parts;
  Index expected = members.contains(0) ? 0 : 1;
  for (const auto& [number, member] : members) {
    const std::string own = group + member;
    if (number < expected) fail("'{}' has both '{}' and '{}'", file.string(), parts.back().name, own);
    if (number > expected) {
      parts.push_back({.problem = fmt::format("'{}' has '{}', but number {} of '{}' is missing", file.string(), own,
                                              expected, name),
                       .count = number - expected});
    }
    expected = number + 1;
    h5::Handle found;  // It keeps a linked file open.
    try {
      found = h5::find_dataset(master, own);
    } catch (const Error& error) {
      parts.push_back({.problem = error.message()});
    }
    if (found >= 0) parts.push_back({.dataset = open_dataset(file, own, field)});
    parts.back().name = own;
  }
  return parts;
}

// No detector comes near it, and sums of such counts cannot overflow.
constexpr Index kMostFrames = Index{1} << 40U;

std::optional<Index> as_frames(const std::vector<Number>& numbers) {
  const auto count = numbers.empty() ? std::nullopt : to_integer(numbers[0]);
  return count && *count >= 0 && *count <= kMostFrames ? std::optional(static_cast<Index>(*count)) : std::nullopt;
}

// Dectris's data files say which frames are theirs, counting from 1.
std::optional<Index> image_number(const OpenedDataset& dataset, std::string_view end) {
  const Attribute* number = find_attribute(dataset.attributes, fmt::format("image_nr_{}", end));
  return number == nullptr ? std::nullopt : as_frames(number->numbers);
}

Index promised_frames(const OpenedDataset& dataset) {
  const auto low = image_number(dataset, "low");
  const auto high = image_number(dataset, "high");
  return low && high ? *high - *low + 1 : 1;
}

// Its master file says how many the whole scan was to have.
std::optional<Index> planned_frames(const fs::path& master) try {
  Index frames = 1;
  for (const std::string name : {"nimages", "ntrigger"}) {
    const SourcePtr source = open_dataset(master, "/entry/instrument/detector/detectorSpecific/" + name).source;
    const auto count = volume(source->info().shape) == 1 ? as_frames(numbers_of(*source)) : std::nullopt;
    if (!count) return std::nullopt;
    frames = volume({frames, *count});
  }
  return as_frames({Integer{frames}});
} catch (const Error&) {
  return std::nullopt;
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

void check_alike(const fs::path& file, const NumberedPart& first, const NumberedPart& part) {
  const OpenedDataset& own = checked(part.dataset);
  const OpenedDataset& model = checked(first.dataset);
  const DatasetInfo& info = own.source->info();
  if (info.shape.empty()) fail("'{}' in '{}' has no axis to be joined along", part.name, file.string());
  if (frame_description(own) != frame_description(model) || info.record != model.source->info().record) {
    fail("the datasets of '{}' cannot be joined: '{}' has {}, but '{}' has {}", file.string(), part.name,
         frame_description(own), first.name, frame_description(model));
  }
}

/// Lays the parts end to end, with absent frames for what they lack.
class FrameSequence {
 public:
  FrameSequence(fs::path file, const OpenedDataset& first)
      : file_(std::move(file)),
        info_(first.source->info()),
        frames_in_each_(std::max(info_.shape[0], promised_frames(first))) {}

  void add(const NumberedPart& part) {
    if (!part.dataset) return skip(part.problem, part.count);
    const OpenedDataset& dataset = *part.dataset;
    if (const auto low = image_number(dataset, "low");
        gap_ && low && *low > frames_ + 1 && (frames_ == 0 || counts_on_))
      close_gap(*low - 1 - frames_, false);
    if (gap_) return skip({}, 1);  // Nothing says where its frames belong.
    counts_on_ = image_number(dataset, "low") == frames_ + 1;
    const Index frames = dataset.source->info().shape[0];
    pieces_.push_back({dataset.source, next_place(frames)});
    if (frames >= promised_frames(dataset)) return;
    skip(fmt::format("'{}' in '{}' has {}, so a frame is missing; wait until '{}' is complete", part.name,
                     file_.string(), counted(frames, "frame"), dataset.home.string()),
         0);
    if (image_number(dataset, "low") && image_number(dataset, "high"))
      close_gap(promised_frames(dataset) - frames, false);
  }

  SourcePtr finish() {
    if (const auto planned = gap_ ? planned_frames(file_) : std::nullopt; planned && *planned > frames_)
      close_gap(*planned - frames_, false);
    if (gap_) close_gap(std::clamp<Index>(volume({skipped_, frames_in_each_}), 1, kMostFrames), true);
    Shape shape = info_.shape;
    shape[0] = frames_;
    return mosaic(shape, info_.type, std::move(pieces_));
  }

 private:
  void skip(const std::string& problem, Index count) {
    if (!gap_) gap_ = problem;
    skipped_ += count;
  }

  void close_gap(Index frames, bool is_guessed) {
    pieces_.push_back(
        absent_piece(info_, next_place(frames), {checked(std::exchange(gap_, std::nullopt)), is_guessed}));
    skipped_ = 0;
  }

  std::vector<Picks> next_place(Index frames) {
    std::vector<Picks> place;
    for (const Index size : info_.shape) place.push_back(Picks::all(size));
    place[0] = {std::exchange(frames_, frames_ + frames), 1, frames};
    return place;
  }

  fs::path file_;
  DatasetInfo info_;
  Index frames_in_each_;
  std::vector<Piece> pieces_;
  Index frames_ = 0;
  bool counts_on_ = false;          // Whether the last dataset's image numbers were those of the whole.
  std::optional<std::string> gap_;  // Why the next frame is absent.
  Index skipped_ = 0;               // How many numbers that gap has.
};

}  // namespace

OpenedDataset open_numbered(const fs::path& file, const std::string& name, const std::string& field) {
  const std::vector<NumberedPart> parts = numbered_parts(file, name, field);
  if (parts.empty()) return open_dataset(file, name, field);
  const auto first = std::ranges::find_if(parts, [](const NumberedPart& part) { return part.dataset.has_value(); });
  if (first == parts.end()) fail("{}", parts[0].problem);
  OpenedDataset whole = checked(first->dataset);
  for (const NumberedPart& part : parts) {
    if (!part.dataset) continue;
    check_alike(file, *first, part);
    whole.files.insert(whole.files.end(), part.dataset->files.begin(), part.dataset->files.end());
    whole.warnings.insert(whole.warnings.end(), part.dataset->warnings.begin(), part.dataset->warnings.end());
    whole.corrections.insert(part.dataset->corrections.begin(), part.dataset->corrections.end());
  }
  FrameSequence frames(file, whole);
  for (const NumberedPart& part : parts) frames.add(part);
  whole.source = frames.finish();
  // These are the first dataset's alone.
  whole.scales[0].coordinates.clear();
  std::erase_if(whole.attributes, [](const Attribute& attribute) { return attribute.name.starts_with("image_nr_"); });
  return whole;
}

}  // namespace ferry::detail
