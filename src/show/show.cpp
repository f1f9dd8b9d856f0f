#include "show/show.hpp"

#include "core/error.hpp"
#include "core/promotion.hpp"
#include "formats/format.hpp"
#include "formats/png/format.hpp"
#include "io/absent.hpp"
#include "io/selection.hpp"
#include "metadata/unpack.hpp"
#include "show/listing.hpp"
#include "show/picture.hpp"

namespace ferry::detail {
namespace {

constexpr Index kMostPrinted = 256;

/// What is being looked at.
struct Shown {
  SourcePtr source;
  Strings dims;  // An axis without a name has its number.
  Strings fixed;

  void fix(std::size_t axis, Index at) {
    source = selected(source, axis, {at, 1, 1, {}, true});
    fixed.push_back(fmt::format("{}={}", dims[axis], at));
    dims.erase(dims.begin() + static_cast<Index>(axis));
  }
};

void fix_as_asked(Shown& shown, const std::string& text) {
  const Strings words = split(text, "= ");
  const auto number = words.size() == 2 ? parse_number(words[1]) : std::nullopt;
  const auto index = number ? to_integer(*number) : std::nullopt;
  if (!index) fail("--at takes the form DIM=INDEX, not '{}'", text);
  const auto axis = static_cast<std::size_t>(std::ranges::find(shown.dims, words[0]) - shown.dims.begin());
  if (axis == shown.dims.size()) fail("--at names '{}', and the dims are [{}]", words[0], join(shown.dims));
  const Index size = shown.source->info().shape[axis];
  if (*index < -size || *index >= size) fail("--at {} is outside that dim, which has the size {}", text, size);
  shown.fix(axis, static_cast<Index>(*index < 0 ? *index + size : *index));
}

// Dims of length 1 go first, and then a last one that can only be colours.
void fix_all_but_a_plane(Shown& shown) {
  while (shown.dims.size() > 2) {
    const Shape shape = shown.source->info().shape;
    auto axis = static_cast<std::size_t>(std::ranges::find(shape, 1) - shape.begin());
    if (axis == shape.size()) axis = shape.back() <= 4 && shape[shape.size() - 3] > 4 ? shape.size() - 1 : 0;
    shown.fix(axis, shape[axis] / 2);
  }
}

void check_is_present(const Shown& shown, const OpenedDataset& dataset) {
  const auto absence = absence_in(*shown.source);
  if (!absence) return;
  const auto range = present_range(*dataset.source);
  if (!range) fail("{}", absence->cause);
  const std::string& dim = dataset.scales[range->axis].name;
  fail("{}. To see what is there, use --at {}=INDEX, from {} to {}", absence->cause,
       dim.empty() ? std::to_string(range->axis) : dim, range->start, range->end - 1);
}

// It stands in a picture's seal, where an output has its run.
constexpr const char* kDrawnByShow = "show";

void check_may_replace(const ShowRequest& request) {
  if (std::error_code missing;
      request.overwrite || !fs::exists(request.picture, missing) || fs::is_empty(request.picture))
    return;
  ThreadPool alone(1);
  const std::optional<ImageSeal> seal = ImageSeal::of(request.picture);
  if (!seal || seal->run != kDrawnByShow || !seal->condition_of(request.picture, {alone, {}}).edited.empty())
    fail("'{}' exists, and is not a picture as 'ferry show' drew it; pass --overwrite to replace it", request.picture);
}

std::string draw(Shown shown, const OpenedDataset& dataset, const ShowRequest& request, Scanner& scanner) {
  if (format_named_by(request.picture).name() != "PNG")
    fail("--output takes a name that ends in .png, not '{}'", request.picture);
  if (std::error_code missing; fs::equivalent(request.picture, request.file, missing))
    fail("--output names the file that is shown");
  if (shown.dims.empty() || volume(shown.source->info().shape) == 0)
    fail("there is nothing to draw in the shape ({})", fmt::join(shown.source->info().shape, ", "));
  check_may_replace(request);
  fix_all_but_a_plane(shown);
  check_is_present(shown, dataset);
  const Packing packing = packing_of(dataset);
  const DType stored = packing.is_scaled() ? packing.result : packing.raw;
  const Picture picture = (shown.dims.size() == 1 ? draw_line : draw_plane)(magnitudes(shown.source), stored, scanner);
  const fs::path path = true_path(request.picture);
  const TemporaryFolder draft(partial_path(path));
  std::string bytes = encode_png({.info = {{picture.rows, picture.columns}, DType::kUint8}}, {},
                                 std::as_bytes(std::span(picture.pixels)));
  seal_image(bytes, kDrawnByShow, 0);
  write_file(draft.path() / "picture", bytes);
  check_may_replace(request);
  rename_durably(draft.path() / "picture", path);
  return fmt::format("wrote {}{}: {}\n", request.picture, shown.fixed.empty() ? "" : " at " + join(shown.fixed),
                     picture.legend);
}

}  // namespace

std::string show(const ShowRequest& request) {
  const Format& format = format_of(request.file);
  std::string name = request.dataset;
  if (name.empty() && request.picture.empty() && request.at.empty()) return list_datasets(format, request.file);
  if (name.empty()) {
    const Strings names = format.datasets(request.file);
    if (names.size() != 1) fail("name a dataset after the file; 'ferry show {}' lists them", request.file);
    name = names[0];
  }
  const std::string path = "/" + join(split(name, "/"), "/");
  const std::optional<Outline> outline = outline_in(format, request.file, path);
  if (outline && !outline->has_numbers) {
    if (request.picture.empty() && request.at.empty()) return print_outline(name, *outline);
    fail("--at and --output need numbers, and '{}' is {}", name, kind_and_shape(*outline));
  }
  const std::string meanings = outline && !outline->meanings.empty() ? describe_meanings(*outline) + "\n" : "";
  OpenedDataset dataset = format.open(request.file, path, {});
  if (!dataset.own_packing.empty()) dataset = format.open(request.file, path, kUnpackedField);
  if (!dataset.source->info().record.empty()) fail("'{}' holds records, which only a job can read, with 'field'", name);
  const Packing packing = packing_of(dataset);
  Shown shown{packing.refusal.empty() ? unpacked(dataset.source, packing) : dataset.source};
  Shown stored{converted(dataset.source, packing.raw)};
  for (const Scale& scale : dataset.scales)
    shown.dims.push_back(scale.name.empty() ? std::to_string(shown.dims.size()) : scale.name);
  stored.dims = shown.dims;
  for (const std::string& text : request.at) {
    fix_as_asked(shown, text);
    fix_as_asked(stored, text);
  }

  Scanner scanner(request.threads, request.memory);
  if (!request.picture.empty()) return draw(shown, dataset, request, scanner);
  check_is_present(shown, dataset);
  const DatasetInfo& info = shown.source->info();
  const std::string caveat =
      packing.refusal.empty() ? "" : fmt::format("as stored, since ferry cannot unpack with {}\n", packing.refusal);
  if (volume(info.shape) <= kMostPrinted) {
    if (is_integer(packing.raw) && packing.has_marks() && !packing.is_scaled() &&
        has_large_integers(stored.source, packing))
      return fmt::format("as stored, with {}\n{}", packing.describe(), print_values(*stored.source));
    return caveat + print_values(*shown.source) + meanings;
  }
  return fmt::format(
      "{}: {}\n{}{}{}", name, describe_dataset(dataset), meanings + caveat,
      shown.fixed.empty() ? "" : fmt::format("at {}: ({})\n", join(shown.fixed), fmt::join(info.shape, ", ")),
      describe_values(*magnitudes(shown.source), scanner));
}

}  // namespace ferry::detail
