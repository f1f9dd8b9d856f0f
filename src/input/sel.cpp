// Picking a part of an input by its coordinates.
#include <cmath>
#include "core/calendar.hpp"
#include "input/coordinates.hpp"
#include "input/input.hpp"
#include "metadata/dated_labels.hpp"
#include "metadata/longitudes.hpp"

namespace ferry::detail {
namespace {

/// What one entry of `sel` picks.
struct Selection {
  Picks picks;
  bool is_one = false;                // Whether it drops the dim.
  std::string extent;                 // Of the coordinates, in words.
  std::optional<Coordinates> turned;  // Of longitudes that must be moved by a turn to run one way.
};

// It takes a bit for each index.
template <class Predicate>
Picks indices_where(Index size, Predicate has) {
  std::vector<std::uint64_t> words(static_cast<std::size_t>(ceil_div(size, Mask::kWordBits)));
  Picks range;
  Index last = -1;
  for (Index i = 0; i < size; ++i) {
    if (!has(i)) continue;
    words[i / Mask::kWordBits] |= std::uint64_t{1} << static_cast<unsigned>(i % Mask::kWordBits);
    if (range.count++ == 0) range.start = i;
    last = i;
  }
  return range.start + range.count == last + 1 ? range : Picks::of(std::make_shared<Mask>(std::move(words)));
}

Selection select_labels(const Strings& labels, const std::vector<Name>& wanted) {
  Shape ends;
  for (const Name& label : wanted) {
    ends.push_back(std::ranges::find(labels, label.value) - labels.begin());
    if (ends.back() == std::ssize(labels))
      refuse(label.place, "there is no label '{}'{}", label.value, suggest(label.value, labels));
  }
  const auto has = [&](Index i) {
    return wanted.size() == 1 ? labels[i] == wanted[0].value
                              : i >= std::ranges::min(ends) && i <= std::ranges::max(ends);
  };
  return {indices_where(std::ssize(labels), has), wanted.size() == 1};
}

Selection select_dates(const Coordinates& times, const std::vector<Name>& wanted) {
  const NumberReader values = values_of(times);
  const TimeUnits units(times.attributes);
  const auto instant_of = instants_of(times);
  std::vector<Instant> ends;
  bool is_instant = false;
  for (const Name& date : wanted) {
    const auto [start, end] = blame(date.place, [&] { return units.period_of(date.value); });
    is_instant = start == end;
    ends.insert(ends.end(), {start, is_instant ? start : end - 1});
  }
  const auto text_of = [&](const Number& value) {
    const auto instant = instant_of(value);
    return instant ? units.text_of(*instant) : to_string(value);
  };
  const auto has = [&, range = std::ranges::minmax(ends)](Index i) {
    const auto instant = instant_of(values[i]);
    return instant && *instant >= range.min && *instant <= range.max;
  };
  return {indices_where(values.size(), has), is_instant && wanted.size() == 1,
          values.size() == 0 ? "" : text_of(values[0]) + " to " + text_of(values[values.size() - 1])};
}

// A coordinate that only rounding keeps from being an end counts as that end.
long double slack_of(const ValueSummary& values, DType type) {
  if (!is_inexact(type)) return 0;
  const bool are_single = values.fits_float32 && !values.has_nan;
  const long double relative = type == DType::kFloat16 ? 0x1p-10L : are_single ? 0x1p-23L : 0x1p-43L;
  return std::min(relative * values.largest_size, values.least_step / 100);
}

// Attributes that are numbers, such as a valid range, are about the grid's own values.
Coordinates moved_east_of(long double west, Coordinates grid) {
  const DType type = grid.source->info().type;
  grid.source = with_each_number(grid.source, is_inexact(type) ? type : DType::kInt64, [west](const Number& value) {
    return Number{static_cast<double>(east_of(west, exactly(value)))};
  });
  std::erase_if(grid.attributes, [](const Attribute& attribute) { return attribute.texts.empty(); });
  return grid;
}

Selection select_numbers(const Job& job, const Coordinates& coordinates, const std::string& dim,
                         const std::vector<Name>& wanted, Corrections& corrections) {
  std::vector<long double> ends;
  for (const Name& text : wanted) {
    const auto number = parse_number(job.params.contains(text.value) ? job.params.at(text.value) : text.value);
    if (!number || std::isnan(to_double(*number)))
      refuse(text.place, "'{}' is no number, and these coordinates are numbers", text.value);
    ends.push_back(exactly(*number));
  }
  NumberReader values = values_of(coordinates);
  if (values.size() == 0) return {};
  const long double slack = slack_of(summary_of(values), coordinates.source->info().type);
  const auto has = [&, range = std::ranges::minmax(ends)](Index i) {
    const long double value = exactly(values[i]);
    return value >= range.min - slack && value <= range.max + slack;
  };
  const long double first = exactly(values[0]);
  const long double last = exactly(values[values.size() - 1]);
  Selection selection{indices_where(values.size(), has), wanted.size() == 1, fmt::format("{:g} to {:g}", first, last)};
  const bool is_whole_grid = selection.picks.count == values.size() && ends.front() <= ends.back();
  if (is_whole_grid || std::isinf(ends.front()) || std::isinf(ends.back()) || !is_longitude(coordinates, dim))
    return selection;
  if (!is_within_a_turn(first, last)) return selection;

  Meridians box = meridians_between(values, ends.front(), ends.back(), slack);
  const Shape& indices = box.indices;
  const bool is_same = std::ssize(indices) == selection.picks.count && std::ranges::is_sorted(indices) &&
                       std::ranges::all_of(indices, has);
  if (box.west || !is_same) corrections.insert(Correction::kLongitudes);
  if (!is_same) {
    const bool is_range =
        std::ranges::adjacent_find(indices, [](Index a, Index b) { return b != a + 1; }) == indices.end();
    selection.picks = {indices.empty() ? 0 : indices[0], 1, std::ssize(indices)};
    if (!is_range) selection.picks.list = std::move(box.indices);
  }
  if (box.west) selection.turned = moved_east_of(*box.west, picked(coordinates, selection.picks));
  return selection;
}

Selection select(const Job& job, const Coordinates& coordinates, const std::string& dim,
                 const std::vector<Name>& wanted, Corrections& corrections) {
  if (!coordinates.source) return select_labels(coordinates.labels, wanted);
  // A number picks a group by its label.
  const auto is_date = [](const Name& text) {
    return text.value.find('-', 1) != std::string::npos && !parse_number(text.value);
  };
  const Coordinates times = std::ranges::any_of(wanted, is_date) ? as_times(coordinates) : coordinates;
  if (is_time(times)) return select_dates(times, wanted);
  return select_numbers(job, unpacked(coordinates), dim, wanted, corrections);
}

}  // namespace

void apply_sel(const Job& job, const ArraySpec& spec, Input& input, Inputs& all) {
  for (const auto& [dim, wanted] : spec.sel) {
    Strings names;
    for (const Name& name : input.dims) names.push_back(name.value);
    const Index axis = std::ranges::find(names, dim.value) - names.begin();
    if (axis == std::ssize(names))
      refuse(dim.place, "'{}' has no dim '{}' to select along; it has [{}]", spec.shown_name(), dim.value, join(names));
    const std::optional<Coordinates>& coordinates = input.coordinates[axis];
    if (!coordinates)
      refuse(dim.place, "'{}' has no coordinates along '{}'; 'slice' picks by index", spec.shown_name(), dim.value);

    Selection selection = blame(dim.place, [&, &given = *coordinates, &dim = dim, &wanted = wanted] {
      return select(job, given, dim.value, wanted, all.corrections);
    });
    Picks& picks = selection.picks;
    if (picks.count == 0) {
      refuse(
          wanted[0].place, "'{}' has nothing {} along '{}', which {}", spec.shown_name(),
          wanted.size() == 1 ? "at " + wanted[0].value : fmt::format("from {} to {}", wanted[0].value, wanted[1].value),
          dim.value, selection.extent.empty() ? "is empty" : "runs from " + selection.extent);
    }
    if (selection.is_one && picks.count > 1)
      refuse(wanted[0].place, "'{}' has {} along '{}' {} times; give two ends to keep them all", spec.shown_name(),
             wanted[0].value, dim.value, picks.count);

    picks.dropped = selection.is_one;
    input.pick(axis, picks);
    if (selection.turned) input.coordinates[axis] = selection.turned;
    if (!selection.is_one) continue;
    input.dims.erase(input.dims.begin() + axis);
    input.coordinates.erase(input.coordinates.begin() + axis);
  }
}

}  // namespace ferry::detail
