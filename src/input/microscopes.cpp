#include "input/microscopes.hpp"

#include <cmath>
#include "core/checked.hpp"
#include "input/coordinates.hpp"
#include "input/integer_formulas.hpp"
#include "input/separate_grids.hpp"

namespace ferry::detail {
namespace {

/// The coordinates of one of the axes that are to be a dim.
struct Claim {
  std::string owner;
  std::optional<Coordinates>* coordinates;
  bool may_move = true;  // Whether its channels may be put in another's order.

  [[nodiscard]] Coordinates& values() const { return checked(*coordinates); }
  [[nodiscard]] bool is_nominal() const { return *coordinates && detail::is_nominal(**coordinates); }
};

void drop_nominal(const std::vector<Claim>& claims) {
  for (const Claim& claim : claims) {
    if (claim.is_nominal()) claim.coordinates->reset();
  }
}

// Programs round a pixel's size, to float32 or to a few digits.
bool have_one_step(const Calibration& a, const Calibration& b) {
  const auto unit_a = physical_unit(a.units);
  const auto unit_b = physical_unit(b.units);
  if (unit_a && unit_b ? unit_a->is_time != unit_b->is_time : a.units != b.units) return false;
  const double step = unit_a ? b.step * unit_b.value_or(*unit_a).size / unit_a->size : b.step;
  return a.step != 0 && std::abs(step - a.step) <= 1e-3 * std::abs(a.step);
}

std::string in_words(const Calibration& calibration) {
  if (!calibration.labels.empty()) return fmt::format("the channels [{}]", join(calibration.labels));
  return calibration.empty() ? "uneven steps"
                             : std::string(trim(fmt::format("steps of {:g} {}", calibration.step, calibration.units)));
}

// Says how the nominal ones disagree, if they do. They are then dropped.
std::string reconcile(std::vector<Claim> claims, const std::string& dim, Inputs& all) {
  std::erase_if(claims, [](const Claim& claim) { return !*claim.coordinates; });
  if (!std::ranges::all_of(claims, &Claim::is_nominal)) drop_nominal(claims);
  if (claims.size() < 2 || !std::ranges::all_of(claims, &Claim::is_nominal)) return {};
  const Coordinates first = claims[0].values();
  const Calibration wanted = calibration_of(first);
  for (const Claim& claim : std::span(claims).subspan(1)) {
    Coordinates& own = claim.values();
    if (size_of(own) != size_of(first)) continue;  // Their shapes are refused.
    const Calibration given = calibration_of(own);
    if (!first.source && !own.source && std::ranges::is_permutation(first.labels, own.labels)) {
      if (first.labels == own.labels) continue;
      if (claim.may_move && claims[0].may_move) {
        all.corrections.insert(Correction::kMicroscopeAxes);
        continue;
      }
    } else if (have_one_step(wanted, given) || match(first, own, dim, true).kind == Match::Kind::kSame) {
      own = first;
      continue;
    }
    drop_nominal(claims);
    if (size_of(first) == 1) return {};
    return fmt::format(
        "along '{}', '{}' has {} and '{}' has {}; add 'align: position' if they are to meet index by index", dim,
        claims[0].owner, in_words(wanted), claim.owner, in_words(given));
  }
  return {};
}

// Parts that each know their place, as crops of one image do, are ordered like any others.
bool lie_apart(const std::vector<Claim>& parts) {
  std::vector<std::pair<long double, long double>> ranges;
  for (const Claim& part : parts) {
    const Coordinates& own = part.values();
    if (!own.source || size_of(own) == 0 || !unit_difference(own, parts[0].values()).empty()) return false;
    const ValueSummary values = summary_of(values_of(own));
    ranges.emplace_back(values.least, values.most);
  }
  std::ranges::sort(ranges);
  return std::ranges::adjacent_find(ranges, [](const auto& a, const auto& b) { return a.second >= b.first; }) ==
         ranges.end();
}

// Each goes on where the one before it ends.
void run_on(const std::vector<Claim>& parts) {
  if (!std::ranges::all_of(parts, &Claim::is_nominal)) return drop_nominal(parts);
  if (lie_apart(parts)) return;
  std::vector<Calibration> each;
  Strings labels;
  Index size = 0;
  for (const Claim& part : parts) {
    each.push_back(calibration_of(part.values()));
    labels.insert(labels.end(), each.back().labels.begin(), each.back().labels.end());
    size += size_of(part.values());
  }
  if (!labelled_by(labels, size).empty()) return;
  if (!std::ranges::all_of(each, [&](const Calibration& own) { return have_one_step(each[0], own); }))
    return drop_nominal(parts);
  const Coordinates whole = checked(coordinates_from(each[0], size));
  Index start = 0;
  for (const Claim& part : parts) {
    const Index length = size_of(part.values());
    *part.coordinates = picked(whole, {std::exchange(start, start + length), 1, length});
  }
}

// As dims, and not as arrays, which may have the same names.
std::set<std::string> dims_mentioned_in(const Job& job) {
  std::set<std::string> names;
  for_each_formula(job.steps, [&](const ComputeSpec& step) {
    for_each_node(step.value.root, [&](const ExprNode& node) { names.insert(node.text); });
  });
  for (const ArraySpec& spec : job.arrays) names.erase(spec.name.value);
  for (const auto& [dim, length] : job.tile) names.insert(dim.value);
  for (const ArraySpec& spec : job.arrays) {
    for (const auto& [dim, text] : spec.slice) names.insert(dim.value);
    for (const auto& [dim, ends] : spec.sel) names.insert(dim.value);
    if (spec.concat) names.insert(spec.concat->value);
    if (!spec.dims || spec.role == Role::kInput) continue;
    for (const Name& dim : spec.dims->value) names.insert(dim.value);
  }
  return names;
}

bool is_declared(const Job& job, const std::string& name) {
  return job.params.contains(name) ||
         std::ranges::any_of(job.sizes, [&](const auto& entry) { return entry.first.value == name; });
}

struct NamedAxes {
  const ArraySpec* spec;
  std::vector<Name> dims;
  Shape shape;

  [[nodiscard]] Index axis_of(const std::string& name) const {
    return std::ranges::find(dims, name, &Name::value) - dims.begin();
  }
  [[nodiscard]] bool has(const std::string& name) const { return axis_of(name) < std::ssize(dims); }
  /// The axis that meets another's if they line up from the right. It is negative if none does.
  [[nodiscard]] Index facing(const NamedAxes& other, Index axis) const {
    return axis + std::ssize(dims) - std::ssize(other.dims);
  }
};

// Earlier releases lined such axes up from the right. People often call an image's rows x, and on a square one the
// names would then transpose it unnoticed.
void note_two_line_ups(const NamedAxes& own, Index axis, const NamedAxes& other, Inputs& all) {
  const std::string& name = own.dims[axis].value;
  if (!other.has(name) || other.axis_of(name) == other.facing(own, axis)) return;
  const auto [a, b] = std::mismatch(own.shape.rbegin(), own.shape.rend(), other.shape.rbegin(), other.shape.rend());
  if (a != own.shape.rend() && b != other.shape.rend()) return;
  all.corrections.insert(Correction::kMicroscopeAxes);
  const auto is_swapped = [&](const char* first, const char* second) {
    return name == first && own.has(second) && other.axis_of(second) == other.facing(own, axis);
  };
  if (!other.spec->dims || other.spec->axes || (!is_swapped("y", "x") && !is_swapped("x", "y"))) return;
  refuse(own.spec->name.place,
         "'{0}' has its rows as y and its columns as x, but the 'dims' of '{1}' have x before y, so one would be "
         "transposed. Give '{0}' 'dims' too: with [x, y] they meet as they are stored",
         own.spec->name.value, other.spec->name.value);
}

}  // namespace

void calibrate_files(FileSet& files, Inputs& all) {
  for (Part& part : files.parts) {
    const std::vector<Scale>& scales = part.dataset.scales;
    for (std::size_t i = 0; i < scales.size(); ++i) {
      if (scales[i].calibration.empty()) continue;
      part.coordinates.resize(scales.size());
      part.coordinates[i] = coordinates_from(scales[i].calibration, part.dataset.source->info().shape[i]);
    }
  }
  if (files.parts.size() < 2) return;
  std::map<std::string, std::string> first_of_set;
  for (const Part& part : files.parts) {
    if (part.dataset.set.empty()) continue;
    const std::string& first = first_of_set.try_emplace(part.dataset.set, part.file.value).first->second;
    if (first == part.file.value) continue;
    refuse(part.file.place,
           "'{}' and '{}' are of one OME-TIFF set, and each gives all of it. Name just one file of the set, or add "
           "'dataset: pages' to join the files' own pages",
           first, part.file.value);
  }
  for (std::size_t axis = 0; axis < files.dims.size(); ++axis) {
    std::vector<Claim> claims;
    for (Part& part : files.parts) {
      if (axis < part.coordinates.size())
        claims.push_back({part.file.value, &part.coordinates[axis], !files.spec->aligns_by_position});
    }
    if (std::ranges::none_of(claims, &Claim::is_nominal)) continue;
    if (axis == files.concat_axis) {
      run_on(claims);
      continue;
    }
    const std::string difference = reconcile(claims, files.dims[axis].value, all);
    if (!difference.empty() && !files.spec->aligns_by_position)
      refuse(files.spec->name.place, "the files cannot be joined: {}", difference);
  }
}

void withdraw_implied_names(const Job& job, std::map<std::string, Input>& inputs, Inputs& all) {
  std::vector<NamedAxes> others;
  for (const ArraySpec& spec : job.arrays) {
    if (const auto input = inputs.find(spec.name.value); input != inputs.end())
      others.push_back({&spec, input->second.dims, input->second.source->info().shape});
    if (spec.values && spec.dims && spec.dims->value.size() == spec.values->shape.size())
      others.push_back({&spec, spec.dims->value, spec.values->shape});
  }
  for (const ArraySpec& spec : job.arrays) {
    const auto origin = all.origins.find(spec.name.value);
    if (origin == all.origins.end() || origin->second.file.empty() || spec.dims || spec.axes) continue;
    Input& input = inputs.at(spec.name.value);
    const NamedAxes own{&spec, input.dims, input.source->info().shape};
    for (const Scale& scale :
         all.manifest.dataset({origin->second.file, spec.dataset.value, spec.field}).dataset.scales) {
      const Index axis = own.axis_of(scale.name);
      if (!scale.is_implied || !own.has(scale.name)) continue;
      const auto has_another_name = [&](const NamedAxes& other) {
        const Index place = other.facing(own, axis);
        return place >= 0 && other.shape[place] == own.shape[axis] && !other.dims[place].value.empty() &&
               !own.has(other.dims[place].value) && !other.has(scale.name);
      };
      const auto has_another_length = [&](const NamedAxes& other) {
        return other.has(scale.name) && other.shape[other.axis_of(scale.name)] != own.shape[axis];
      };
      if (is_declared(job, scale.name)) {
        all.warnings.push_back(
            fmt::format("the job has another use for the name '{}', so that axis of '{}' has none; 'dims' names it",
                        scale.name, spec.name.value));
        input.dims[axis].value.clear();
      } else if ((std::ranges::any_of(others, has_another_name) || std::ranges::any_of(others, has_another_length)) &&
                 !dims_mentioned_in(job).contains(scale.name)) {
        input.dims[axis].value.clear();
      } else {
        for (const NamedAxes& other : others) note_two_line_ups(own, axis, other, all);
      }
    }
  }
}

void keep_lengths_as_numbers(Job& job, const std::set<std::string>& chosen, const Inputs& all) {
  for (const auto& [dim, coordinates] : all.coordinates) {
    if (is_nominal(coordinates) && chosen.contains(dim)) job.dims_with_coordinates.erase(dim);
  }
}

void reconcile_inputs(const Job& job, std::map<std::string, Input>& inputs, Inputs& all) {
  std::map<std::string, std::vector<Claim>> claims;
  for (const ArraySpec& spec : job.arrays) {
    const auto found = inputs.find(spec.name.value);
    if (found == inputs.end()) continue;
    Input& input = found->second;
    for (std::size_t i = 0; i < input.coordinates.size(); ++i) {
      const std::string& dim = input.dims[i].value;
      if (is_identifier(dim))
        claims[dim].push_back(
            {found->first, &input.coordinates[i], !spec.aligns_by_position && !input.reversed.contains(dim)});
    }
  }
  for (const auto& [dim, sharing] : claims) {
    const std::string difference = reconcile(sharing, dim, all);
    if (difference.empty()) continue;
    std::map<std::string, std::size_t> grids;
    for (const Claim& claim : sharing) grids.emplace(claim.owner, grids.size());
    const auto is_by_position = [&](const ArraySpec& spec) {
      return spec.aligns_by_position && grids.contains(spec.name.value);
    };
    if (std::ranges::any_of(job.arrays, is_by_position) || keeps_grids_apart(job, dim, grids)) continue;
    const auto is_last = [&](const ArraySpec& spec) { return spec.name.value == sharing.back().owner; };
    refuse(std::ranges::find_if(job.arrays, is_last)->name.place, "{}", difference);
  }
}

}  // namespace ferry::detail
