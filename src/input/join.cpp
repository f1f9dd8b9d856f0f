// Opening an input's files, and joining them.
#include <fmt/format.h>

#include <fnmatch.h>
#include "core/promotion.hpp"
#include "input/coordinates.hpp"
#include "input/input.hpp"
#include "input/part.hpp"
#include "input/units.hpp"
#include "io/dataset.hpp"
#include "io/mosaic.hpp"
#include "io/unpack.hpp"

namespace ferry::detail {
namespace {

Part open_part(const ArraySpec& spec, const Name& file, const PlannedOutputs& planned, Inputs& all) {
  Part part{file, {}, {}};
  for (const std::string& name : planned.empty() ? Strings{} : Strings{spec.dataset.value, ""}) {
    const fs::path path = true_path(file.value);
    if (const auto found = planned.find({path.has_filename() ? path : path.parent_path(), name});
        found != planned.end())
      return {file, found->second.dataset, {}, found->second.coordinates};
  }
  try {
    const FoundDataset& found = all.manifest.dataset({file.value, spec.dataset.value, spec.field});
    part.dataset = found.dataset;
    part.coordinates = found.coordinates;
  } catch (const Error&) {
    std::error_code missing;
    blame(fs::is_regular_file(file.value, missing) ? spec.dataset.place : file.place, [] { throw; });
  }
  all.files.insert(all.files.end(), part.dataset.files.begin(), part.dataset.files.end());
  all.corrections.merge(part.dataset.corrections);
  all.warnings.insert(all.warnings.end(), part.dataset.warnings.begin(), part.dataset.warnings.end());
  if (spec.type && !part.dataset.source->info().record.empty())
    refuse(spec.name.place, "'{}' holds records, which have no 'dtype'; pick a member with 'field'", spec.name.value);
  return part;
}

// Times themselves, as the data.
void unify_time_units(const ArraySpec& spec, std::vector<Part>& parts) {
  bool is_any_converted = false;
  for (Part& part : std::span(parts).subspan(1)) {
    if (!part.coding.empty() || !parts[0].coding.empty()) continue;
    Coordinates own{part.dataset.source, part.dataset.attributes};
    if (spec.unpack.value_or(false))
      std::erase_if(own.attributes, [](const Attribute& a) { return a.name != "units" && a.name != "calendar"; });
    const auto converted = blame(part.file.place, [&] { return in_time_units_of(parts[0].dataset.attributes, own); });
    if (!converted) continue;
    is_any_converted = is_any_converted || converted->source != own.source;
    part.dataset.source = converted->source;
    part.dataset.attributes = converted->attributes;
  }
  DType type = DType::kInt64;
  for (const Part& part : parts) type = promote(type, part.dataset.source->info().type);
  for (Part& part : parts)
    part.dataset.source = is_any_converted ? converted(part.dataset.source, type) : part.dataset.source;
}

// What stops two datasets' values from standing side by side; empty if nothing does.
std::string mismatch(const Part& first, const Part& other) {
  const auto differs = [&](std::string_view what, const std::string& a, const std::string& b) {
    return fmt::format("'{}' has {} '{}', but '{}' has '{}'", other.file.value, what, b, first.file.value, a);
  };
  for (const char* name : {"units", "calendar"}) {
    const std::string a = text_of(first.dataset.attributes, name);
    if (const std::string b = text_of(other.dataset.attributes, name); a != b)
      return differs(std::string("the ") + name, a, b);
  }
  if (first.coding != other.coding) return differs("the packing", first.coding, other.coding) + "; add 'unpack: true'";
  return first.dataset.source->info().record == other.dataset.source->info().record
             ? ""
             : differs("records", "one layout", "another");
}

// With `dims` the files may call an axis what they like, but a name that has moved still means a transposed file.
void check_dims(const ArraySpec& spec, const Part& first, const Part& other) {
  const auto names_of = [](const Part& part) {
    Strings names;
    for (const Scale& scale : part.dataset.scales) names.push_back(scale.name);
    return names;
  };
  const Strings a = names_of(first);
  const Strings b = names_of(other);
  for (std::size_t i = 0; a.size() == b.size() && i < a.size(); ++i) {
    if (b[i].empty() || a[i] == b[i]) continue;
    if (std::count(a.begin(), a.end(), b[i]) == 0 && (spec.dims || a[i].empty())) continue;
    refuse(other.file.place, "the files cannot be joined: '{}' has the dims [{}], but '{}' has [{}]", other.file.value,
           join(b), first.file.value, join(a));
  }
}

// `axis` is in the result. With `is_new`, the parts lack it.
SourcePtr joined(const std::vector<Part>& parts, std::size_t axis, bool is_new, DType type) {
  Shape shape;
  std::vector<Piece> pieces;
  for (const Part& part : parts) {
    if (const std::string problem = mismatch(parts[0], part); !problem.empty())
      refuse(part.file.place, "the files cannot be joined: {}", problem);
    Shape own = part.dataset.source->info().shape;
    if (is_new) own.insert(own.begin(), 1);
    Piece& piece = pieces.emplace_back(Piece{converted(part.dataset.source, type), {}});
    for (const Index size : own) piece.place.push_back(Picks::all(size));
    if (own.size() == shape.size()) {
      piece.place[axis].start = shape[axis];
      own[axis] = shape[axis] += own[axis];
    }
    if (pieces.size() == 1) shape = own;
    if (own != shape) {
      refuse(part.file.place, "the files cannot be joined: '{}' has the shape ({}), but '{}' has ({})", part.file.value,
             fmt::join(part.dataset.source->info().shape, ", "), parts[0].file.value,
             fmt::join(parts[0].dataset.source->info().shape, ", "));
    }
  }
  return mosaic(shape, type, std::move(pieces));
}

DType joint_type(const ArraySpec& spec, const std::vector<Part>& parts) {
  const DType first = parts[0].dataset.source->info().type;
  for (const Part& part : parts) {
    const DType type = part.dataset.source->info().type;
    if (type == first) continue;
    if (spec.type) return *spec.type;
    const auto is_complex = [](const Part& p) { return kind_of(p.dataset.source->info().type) == Kind::kComplex; };
    if (spec.unpack.value_or(false) || spec.units)
      return std::any_of(parts.begin(), parts.end(), is_complex) ? DType::kComplex128 : DType::kFloat64;
    refuse(part.file.place, "'{}' is {}, but '{}' is {}; give the input a 'dtype'", part.file.value, name_of(type),
           parts[0].file.value, name_of(first));
  }
  return first;
}

// Nothing if the axis has none, or they cannot be read.
std::optional<Coordinates> coordinates_of(const Part& part, std::size_t axis) {
  return axis < part.coordinates.size() ? part.coordinates[axis] : std::nullopt;
}

// Along an axis that is not the joined one: gives each file the order of the first that has coordinates.
std::optional<Coordinates> line_up_files(std::vector<Part>& parts, std::size_t axis, const Name& dim, Inputs& all) {
  std::optional<Coordinates> first;
  const Part* owner = nullptr;
  bool has_warned = false;
  for (Part& part : parts) {
    auto own = coordinates_of(part, axis);
    if (!own) continue;
    if (first) own = in_time_units_of(first->attributes, *own).value_or(*own);
    if (!first) {
      first = own;
      owner = &part;
      continue;
    }
    const Match found = have_other_units(*first, *own) ? Match{} : match(*first, *own);
    if (found.kind == Match::Kind::kReordered) {
      part.dataset.source = selected(part.dataset.source, axis, found.order);
      all.corrections.insert(Correction::kCoordinateOrder);
    }
    if (found.kind == Match::Kind::kDifferent && !std::exchange(has_warned, true)) {
      all.warnings.push_back(
          fmt::format("{}: '{}' has other coordinates along '{}' than '{}'. The files are lined up by position, and "
                      "get those of the first",
                      part.file.place.str(), part.file.value, dim.value, owner->file.value));
    }
  }
  return first;
}

// Along the joined axis. Coordinates are a courtesy: if they cannot be joined, the output goes without.
std::optional<Coordinates> joined_coordinates(const std::vector<Part>& parts, std::size_t axis, const Name& dim,
                                              Inputs& all) {
  const auto give_up = [&](const std::string& cause) {
    all.warnings.push_back(fmt::format("the outputs get no coordinates for '{}': {}", dim.value, cause));
    return std::nullopt;
  };
  std::vector<Coordinates> each;
  const Part* lacking = nullptr;
  for (const Part& part : parts) {
    auto own = coordinates_of(part, axis);
    if (own && (each.empty() || !own->source == !each[0].source)) {
      each.push_back(each.empty() ? *own : in_time_units_of(each[0].attributes, *own).value_or(*own));
    } else if (lacking == nullptr) {
      lacking = &part;
    }
  }
  if (each.empty()) return std::nullopt;
  if (lacking != nullptr) return give_up(fmt::format("'{}' has none of that kind", lacking->file.value));
  const auto coding = [](const Coordinates& own) {
    return own.source ? packing_of({.source = own.source, .attributes = own.attributes}).coding : Strings{};
  };
  const bool are_packed_alike =
      std::ranges::all_of(each, [&](const Coordinates& own) { return coding(own) == coding(each[0]); });
  Coordinates whole = are_packed_alike ? each[0] : unpacked(each[0]);
  std::vector<Part> scales;
  DType type = DType::kBool;
  whole.labels.clear();
  for (std::size_t i = 0; i < each.size(); ++i) {
    const Coordinates own = are_packed_alike ? each[i] : unpacked(each[i]);
    if (have_other_units(whole, own)) {
      return give_up("the files cannot be joined: " + mismatch({parts[0].file, {.attributes = whole.attributes}, {}},
                                                               {parts[i].file, {.attributes = own.attributes}, {}}));
    }
    whole.labels.insert(whole.labels.end(), own.labels.begin(), own.labels.end());
    if (!own.source) continue;
    type = promote(type, own.source->info().type);
    scales.push_back({parts[i].file, {.source = own.source}, {}});
  }
  if (const auto overlap = each.size() > 1 && all.needs_warnings ? find_overlap(each) : std::nullopt) {
    all.warnings.push_back(fmt::format("{}: '{}' and '{}' overlap along '{}'. Both are kept whole, one after the other",
                                       dim.place.str(), parts[overlap->first].file.value,
                                       parts[overlap->second].file.value, dim.value));
  }
  if (scales.empty()) return whole;
  whole.source = joined(scales, 0, false, type);
  std::erase_if(whole.attributes, [&](const Attribute& a) { return a.name == "_FillValue" && a.type != type; });
  return whole;
}

std::vector<Name> dims_of(const ArraySpec& spec, const Part& first) {
  const DatasetInfo& info = first.dataset.source->info();
  const Shape shape(info.shape.begin(), info.shape.end() - (info.record.empty() ? 0 : 1));
  std::vector<Name> dims;
  if (spec.dims) {
    dims = spec.dims->value;
    if (spec.stack && !dims.empty() && dims[0].value == spec.stack->value) dims.erase(dims.begin());
    if (dims.size() != shape.size()) {
      refuse(spec.dims->place, "'{}' has the shape ({}), so 'dims' needs {}, not {}", spec.name.value,
             fmt::join(shape, ", "), counted(std::ssize(shape), "name"), dims.size());
    }
  }
  for (std::size_t i = dims.size(); i < info.shape.size(); ++i) {
    const std::string& scale = first.dataset.scales[i].name;
    const std::string name = scale.empty() ? "" : as_identifier(scale);
    const bool is_taken = std::any_of(dims.begin(), dims.end(), [&](const Name& dim) { return dim.value == name; });
    dims.push_back({is_taken ? "" : name, spec.name.place});
  }
  return dims;
}

// The files of earlier jobs that a pattern will match.
std::vector<Name> planned_files(const ArraySpec& spec, const PlannedOutputs& planned) {
  std::vector<Name> files;
  if (planned.empty() || spec.files.size() != 1 || (!spec.concat && !spec.stack)) return files;
  const std::string pattern = true_path(spec.files[0].value);
  for (const auto& [key, dataset] : planned) {
    if (::fnmatch(pattern.c_str(), key.first.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0 &&
        (key.second.empty() || key.second == spec.dataset.value))
      files.push_back({key.first, spec.files[0].place});
  }
  return files;
}

}  // namespace

Input open_input(const ArraySpec& spec, const PlannedOutputs& planned, Inputs& all) {
  if (spec.given) {
    Part part{{}, {.source = borrowed({spec.given->shape, spec.given->type}, spec.given->data)}};
    part.dataset.scales.resize(spec.given->shape.size());
    return {part.dataset.source, dims_of(spec, part), {spec.given->shape.size(), std::nullopt}};
  }
  std::vector<Part> parts;
  std::vector<Name> files;
  try {
    files = all.manifest.files_of(spec);
  } catch (const Error&) {
    if (files = planned_files(spec, planned); files.empty()) throw;
  }
  for (const Name& file : files) parts.push_back(open_part(spec, file, planned, all));
  decode(spec, parts, all);
  unify_time_units(spec, parts);
  all.origins[spec.name.value] = {parts[0].dataset.files.empty() ? "" : parts[0].file.value,
                                  parts[0].dataset.attributes};

  Input input{parts[0].dataset.source, dims_of(spec, parts[0]), {}};
  const Name* along = spec.concat ? &*spec.concat : spec.stack ? &*spec.stack : nullptr;
  const auto is_along = [&](const Name& dim) { return along != nullptr && dim.value == along->value; };
  const auto axis =
      static_cast<std::size_t>(std::find_if(input.dims.begin(), input.dims.end(), is_along) - input.dims.begin());
  if (along != nullptr) {
    if (spec.stack.has_value() != (axis == input.dims.size())) {
      refuse(along->place, "'{}' {} the dim '{}'; {}", spec.name.value, spec.stack ? "already has" : "does not have",
             along->value,
             spec.stack ? "'stack' makes a new first dim, and 'concat' joins along one"
                        : "name its axes with 'dims', or make a new one with 'stack'");
    }
    for (const Part& part : parts) check_dims(spec, parts[0], part);
  }
  for (std::size_t i = 0; i < input.dims.size(); ++i) {
    const Name& dim = i == axis ? *along : input.dims[i];
    input.coordinates.push_back(blame(spec.name.place, [&] {
      return i == axis ? joined_coordinates(parts, i, dim, all) : line_up_files(parts, i, dim, all);
    }));
  }
  if (along != nullptr)
    input.source = joined(parts, spec.stack ? 0 : axis, spec.stack.has_value(), joint_type(spec, parts));
  if (spec.stack) {
    input.dims.insert(input.dims.begin(), *spec.stack);
    input.coordinates.emplace(input.coordinates.begin());
  }
  return input;
}

}  // namespace ferry::detail
