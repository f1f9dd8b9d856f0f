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
  Shape indices;
  bool is_one = false;                // Whether it drops the dim.
  std::string extent;                 // Of the coordinates, in words.
  std::optional<Coordinates> turned;  // Of longitudes that must be moved by a turn to run one way.
};

template <class Predicate>
Shape indices_where(Index size, Predicate has) {
  Shape indices;
  for (Index i = 0; i < size; ++i) {
    if (has(i)) indices.push_back(i);
  }
  return indices;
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

Selection select_dates(const Coordinates& times, const std::vector<Number>& values, const std::vector<Name>& wanted) {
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
    return instant_of(value) ? units.text_of(*instant_of(value)) : to_string(value);
  };
  const auto has = [&, range = std::ranges::minmax(ends)](Index i) {
    const auto instant = instant_of(values[i]);
    return instant && *instant >= range.min && *instant <= range.max;
  };
  return {indices_where(std::ssize(values), has), is_instant && wanted.size() == 1,
          values.empty() ? "" : text_of(values.front()) + " to " + text_of(values.back())};
}

// A coordinate that only rounding keeps from being an end counts as that end.
long double slack_of(const std::vector<long double>& values, DType type) {
  long double slack = 0;
  for (const long double value : values) slack = std::isfinite(value) ? std::max(slack, std::abs(value)) : slack;
  const bool are_single =
      std::ranges::all_of(values, [](long double value) { return value == static_cast<float>(value); });
  slack *= !is_inexact(type) ? 0 : type == DType::kFloat16 ? 0x1p-10L : are_single ? 0x1p-23L : 0x1p-43L;
  for (std::size_t i = 1; i < values.size(); ++i) {
    if (const long double gap = std::abs(values[i] - values[i - 1]); gap > 0) slack = std::min(slack, gap / 100);
  }
  return slack;
}

// Attributes that are numbers, such as a valid range, are about the grid's own values.
Coordinates with_longitudes(Coordinates grid, const std::vector<long double>& values) {
  const DType type = grid.source->info().type;
  std::vector<Number> numbers;
  for (const long double value : values)
    numbers.push_back(is_inexact(type) ? Number{static_cast<double>(value)} : Number{static_cast<Integer>(value)});
  grid.source = in_memory({{std::ssize(values)}, is_inexact(type) ? type : DType::kInt64}, numbers);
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
  const std::vector<long double> values = values_of(coordinates);
  const long double slack = slack_of(values, coordinates.source->info().type);
  const auto has = [&, range = std::ranges::minmax(ends)](Index i) {
    return values[i] >= range.min - slack && values[i] <= range.max + slack;
  };
  Selection selection{indices_where(std::ssize(values), has), wanted.size() == 1,
                      values.empty() ? "" : fmt::format("{:g} to {:g}", values.front(), values.back())};
  const bool is_whole_grid = selection.indices.size() == values.size() && ends.front() <= ends.back();
  if (is_whole_grid || std::isinf(ends.front()) || std::isinf(ends.back()) || !is_longitude(coordinates, dim))
    return selection;
  if (!is_within_a_turn(values.front(), values.back())) return selection;

  const Meridians box = meridians_between(values, ends.front(), ends.back(), slack);
  if (!std::ranges::equal(box.indices, box.values, {}, [&](Index i) { return values[i]; }))
    selection.turned = with_longitudes(coordinates, box.values);
  if (selection.turned || selection.indices != box.indices) corrections.insert(Correction::kLongitudes);
  selection.indices = box.indices;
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
  if (is_time(times)) return select_dates(times, numbers_of(*unpacked(times).source), wanted);
  return select_numbers(job, unpacked(coordinates), dim, wanted, corrections);
}

}  // namespace

void apply_sel(const Job& job, const ArraySpec& spec, Input& input, Inputs& all) {
  for (const auto& [dim, wanted] : spec.sel) {
    Strings names;
    for (const Name& name : input.dims) names.push_back(name.value);
    const Index axis = std::ranges::find(names, dim.value) - names.begin();
    if (axis == std::ssize(names))
      refuse(dim.place, "'{}' has no dim '{}' to select along; it has [{}]", spec.name.value, dim.value, join(names));
    if (!input.coordinates[axis])
      refuse(dim.place, "'{}' has no coordinates along '{}'; 'slice' picks by index", spec.name.value, dim.value);

    const Selection selection = blame(dim.place, [&, &dim = dim, &wanted = wanted] {
      return select(job, *input.coordinates[axis], dim.value, wanted, all.corrections);
    });
    const Shape& indices = selection.indices;
    if (indices.empty()) {
      refuse(
          wanted[0].place, "'{}' has nothing {} along '{}', which {}", spec.name.value,
          wanted.size() == 1 ? "at " + wanted[0].value : fmt::format("from {} to {}", wanted[0].value, wanted[1].value),
          dim.value, selection.extent.empty() ? "is empty" : "runs from " + selection.extent);
    }
    if (selection.is_one && indices.size() > 1)
      refuse(wanted[0].place, "'{}' has {} along '{}' {} times; give two ends to keep them all", spec.name.value,
             wanted[0].value, dim.value, indices.size());

    Picks picks{indices[0], 1, std::ssize(indices), {}, selection.is_one};
    if (std::ranges::adjacent_find(indices, [](Index a, Index b) { return b != a + 1; }) != indices.end())
      picks.list = indices;
    input.pick(axis, picks);
    if (selection.turned) input.coordinates[axis] = selection.turned;
    if (!selection.is_one) continue;
    input.dims.erase(input.dims.begin() + axis);
    input.coordinates.erase(input.coordinates.begin() + axis);
  }
}

}  // namespace ferry::detail
