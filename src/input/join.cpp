// Joining the values of an input's files.
#include <fmt/format.h>

#include "core/checked.hpp"
#include "core/promotion.hpp"
#include "input/absent_parts.hpp"
#include "input/part.hpp"
#include "io/mosaic.hpp"
#include "metadata/coordinates.hpp"
#include "program/program.hpp"

namespace ferry::detail {
namespace {

// CF gives bounds the units of their coordinate.
void inherit_time_units(Part& part) {
  if (!part.bounded_axis) return;
  Attributes& own = part.dataset.attributes;
  for (const Attribute& attribute : time_units_in(checked(part.coordinates[*part.bounded_axis]).attributes)) {
    if (find_attribute(own, attribute.name) == nullptr) own.push_back(attribute);
  }
}

// Times themselves, or their bounds, as the data.
void unify_time_units(std::vector<Part>& parts, Inputs& all) {
  const bool had_units = find_attribute(parts[0].dataset.attributes, "units") != nullptr;
  std::ranges::for_each(parts, inherit_time_units);
  bool is_any_converted = false;
  for (Part& part : std::span(parts).subspan(1)) {
    if (!part.coding.empty() || !parts[0].coding.empty()) continue;
    const Coordinates own{part.dataset.source, time_units_in(part.dataset.attributes)};
    const auto converted = blame(part.file.place, [&] { return in_time_units_of(parts[0].dataset.attributes, own); });
    if (!converted) continue;
    is_any_converted = is_any_converted || converted->source != own.source;
    part.dataset.source = converted->source;
    part.dataset.attributes = converted->attributes;
  }
  if (!is_any_converted) return;
  if (!had_units) all.corrections.insert(Correction::kJoinedTimeBounds);
  DType type = DType::kInt64;
  for (const Part& part : parts) type = promote(type, part.dataset.source->info().type);
  for (Part& part : parts) part.dataset.source = converted(part.dataset.source, type);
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
  if (first.coding != other.coding)
    return differs("the packing", first.coding, other.coding) + "; leave 'unpack: false' out";
  return first.dataset.source->info().record == other.dataset.source->info().record
             ? ""
             : differs("records", "one layout", "another");
}

// `axis` is in the result. With `is_new`, the parts lack it.
SourcePtr joined(const std::vector<Part>& parts, std::size_t axis, bool is_new, const Narrowing& rule) {
  Shape shape;
  std::vector<Piece> pieces;
  for (const Part& part : parts) {
    if (const std::string problem = mismatch(parts[0], part); !problem.empty())
      refuse(part.file.place, "the files cannot be joined: {}", problem);
    // The next file's place would be a guess too.
    if (const auto doubt =
            is_new || &part == &parts.back() ? std::nullopt : doubt_of_length(*part.dataset.source, axis))
      refuse(part.file.place, "{}", *doubt);
    Shape own = part.dataset.source->info().shape;
    if (is_new) own.insert(own.begin(), 1);
    Piece& piece = pieces.emplace_back(Piece{narrowed(part.dataset.source, rule), {}});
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
  return mosaic(shape, rule.type, std::move(pieces));
}

DType joint_type(const ArraySpec& spec, const std::vector<Part>& parts) {
  const DType first = parts[0].dataset.source->info().type;
  for (const Part& part : parts) {
    const DType type = part.dataset.source->info().type;
    if (type == first) continue;
    if (spec.type) return *spec.type;
    const auto is_complex = [](const Part& p) { return kind_of(p.dataset.source->info().type) == Kind::kComplex; };
    if (spec.units) return std::any_of(parts.begin(), parts.end(), is_complex) ? DType::kComplex128 : DType::kFloat64;
    refuse(part.file.place, "'{}' is {}, but '{}' is {}; give the input a 'dtype'", part.file.value, name_of(type),
           parts[0].file.value, name_of(first));
  }
  return first;
}

}  // namespace

Input join_files(FileSet files, Inputs& all) {
  const ArraySpec& spec = *files.spec;
  std::vector<Part>& parts = files.parts;
  decode(spec, parts, all);
  Inputs::Origin& origin = all.origins[spec.name.value];
  origin.file = parts[0].dataset.files.empty() ? "" : parts[0].file.value;
  origin.attributes = parts[0].dataset.attributes;
  for (const Part& part : parts) origin.joined.emplace_back(part.file.value);
  if (const auto axis = parts[0].bounded_axis; axis && find_attribute(origin.attributes, "units") == nullptr)
    origin.bounded_dim = files.dims[*axis].value;
  unify_time_units(parts, all);
  for (const Part& part : parts) {
    for (std::size_t i = 0; i < std::min(files.dims.size(), part.dataset.scales.size()); ++i) {
      if (part.dataset.scales[i].is_unlimited) all.unlimited.insert(files.dims[i].value);
    }
  }

  Input input{parts[0].dataset.source, files.dims, {}};
  for (std::size_t i = 0; i < input.dims.size(); ++i) input.coordinates.push_back(join_coordinates(files, i, all));
  if (spec.concat || spec.stack) {
    const Narrowing rule = Array{.spec = spec, .type = joint_type(spec, parts)}.narrowing();
    if (std::ranges::any_of(parts, [&](const Part& part) { return rule.corrects(part.dataset.source->info().type); }))
      all.corrections.insert(Correction::kCheckedConversion);
    input.source = joined(parts, files.concat_axis.value_or(0), spec.stack.has_value(), rule);
  }
  if (spec.stack) {
    input.dims.insert(input.dims.begin(), *spec.stack);
    input.coordinates.emplace(input.coordinates.begin());
  }
  input.auxiliaries = find_auxiliaries(files, input, all);
  return input;
}

}  // namespace ferry::detail
