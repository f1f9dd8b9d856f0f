#include "show/listing.hpp"

#include "core/error.hpp"
#include "core/utf8.hpp"
#include "io/absent.hpp"
#include "metadata/packing.hpp"

namespace ferry::detail {
namespace {

// It never ends within a character.
std::string shortened(const std::string& text, std::size_t most) {
  if (text.size() <= most) return text;
  std::size_t end = most;
  while (end + 3 > most && (static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80) --end;
  return text.substr(0, end) + "...";
}

std::string describe_outline(const Outline& outline) {
  const std::string text = kind_and_shape(outline);
  return outline.texts.size() == 1 ? fmt::format("{} \"{}\"", text, shortened(outline.texts[0], 60)) : text;
}

// A line has its dataset's name already, and a dataset that lacks a source or a plugin is not damaged.
std::string without_start(const std::string& message) {
  const std::size_t end = message.starts_with("cannot read '") ? message.find("': ") : std::string::npos;
  return end == std::string::npos ? message : without_start(message.substr(end + 3));
}

std::string describe_any(const Format& format, const std::string& file, const std::string& name, bool is_alone) {
  const std::optional<Outline> outline = outline_in(format, file, name);
  if (outline && !outline->has_numbers) return describe_outline(*outline);
  try {
    const std::string meanings = outline ? shortened(describe_meanings(*outline), 200) : "";
    return describe_dataset(format.open(file, name, {})) + (meanings.empty() ? "" : ", " + meanings);
  } catch (const Error& error) {
    if (is_alone && format.name() == "TIFF") throw;
    return outline ? fmt::format("{}; {}", kind_and_shape(*outline), without_start(error.message())) : error.message();
  }
}

}  // namespace

std::string kind_and_shape(const Outline& outline) {
  return outline.shape ? fmt::format("{} ({})", outline.kind, fmt::join(*outline.shape, ", "))
                       : outline.kind + ", with no shape and no values";
}

std::string describe_dataset(const OpenedDataset& dataset) {
  const DatasetInfo& info = dataset.source->info();
  const bool has_records = !info.record.empty();
  Strings dims;
  for (const Scale& scale : dataset.scales) dims.push_back(scale.name.empty() ? "?" : scale.name);
  std::string text = fmt::format("{} ({})", has_records ? "records" : name_of(info.type),
                                 fmt::join(info.shape.begin(), info.shape.end() - (has_records ? 1 : 0), ", "));
  if (std::ranges::count(dims, "?") < std::ssize(dims)) text += fmt::format(" [{}]", join(dims));
  if (!info.chunk.empty()) text += fmt::format(", in chunks of ({})", fmt::join(info.chunk, ", "));
  if (const std::string units = text_of(dataset.attributes, "units"); !units.empty()) text += ", units " + units;
  if (const std::string packing = packing_of(dataset).describe(); !packing.empty()) text += ", packed with " + packing;
  if (!dataset.own_packing.empty()) text += ", packed with " + dataset.own_packing;
  if (const auto absence = absence_in(*dataset.source)) {
    const auto range = present_range(*dataset.source);
    text += range ? fmt::format("; whole in {}:{} of axis {}", range->start, range->end, range->axis) : "; incomplete";
    text += ": " + without_start(absence->cause);
  }
  return printable(text);
}

std::string print_outline(const std::string& name, const Outline& outline) {
  if (outline.texts.empty() || !outline.shape)
    return printable(fmt::format("{}: {}", name, kind_and_shape(outline))) + "\n";
  const Shape& shape = *outline.shape;
  if (shape.empty()) {  // It may be a whole document, so its lines stay lines.
    std::string text;
    for (std::string_view rest = outline.texts[0]; text.empty() || !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      text += printable(line) + "\n";
      rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    }
    return text;
  }
  Strings rows;
  for (auto row = outline.texts.begin(); row != outline.texts.end(); row += shape.back())
    rows.push_back(printable(fmt::format("[{}]", fmt::join(row, row + shape.back(), ", "))));
  return join(rows, "\n") + "\n";
}

std::string describe_meanings(const Outline& outline) {
  return outline.meanings.empty() ? "" : printable("an enum in which " + join(outline.meanings));
}

std::optional<Outline> outline_in(const Format& format, const std::string& file, const std::string& name) try {
  if (auto outline = format.outline(file, name)) return outline;
  auto labels = format.labels(file, name);
  if (!labels) return std::nullopt;
  const Index count = std::ssize(*labels);
  return Outline{Outline::kText, Shape{count}, false, count > Outline::kMostTexts ? Strings{} : std::move(*labels)};
} catch (const Error&) {
  return std::nullopt;  // Opening it says why.
}

std::string list_datasets(const Format& format, const std::string& file) {
  const Strings names = format.datasets(file);
  std::size_t width = 0;
  for (const std::string& name : names) width = std::max(width, printable(name).size());
  std::string text =
      fmt::format("{}: {}{}\n", printable(file), format.name(), format.provenance(file) ? ", an output of ferry" : "");
  for (const std::string& name : names)
    text += fmt::format("  {:{}}  {}\n", printable(name), width,
                        printable(describe_any(format, file, name, names.size() == 1)));
  return text;
}

}  // namespace ferry::detail
