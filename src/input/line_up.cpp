// Inputs that share a dim.
#include "core/checked.hpp"
#include "input/coordinates.hpp"
#include "input/input.hpp"
#include "input/separate_grids.hpp"
#include "metadata/dated_labels.hpp"

namespace ferry::detail {
namespace {

struct Axis {
  const ArraySpec* spec;
  Input* input;
  std::size_t number;

  [[nodiscard]] const Coordinates& coordinates() const { return checked(input->coordinates[number]); }
  [[nodiscard]] const std::string& name() const { return spec->name.value; }
};

// Gives it the order of `earlier`, if it has the same coordinates. Otherwise it says how they differ.
std::string follow(const Axis& axis, const Axis& earlier, const std::string& dim, Inputs& all) {
  const Match found = blame(axis.spec->name.place, [&] {
    return match(earlier.coordinates(), axis.coordinates(), dim,
                 axis.spec->aligns_by_position || earlier.spec->aligns_by_position);
  });
  if (found.kind == Match::Kind::kReordered) {
    // Whoever slices one of them backwards may want their ends to meet, and reordering would undo the slice.
    if (axis.input->reversed.contains(dim) != earlier.input->reversed.contains(dim))
      return "just one of them sliced backwards";
    axis.input->pick(axis.number, found.order);
  }
  all.corrections.insert(found.corrections.begin(), found.corrections.end());
  return found.difference;
}

// Bounds without units are in those of their dim, and the dim gets the first input's.
void convert_bounds(const Axis& axis, const Coordinates& first, const std::string& dim, Inputs& all) {
  const auto origin = all.origins.find(axis.name());
  if (origin == all.origins.end() || origin->second.bounded_dim != dim) return;
  const auto bounds = blame(axis.spec->name.place, [&] {
    return in_time_units_of(first.attributes, {axis.input->source, time_units_in(axis.coordinates().attributes)});
  });
  if (!bounds || bounds->source == axis.input->source) return;
  axis.input->source = bounds->source;
  all.corrections.insert(Correction::kJoinedTimeBounds);
}

// For each input that lines up by coordinate, the first one whose coordinates it has.
std::map<std::string, std::size_t> grids_of(const std::string& dim, const std::vector<Axis>& axes, Inputs& all) {
  std::map<std::string, std::size_t> grids;
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    if (axis->spec->aligns_by_position) continue;
    const auto first = std::find_if(axes.begin(), axis, [&](const Axis& earlier) {
      return !earlier.spec->aligns_by_position && follow(*axis, earlier, dim, all).empty();
    });
    grids[axis->name()] = static_cast<std::size_t>(first - axes.begin());
  }
  return grids;
}

// An output may come from any input, so a dim gets coordinates only if all that have them agree.
void settle(const Job& job, const std::string& dim, const std::vector<Axis>& axes, Inputs& all) {
  const auto is_as_long = [&](const Axis& axis) {
    return size_of(axis.coordinates()) == size_of(axes[0].coordinates());
  };
  if (!std::ranges::all_of(axes, is_as_long)) return;  // Binding refuses that.
  std::vector<Axis> kinds;
  const Axis* leader = nullptr;  // The first that lines up by coordinate.
  for (const Axis& axis : axes) {
    const auto is_like = [&](const Axis& earlier) { return follow(axis, earlier, dim, all).empty(); };
    if (leader == nullptr || axis.spec->aligns_by_position) {
      if (std::ranges::none_of(kinds, is_like)) kinds.push_back(axis);
      if (!axis.spec->aligns_by_position) leader = &axis;
    } else if (const std::string difference = follow(axis, *leader, dim, all); !difference.empty()) {
      if (keeps_grids_apart(job, dim, grids_of(dim, axes, all))) return;
      refuse(axis.spec->name.place,
             "the coordinates of '{0}' and '{1}' differ along '{2}', with {3}. Add 'align: position' to '{1}' if they "
             "are to meet index by index, or give its dim another name with 'dims' if they are not to meet",
             leader->name(), axis.name(), dim, difference);
    }
  }
  if (kinds.size() > 1) return;
  Coordinates settled = axes[0].coordinates();
  const auto has_other_dates = [&](const Axis& axis) {
    return has_dates(axis.coordinates()) && !are_dated_alike(axis.coordinates(), axes[0].coordinates());
  };
  if (std::ranges::any_of(axes, has_other_dates)) forget_dates(settled.attributes);
  all.coordinates.emplace(dim, std::move(settled));
  for (const Axis& axis : axes) convert_bounds(axis, axes[0].coordinates(), dim, all);
}

// Coordinates that cannot be read might be any, unless the other input's are of the same file.
void refuse_unreadable(const std::string& dim, const std::vector<Axis>& axes, const Inputs& all) {
  for (const Axis& axis : axes) {
    const Inputs::Origin& origin = all.origins.at(axis.name());
    if (axis.spec->aligns_by_position || !origin.unreadable.contains(dim)) continue;
    for (const Axis& other : axes) {
      if (other.spec->aligns_by_position || all.origins.at(other.name()).file == origin.file) continue;
      refuse(axis.spec->name.place,
             "the coordinates of '{}' along '{}' cannot be compared with those of '{}': {}. Add 'align: position' if "
             "they are to meet index by index",
             axis.name(), dim, other.name(), origin.unreadable.at(dim));
    }
  }
}

}  // namespace

void line_up(Job& job, std::map<std::string, Input>& inputs, Inputs& all) {
  std::map<std::string, std::vector<Axis>> axes;
  for (const ArraySpec& spec : job.arrays) {
    const auto input = inputs.find(spec.name.value);
    if (input == inputs.end() || spec.given || spec.axes) continue;
    for (std::size_t i = 0; i < input->second.dims.size(); ++i) {
      const std::string& dim = checked(spec.dims).value[i].value;
      if (is_identifier(dim) && (input->second.coordinates[i] || all.origins.at(input->first).unreadable.contains(dim)))
        axes[dim].push_back({&spec, &input->second, i});
    }
  }
  for (auto& [dim, sharing] : axes) {
    refuse_unreadable(dim, sharing, all);
    std::erase_if(sharing, [](const Axis& axis) { return !axis.input->coordinates[axis.number]; });
    if (sharing.empty()) continue;
    job.dims_with_coordinates.insert(dim);
    settle(job, dim, sharing, all);
  }
}

}  // namespace ferry::detail
