// The order of files along the dim that joins them.
#include <cmath>
#include <numeric>
#include "core/checked.hpp"
#include "input/coordinates.hpp"
#include "input/part.hpp"
#include "io/mosaic.hpp"
#include "metadata/longitudes.hpp"

namespace ferry::detail {
namespace {

using FilePair = std::pair<std::size_t, std::size_t>;

// It leaves out those that are missing.
template <class Visit>
void for_each_present(const Coordinates& coordinates, Visit visit) {
  const Coordinates plain = unpacked(coordinates);
  std::vector<long double> marks{INT64_MIN};  // NumPy's NaT.
  for (const char* name : {"_FillValue", "missing_value"}) {
    if (const Attribute* given = find_attribute(plain.attributes, name))
      std::ranges::transform(given->numbers, std::back_inserter(marks), exactly);
  }
  const NumberReader values = values_of(plain);
  for (Index i = 0; i < values.size(); ++i) {
    const long double value = exactly(values[i]);
    if (!std::isnan(value) && std::ranges::count(marks, value) == 0) visit(value);
  }
}

/// What one file covers.
struct Extent {
  std::size_t file = 0;
  long double least = 0;
  long double most = 0;
  bool rises = true;  // A single value does both.
  bool falls = true;
  bool counts = false;  // Up from 0 or 1.
  bool is_float32 = false;

  // A float32 may be the other's value, rounded.
  [[nodiscard]] bool ends_before(long double value, bool is_value_float32) const {
    return is_float32 == is_value_float32 ? most < value : static_cast<float>(most) < static_cast<float>(value);
  }
};

// Of the files that have values.
std::vector<Extent> extents_of(const std::vector<Coordinates>& each) {
  std::vector<Extent> extents;
  for (std::size_t i = 0; i < each.size() && each[i].source; ++i) {
    const std::string units = text_of(each[i].attributes, "units");
    bool counts = units.empty() || units == "1";
    Index count = 0;
    ValueSummary values;
    for_each_present(each[i], [&](long double value) {
      counts = counts && (count == 0 ? value == 0 || value == 1 : value == values.most + 1);
      values.add(value);
      ++count;
    });
    if (count == 0) continue;
    extents.push_back({i, values.least, values.most, values.rises, values.falls, counts,
                       each[i].source->info().type == DType::kFloat32});
  }
  return extents;
}

std::optional<FilePair> overlapping_extents(std::vector<Extent> extents, bool are_longitudes) {
  std::ranges::stable_sort(extents, {}, &Extent::least);
  for (std::size_t i = 1; i < extents.size(); ++i) {
    if (!extents[i - 1].ends_before(extents[i].least, extents[i].is_float32))
      return std::minmax(extents[i - 1].file, extents[i].file);
  }
  if (are_longitudes && extents.size() > 1 &&
      !extents.back().ends_before(extents[0].least + kTurn, extents[0].is_float32))
    return std::minmax(extents[0].file, extents.back().file);
  return std::nullopt;
}

template <class Entry>
std::optional<FilePair> sharing_a_value(std::vector<Entry> all) {
  std::ranges::sort(all, {}, [](const Entry& entry) { return std::pair(entry.value(), entry.file); });
  const auto found = std::ranges::adjacent_find(
      all, [](const Entry& a, const Entry& b) { return a.value() == b.value() && a.file != b.file; });
  return found == all.end() ? std::nullopt : std::optional(FilePair(found[0].file, found[1].file));
}

std::optional<FilePair> sharing_a_label(const std::vector<Coordinates>& each) {
  struct Entry {
    std::string_view label;
    std::size_t file;
    [[nodiscard]] std::string_view value() const { return label; }
  };
  std::vector<Entry> all;
  for (std::size_t i = 0; i < each.size(); ++i) {
    for (const std::string& label : each[i].labels) all.push_back({label, i});
  }
  return sharing_a_value(std::move(all));
}

std::optional<FilePair> sharing_a_number(const std::vector<Coordinates>& each) {
  struct Entry {
    double rounded;
    std::int32_t rest;  // Of a 64-bit integer.
    std::uint32_t file;
    [[nodiscard]] std::pair<double, std::int32_t> value() const { return {rounded, rest}; }
  };
  std::vector<Entry> all;
  all.reserve(std::accumulate(each.begin(), each.end(), std::size_t{0}, [](std::size_t sum, const Coordinates& own) {
    return sum + static_cast<std::size_t>(size_of(own));
  }));
  for (std::size_t i = 0; i < each.size(); ++i) {
    for_each_present(each[i], [&](long double value) {
      const auto rounded = static_cast<double>(value);
      all.push_back(
          {rounded, value == rounded ? 0 : static_cast<std::int32_t>(value - rounded), static_cast<std::uint32_t>(i)});
    });
  }
  return sharing_a_value(std::move(all));
}

bool are_of_one_pattern(const Part& a, const Part& b) {
  return a.file.place.line == b.file.place.line && a.file.place.column == b.file.place.column;
}

bool has_pattern(const FileSet& files) {
  return std::ranges::adjacent_find(files.parts, are_of_one_pattern) != files.parts.end();
}

const Name& joined_dim(const FileSet& files) {
  return checked(files.spec->concat ? files.spec->concat : files.spec->stack);
}

bool names_coordinate(const OpenedDataset& dataset, const std::string& name) {
  return std::ranges::count(split(text_of(dataset.attributes, "coordinates"), " "), name) > 0;
}

// Whether `stack` has the name of one of CF's scalar coordinates. An input that is that scalar goes by its neighbours,
// so that it has their order in any job.
bool stacks_a_coordinate(const ArraySpec& spec, const Part& first) {
  const std::string& dim = checked(spec.stack).value;
  if (first.dataset.files.empty() || fs::path(spec.dataset.value).filename() != dim ||
      !first.dataset.source->info().shape.empty())
    return names_coordinate(first.dataset, dim);
  const Format& format = format_of(first.file.value);
  return std::ranges::any_of(format.datasets(first.file.value), [&](const std::string& name) {
    try {
      return names_coordinate(format.open(first.file.value, name, {}), dim);
    } catch (const Error&) {
      return false;  // No job can read it.
    }
  });
}

// The attribute often outlives the variable that it names.
std::optional<Coordinates> scalar_coordinate(const ArraySpec& spec, const Part& part, Manifest& manifest) {
  const fs::path name = fs::path(spec.dataset.value).replace_filename(checked(spec.stack).value);
  try {
    const OpenedDataset& scalar = manifest.dataset({part.file.value, name, {}}).dataset;
    if (!scalar.source->info().shape.empty()) return std::nullopt;
    return Coordinates{mosaic({1}, scalar.source->info().type, {{scalar.source, {Picks::all(1)}}}), scalar.attributes};
  } catch (const Error& error) {
    if (error.status() == Status::kStopped) throw;
    return std::nullopt;
  }
}

class Sorter {
 public:
  Sorter(const FileSet& files, Manifest& manifest) : parts_(files.parts), dim_(joined_dim(files)) {
    if (!files.concat_axis && !stacks_a_coordinate(*files.spec, parts_[0])) return;
    for (const Part& part : parts_) {
      given_.push_back(files.concat_axis ? part.coordinates_along(*files.concat_axis)
                                         : scalar_coordinate(*files.spec, part, manifest));
    }
  }

  FoundOrder order() {
    if (std::ranges::none_of(given_, [](const auto& own) { return own.has_value(); })) return {};
    const std::vector<Coordinates> each = comparable_coordinates();
    std::vector<Extent> extents = extents_of(each);
    const auto restarts = [&](const Extent& extent) { return extent.counts && extent.least == extents[0].least; };
    if (extents.size() > 1 && std::ranges::all_of(extents, restarts)) return {.is_counter = true};

    is_time_ = is_time_axis(each[0], dim_.value);
    rises_ = std::ranges::all_of(extents, &Extent::rises);
    falls_ = std::ranges::all_of(extents, &Extent::falls);
    const bool has_order = rises_ || falls_ || is_time_;
    const auto overlap = !each[0].source ? sharing_a_label(each)
                         : has_order     ? overlapping_extents(extents, is_longitude(each[0], dim_.value))
                                         : sharing_a_number(each);
    if (overlap) {
      refuse(dim_.place,
             "'{}' and '{}' overlap along '{}', so what they share would count twice. Leave one of them out, or add "
             "'align: position' to keep both whole",
             name_of(overlap->first), name_of(overlap->second), dim_.value);
    }
    FoundOrder found{Shape(parts_.size())};
    std::iota(found.files.begin(), found.files.end(), 0);
    for (auto first = extents.begin(), end = first; first != extents.end(); first = end) {
      end = std::find_if_not(first + 1, extents.end(),
                             [&](const Extent& e) { return are_of_one_pattern(parts_[first->file], parts_[e.file]); });
      check_direction({first, end});
      if (has_order) sort_pattern({first, end}, found.files);
    }
    return found;
  }

 private:
  [[nodiscard]] const std::string& name_of(std::size_t file) const { return parts_[file].file.value; }

  [[nodiscard]] std::vector<Coordinates> comparable_coordinates() const {
    const auto refuse_files = [&](std::size_t file, const std::string& difference) {
      refuse(dim_.place,
             "the coordinates of '{}' and '{}' along '{}' cannot be joined: {}. Add 'align: position' to join the "
             "files in the order of their names, without coordinates",
             name_of(0), name_of(file), dim_.value, difference);
    };
    const auto& first = given_[0];
    std::vector<Coordinates> each;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const auto& own = given_[i];
      if (first.has_value() != own.has_value()) refuse_files(i, "only one of them has any");
      if (!first || !own) continue;
      if (!first->source != !own->source) refuse_files(i, "only one of them has text");
      each.push_back(in_time_units_of(first->attributes, *own).value_or(*own));
      if (const std::string units = unit_difference(*first, each.back()); !units.empty())
        refuse_files(i, "they have " + units);
    }
    return each;
  }

  // Labels such as stations' numbers are in no order, so that some files rise or fall by chance.
  void check_direction(std::span<const Extent> pattern) const {
    const auto up = std::ranges::find(pattern, false, &Extent::falls);
    const auto down = std::ranges::find(pattern, false, &Extent::rises);
    const auto is_monotonic = [](const Extent& extent) { return extent.rises || extent.falls; };
    if (up == pattern.end() || down == pattern.end() || !std::ranges::all_of(pattern, is_monotonic)) return;
    refuse(dim_.place,
           "the coordinates along '{}' rise in '{}' and fall in '{}', so the files have no order. List them in the one "
           "that you want, or add 'align: position' for that of their names",
           dim_.value, name_of(up->file), name_of(down->file));
  }

  // Files of one value each rise, unless they are no times and fall as their names are. Empty files stay in place.
  void sort_pattern(std::span<const Extent> pattern, Shape& order) const {
    const bool is_falling =
        falls_ && (!rises_ || (!is_time_ && std::ranges::is_sorted(pattern, std::greater(), &Extent::least)));
    std::vector<Extent> sorted(pattern.begin(), pattern.end());
    std::ranges::sort(sorted, {}, [&](const Extent& extent) { return is_falling ? -extent.least : extent.least; });
    for (std::size_t i = 0; i < sorted.size(); ++i) order[pattern[i].file] = static_cast<Index>(sorted[i].file);
  }

  const std::vector<Part>& parts_;
  const Name& dim_;
  std::vector<std::optional<Coordinates>> given_;  // For each file.
  bool is_time_ = false;
  bool rises_ = false;  // In every file.
  bool falls_ = false;
};

void rearrange(FileSet& files, const Shape& order) {
  std::vector<Part> parts;
  for (const Index number : order) parts.push_back(std::move(files.parts[number]));
  files.parts = std::move(parts);
}

// An input without coordinates meets the others file by file, so it must move as they have.
void follow_order(FileSet& files, const FileSet& leader, const Shape& order) {
  const ArraySpec& spec = *files.spec;
  const auto is_same_file = [&](Index number, const Part& part) {
    return fs::path(files.parts[number].file.value).lexically_normal() == fs::path(part.file.value).lexically_normal();
  };
  if (files.parts.size() == order.size() && std::ranges::equal(order, leader.parts, is_same_file))
    return rearrange(files, order);
  if (spec.aligns_by_position) return;
  refuse(spec.name.place,
         "the files of '{}' are joined in the order of their coordinates along '{}', which is not that of their names, "
         "and those of '{}' have none. List these in the order that you want, or add 'align: position' for that of "
         "their names",
         leader.spec->name.value, joined_dim(leader).value, spec.name.value);
}

}  // namespace

void order_files(std::vector<FileSet>& inputs, Inputs& all) {
  std::map<std::string, std::pair<const FileSet*, Shape>> reordered;  // By dim.
  std::vector<FileSet*> without_coordinates;
  for (FileSet& files : inputs) {
    const ArraySpec& spec = *files.spec;
    if (files.parts.size() < 2) continue;
    if (spec.aligns_by_position) {
      if (!files.concat_axis || !files.parts[0].coordinates_along(*files.concat_axis))
        without_coordinates.push_back(&files);
      continue;
    }
    const FoundOrder& found = all.manifest.order(
        spec.name.value, [&] { return blame(spec.name.place, [&] { return Sorter(files, all.manifest).order(); }); });
    if (found.files.empty()) without_coordinates.push_back(&files);
    if (found.is_counter && files.concat_axis) {
      for (Part& part : files.parts) part.coordinates[*files.concat_axis].reset();
      all.corrections.insert(Correction::kJoinOrder);
    } else if (!std::ranges::is_sorted(found.files)) {
      rearrange(files, found.files);
      reordered.try_emplace(joined_dim(files).value, &files, found.files);
      all.corrections.insert(Correction::kJoinOrder);
    }
  }
  for (FileSet* files : without_coordinates) {
    const auto leader = reordered.find(joined_dim(*files).value);
    if (leader != reordered.end() && has_pattern(*files))
      follow_order(*files, *leader->second.first, leader->second.second);
  }
}

}  // namespace ferry::detail
