// The coordinates of an input that has several files.
#include "core/promotion.hpp"
#include "input/coordinates.hpp"
#include "input/part.hpp"
#include "io/mosaic.hpp"
#include "metadata/dated_labels.hpp"
#include "metadata/packing.hpp"

namespace ferry::detail {
namespace {

// Along an axis that is not the joined one: gives each file the order of the first that has coordinates.
std::optional<Coordinates> line_up_files(FileSet& files, std::size_t axis, Inputs& all) {
  const ArraySpec& spec = *files.spec;
  const std::string& dim = files.dims[axis].value;
  std::optional<Coordinates> first;
  const Part* owner = nullptr;
  bool are_dropped = false;
  for (Part& part : files.parts) {
    const auto own = part.coordinates_along(axis);
    if (!own) continue;
    if (!first) {
      first = own;
      owner = &part;
      continue;
    }
    if (size_of(*own) != size_of(*first)) continue;  // Joining refuses their shapes.
    const Match found = match(*first, *own, dim, spec.aligns_by_position);
    all.corrections.insert(found.corrections.begin(), found.corrections.end());
    if (found.kind == Match::Kind::kReordered)
      part.dataset.source = selected(part.dataset.source, axis, part.reorderings[axis] = found.order);
    // The months of two climatologies meet, but their stack is of neither's years.
    if (!spec.aligns_by_position && !are_dated_alike(*first, *own)) forget_dates(first->attributes);
    if (found.kind != Match::Kind::kDifferent || spec.aligns_by_position) continue;
    if (!spec.stack || !is_time_axis(*first, dim)) {
      refuse(part.file.place,
             "the files cannot be joined: the coordinates of '{}' and '{}' differ along '{}', with {}. Put them on one "
             "grid, or add 'align: position' to give all the first one's",
             owner->file.value, part.file.value, dim, found.difference);
    }
    are_dropped = true;
    all.corrections.insert(Correction::kStackedTimes);
  }
  return are_dropped ? std::nullopt : first;
}

// Along the joined axis. Only files that are lined up by position can have some that do not go together.
std::optional<Coordinates> end_to_end(const std::vector<Part>& parts, std::size_t axis) {
  std::vector<Coordinates> each;
  for (const Part& part : parts) {
    const auto own = part.coordinates_along(axis);
    if (!own || (!each.empty() && !own->source != !each[0].source)) return std::nullopt;
    each.push_back(each.empty() ? *own : in_time_units_of(each[0].attributes, *own).value_or(*own));
    if (!unit_difference(each[0], each.back()).empty()) return std::nullopt;
  }
  if (!each[0].source) {
    for (const Coordinates& own : std::span(each).subspan(1))
      each[0].labels.insert(each[0].labels.end(), own.labels.begin(), own.labels.end());
    return each[0];
  }
  const auto coding = [](const Coordinates& own) {
    return packing_of({.source = own.source, .attributes = own.attributes}).coding;
  };
  if (std::ranges::any_of(each, [&](const Coordinates& own) { return coding(own) != coding(each[0]); })) {
    for (Coordinates& own : each) own = unpacked(own);
  }
  DType type = DType::kBool;
  for (const Coordinates& own : each) type = promote(type, own.source->info().type);
  std::vector<Piece> pieces;
  Index size = 0;
  for (const Coordinates& own : each) {
    pieces.push_back({converted(own.source, type), {{size, 1, size_of(own)}}});
    size += size_of(own);
  }
  Coordinates whole{mosaic({size}, type, std::move(pieces)), each[0].attributes};
  std::erase_if(whole.attributes, [&](const Attribute& a) { return a.name == "_FillValue" && a.type != type; });
  if (!std::ranges::all_of(each, [&](const Coordinates& own) { return are_dated_alike(own, whole); }))
    forget_dates(whole.attributes);
  return whole;
}

}  // namespace

std::optional<Coordinates> join_coordinates(FileSet& files, std::size_t axis, Inputs& all) {
  return blame(files.spec->name.place, [&] {
    return axis == files.concat_axis ? end_to_end(files.parts, axis) : line_up_files(files, axis, all);
  });
}

}  // namespace ferry::detail
