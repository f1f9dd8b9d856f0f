// Opening an input's files, and joining them.
#include <fmt/format.h>

#include "input/input.hpp"
#include "store/dataset.hpp"
#include "store/mosaic.hpp"
#include "store/unpack.hpp"

namespace ferry::detail {
namespace {

struct Part {
  Name file;
  OpenedDataset dataset;
  std::string packing;  // That has not been applied.
};

Part open_part(const ArraySpec& spec, const Name& file, const Promised& promised, Inputs& all) {
  Part part{file, {}, {}};
  if (const auto found = promised.empty() ? promised.end() : promised.find({true_path(file.value), spec.dataset.value});
      found != promised.end()) {
    part.dataset.source = constant(found->second, {});
    part.dataset.scales.resize(found->second.shape.size());
    return part;
  }
  std::error_code missing;
  part.dataset = blame(fs::is_regular_file(file.value, missing) ? spec.dataset.place : file.place,
                       [&] { return open_dataset(file.value, spec.dataset.value, spec.field); });
  all.files.insert(all.files.end(), part.dataset.files.begin(), part.dataset.files.end());
  SourcePtr& source = part.dataset.source;
  if (!source->info().record.empty()) {
    if (spec.type)
      refuse(spec.name.place, "'{}' holds records, which have no 'dtype'; pick a member with 'field'", spec.name.value);
  } else if (spec.unpack.value_or(false)) {
    source = blame(file.place, [&] { return unpacked(source, part.dataset.attributes); });
  } else {
    part.packing = describe_packing(part.dataset.attributes, source->info().type);
  }
  return part;
}

std::string text_of(const Attributes& attributes, std::string_view name) {
  const Attribute* attribute = find_attribute(attributes, name);
  return attribute == nullptr ? "" : join(attribute->texts);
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
  if (first.packing != other.packing)
    return differs("the packing", first.packing, other.packing) + "; add 'unpack: true'";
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
    if (spec.unpack.value_or(false))
      return std::any_of(parts.begin(), parts.end(), is_complex) ? DType::kComplex128 : DType::kFloat64;
    refuse(part.file.place, "'{}' is {}, but '{}' is {}; give the input a 'dtype'", part.file.value, name_of(type),
           parts[0].file.value, name_of(first));
  }
  return first;
}

// Coordinates are a courtesy: if they cannot be read or joined, the output goes without.
std::optional<Coordinates> coordinates_of(std::span<const Part> parts, std::size_t axis, const Name& dim, Inputs& all) {
  if (parts[0].dataset.scales[axis].coordinates.empty()) return std::nullopt;
  try {
    std::vector<Part> scales;
    for (const Part& part : parts) {
      const OpenedDataset scale = open_dataset(part.dataset.home, part.dataset.scales.at(axis).coordinates);
      if (scale.source->info().shape != Shape{part.dataset.source->info().shape[axis]}) return std::nullopt;
      scales.push_back({part.file, scale, describe_packing(scale.attributes, scale.source->info().type)});
    }
    Coordinates coordinates{joined(scales, 0, false, joint_type({}, scales)), scales[0].dataset.attributes};
    std::erase_if(coordinates.attributes,
                  [](const Attribute& a) { return a.name == "bounds" || a.name == "actual_range"; });
    return coordinates;
  } catch (const Error& error) {
    if (parts.size() > 1)
      all.warnings.push_back(fmt::format("the outputs get no coordinates for '{}': {}", dim.value, error.message()));
    return std::nullopt;
  }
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

}  // namespace

Input open_input(const ArraySpec& spec, const Promised& promised, Inputs& all) {
  std::vector<Part> parts;
  for (const Name& file : spec.concat || spec.stack ? expand_patterns(spec.files) : spec.files)
    parts.push_back(open_part(spec, file, promised, all));
  if (!parts[0].packing.empty() && !spec.unpack) {
    all.warnings.push_back(fmt::format(
        "{}: '{}' is packed ({}), and is read raw; add 'unpack: true', or 'unpack: false' to say that you mean it",
        spec.name.place.str(), spec.name.value, parts[0].packing));
  }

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
    input.source = joined(parts, spec.stack ? 0 : axis, spec.stack.has_value(), joint_type(spec, parts));
  }
  for (std::size_t i = 0; i < input.dims.size(); ++i) {
    input.coordinates.push_back(
        coordinates_of(std::span(parts).first(i == axis ? parts.size() : 1), i, input.dims[i], all));
  }
  if (spec.stack) {
    input.dims.insert(input.dims.begin(), *spec.stack);
    input.coordinates.emplace(input.coordinates.begin());
  }
  return input;
}

}  // namespace ferry::detail
