#include <fmt/format.h>

#include "input/part.hpp"
#include "input/units.hpp"
#include "io/packing.hpp"
#include "io/unpack.hpp"

namespace ferry::detail {

// Each kind of warning comes once, for the first file that gives it.
void decode(const ArraySpec& spec, std::vector<Part>& parts, Inputs& all) {
  std::set<std::string> kinds;
  const auto warn = [&](const std::string& kind, const std::string& text) {
    if (kinds.insert(kind).second) all.warnings.push_back(spec.name.place.str() + ": " + text);
  };
  for (Part& part : parts) {
    OpenedDataset& dataset = part.dataset;
    const std::string label = fmt::format("'{}' in '{}'", spec.dataset.value, part.file.value);
    const Packing packing = packing_of(dataset);
    if (spec.unpack.value_or(false)) {
      dataset.source = blame(part.file.place, [&] { return unpacked(dataset.source, packing); });
      if (packing.has_further_marks) all.corrections.insert(Correction::kMissingValues);
      for (const std::string& warning : packing.warnings) warn(warning, label + ": " + warning);
    } else {
      part.coding = join(packing.coding);
    }
    if (!spec.unpack && !packing.describe().empty()) {
      warn("packed",
           fmt::format(
               "'{}' is packed ({}), and is read raw; add 'unpack: true', or 'unpack: false' to say that you mean it",
               spec.name.value, packing.describe()));
    }
    if (!dataset.padding.empty() && !(spec.unpack.value_or(false) && packing.is_missing(dataset.pad)))
      warn("padded", dataset.padding);
    if (!spec.units) continue;
    try {
      const SourcePtr before = dataset.source;
      convert_units(dataset, spec.units->value);
      if (dataset.source != before && !part.coding.empty()) fail("its units can be converted only with 'unpack: true'");
    } catch (const Error& error) {
      refuse(spec.units->place, "cannot use {}: {}", label, error.message());
    }
  }
}

}  // namespace ferry::detail
