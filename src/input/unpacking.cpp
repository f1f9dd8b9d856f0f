#include "input/unpacking.hpp"

#include <fmt/format.h>

#include <cmath>
#include "core/promotion.hpp"
#include "input/coordinates.hpp"
#include "input/part.hpp"
#include "input/units.hpp"
#include "metadata/unpack.hpp"

namespace ferry::detail {
namespace {

bool changes_values(const Packing& packing) {
  return packing.is_scaled() || packing.has_marks() || !packing.coding.empty();
}

bool has_plain_integers(const Packing& packing) { return is_integer(packing.raw) && !packing.is_scaled(); }

bool is_of_stored_values(const Attribute& attribute) {
  static const Strings names{"scale_factor",  "add_offset",  "_Unsigned", "_FillValue",
                             "missing_value", "valid_range", "valid_min", "valid_max"};
  return std::ranges::count(names, attribute.name) > 0;
}

// As far as the job's formulas are concerned: which numbers they would find scaled, or missing.
Packing packing_like(const AppliedPacking& applied, DType type) {
  Packing packing{.raw = type, .result = type, .scale = applied.scale, .offset = applied.offset};
  for (const Number& mark : applied.marks) {
    if (!std::isnan(to_double(mark))) packing.missing.push_back(exactly(mark));
  }
  packing.coding = {fmt::format("scale_factor={}", applied.scale), fmt::format("add_offset={}", applied.offset)};
  return packing;
}

class Unpacker {
 public:
  Unpacker(const ArraySpec& spec, std::vector<Part>& parts, Inputs& all) : spec_(spec), parts_(parts), all_(all) {
    for (const Part& part : parts) packings_.push_back(packing_of(part.dataset));
  }

  void leave_packed() {
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      parts_[i].coding = join(packings_[i].coding);
      if (!parts_[i].dataset.padding.empty()) warn_once("padded", parts_[i].dataset.padding);
    }
  }

  void unpack() {
    for (std::size_t i = 0; i < parts_.size(); ++i) check(parts_[i], packings_[i]);
    const auto first = std::ranges::find_if(packings_, changes_values);
    Unpacked found;
    if (first != packings_.end()) {
      if (!spec_.unpack) all_.corrections.insert(Correction::kUnpackingByDefault);
      found = all_.unpacked[spec_.name.value] = survey(*first);
    }
    note_scalings();
    if (first == packings_.end() && !spec_.unpack) return;
    // One file's NaN needs floats of all, and files with packings of their own may unpack to other types.
    const bool is_mixed = !spec_.type && std::ranges::any_of(packings_, [&](const Packing& packing) {
      return packing.result != packings_[0].result;
    });
    const bool is_any_complex = std::ranges::any_of(packings_, is_complex, &Packing::result);
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (is_mixed && !is_any_complex && has_plain_integers(packings_[i])) packings_[i].result = DType::kFloat64;
      SourcePtr& source = parts_[i].dataset.source = values_of(parts_[i], packings_[i], found);
      if (is_mixed && !found.is_large)
        source = converted(source, is_any_complex ? DType::kComplex128 : DType::kFloat64);
      if (found.is_large && !spec_.type) source = converted(source, integer_type());
      if (packings_[i].is_scaled()) std::erase_if(parts_[i].dataset.attributes, is_of_stored_values);
    }
  }

  void keep_integers() {
    const DType type = integer_type();
    for (std::size_t i = 0; i < parts_.size(); ++i)
      parts_[i].dataset.source = converted(converted(parts_[i].dataset.source, packings_[i].raw), type);
  }

  void find_missing() {
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      parts_[i].dataset.source = missing_mask(parts_[i].dataset.source, packings_[i]);
      parts_[i].dataset.attributes.clear();
      parts_[i].bounded_axis.reset();
    }
  }

  [[nodiscard]] std::string label(const Part& part) const {
    return fmt::format("'{}' in '{}'", spec_.dataset.value, part.file.value);
  }

 private:
  // For the first file that gives it.
  void warn_once(const std::string& kind, const std::string& text) {
    if (warned_.insert(kind).second) all_.warnings.push_back(spec_.name.place.str() + ": " + text);
  }

  // Those that a format has applied count too.
  void note_scalings() {
    std::set<std::pair<double, double>> seen;
    const auto note = [&](const Packing& packing) {
      Unpacked& found = all_.unpacked.try_emplace(spec_.name.value, Unpacked{.packing = packing}).first->second;
      if (packing.is_scaled() && seen.emplace(packing.scale, packing.offset).second) found.scalings.push_back(packing);
    };
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (packings_[i].is_scaled()) note(packings_[i]);
      for (const AppliedPacking& applied : parts_[i].dataset.applied) note(packing_like(applied, packings_[i].raw));
    }
  }

  void check(const Part& part, const Packing& packing) {
    if (!packing.refusal.empty()) {
      refuse(part.file.place, "cannot unpack {} with {}; use 'unpack: false', and scale or mask in a compute step",
             label(part), packing.refusal);
    }
    if (spec_.unpack) all_.corrections.insert(packing.corrections.begin(), packing.corrections.end());
    for (const std::string& warning : packing.warnings) warn_once(warning, label(part) + ": " + warning);
  }

  [[nodiscard]] DType integer_type() const {
    DType type = packings_[0].raw;
    for (const Packing& packing : packings_) type = promote(type, packing.raw);
    return type;
  }

  [[nodiscard]] Unpacked survey(const Packing& first) const {
    Unpacked found{.packing = first, .integers = integer_type()};
    found.is_integral = std::ranges::all_of(packings_, has_plain_integers) && is_integer(integer_type()) &&
                        std::ranges::any_of(packings_, &Packing::has_marks) && !(spec_.type && is_inexact(*spec_.type));
    found.is_large = found.is_integral && size_of(integer_type()) == 8 &&
                     std::ranges::any_of(std::set{std::size_t{0}, parts_.size() - 1}, [&](std::size_t i) {
                       return blame(parts_[i].file.place,
                                    [&] { return has_large_integers(parts_[i].dataset.source, packings_[i]); });
                     });
    if (found.is_large) found.fill = common_mark(first);
    return found;
  }

  [[nodiscard]] std::optional<Number> common_mark(const Packing& first) const {
    std::vector<Integer> candidates(first.missing.begin(), first.missing.end());
    candidates.insert(candidates.end(), {INT64_MIN, INT64_MAX, 0, UINT64_MAX});
    const auto mark = std::ranges::find_if(candidates, [&](Integer candidate) {
      return std::ranges::all_of(packings_, [&](const Packing& packing) {
        const auto element = to_element(candidate, packing.raw);
        return element && packing.is_missing(*element);
      });
    });
    return mark == candidates.end() ? std::nullopt : std::optional<Number>(*mark);
  }

  [[nodiscard]] SourcePtr values_of(const Part& part, Packing packing, const Unpacked& found) const {
    const SourcePtr& source = part.dataset.source;
    if (!has_plain_integers(packing) || is_integer(packing.result) || (spec_.type && is_inexact(*spec_.type)))
      return unpacked(source, packing);
    const std::string& name = spec_.shown_name();
    if (spec_.type == DType::kBool) std::erase(packing.missing, 0);  // What is missing is then not true.
    if (spec_.type) {
      return integers_without_gaps(
          source, packing,
          fmt::format("{} has a missing value, and {} has no NaN for it; leave 'dtype' out of '{}', or keep the marks "
                      "with 'unpack: false'",
                      label(part), name_of(*spec_.type), name));
    }
    const std::string remedy = fmt::format(
        "keep the integers and their marks with 'unpack: false' in '{}', or round them with 'dtype: float64'", name);
    if (found.is_large) {
      return integers_without_gaps(
          source, packing,
          fmt::format("{} has a missing value, which needs NaN, and integers that float64 would round; {}", label(part),
                      remedy));
    }
    return unpacked_exactly(source, packing, fmt::format("{} unpacks to float64; {}", label(part), remedy));
  }

  const ArraySpec& spec_;
  std::vector<Part>& parts_;
  Inputs& all_;
  std::vector<Packing> packings_;
  std::set<std::string> warned_;
};

}  // namespace

void decode(const ArraySpec& spec, std::vector<Part>& parts, Inputs& all) {
  Unpacker unpacker(spec, parts, all);
  if (spec.companion && spec.companion->is_mask) return unpacker.find_missing();
  if (spec.companion) {
    unpacker.keep_integers();
  } else if (spec.unpack.value_or(true)) {
    unpacker.unpack();
  } else {
    unpacker.leave_packed();
  }
  if (!spec.units) return;
  for (Part& part : parts) {
    try {
      const SourcePtr before = part.dataset.source;
      convert_units(part.dataset, spec.units->value);
      if (part.dataset.source == before) continue;
      if (!part.coding.empty()) fail("its units cannot be converted with 'unpack: false'");
      if (const auto found = all.unpacked.find(spec.name.value); found != all.unpacked.end())
        found->second.is_integral = found->second.is_large = false;
    } catch (const Error& error) {
      refuse(spec.units->place, "cannot use {}: {}", unpacker.label(part), error.message());
    }
  }
}

}  // namespace ferry::detail
