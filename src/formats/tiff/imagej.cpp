#include "formats/tiff/imagej.hpp"

#include <charconv>
#include <cmath>
#include "core/error.hpp"
#include "core/promotion.hpp"
#include "core/utf8.hpp"

namespace ferry::detail::tiff {
namespace {

// ImageJ's numbers for the functions that calibrate values.
constexpr double kStraightLine = 0;
constexpr double kNoFunction = 20;
constexpr double kCustomFunction = 22;  // Its table is not saved.

// The lines are Java's properties: Latin-1, with `\u00B5` for any character. Other programs write UTF-8.
std::string property_text(std::string_view value) {
  std::string text = from_latin1_where_stray(value);
  for (std::size_t at = 0; (at = text.find("\\u", at)) != std::string::npos && at + 6 <= text.size(); ++at) {
    unsigned code = 0;
    const char* digits = text.data() + at + 2;
    if (std::from_chars(digits, digits + 4, code, 16).ptr == digits + 4) text.replace(at, 6, utf8_of(code));
  }
  return text;
}

}  // namespace

ImageJ::ImageJ(std::string_view description, Index samples) : samples_(samples) {
  constexpr std::size_t kLongestLine = 256;
  for (const std::string& line : split(description, "\r\n")) {
    const std::size_t sign = line.find('=');
    if (sign != std::string::npos && line.size() <= kLongestLine)
      lines_[std::string(trim(line.substr(0, sign)))] = property_text(trim(line.substr(sign + 1)));
  }
  const Index images = count("images");
  // ImageJ does so for 48-bit colour, and Bio-Formats for any.
  are_samples_channels_ =
      samples > 1 && count("channels") == samples && images == volume({count("frames"), count("slices")});
  const std::map<char, Index> lengths{
      {'t', count("frames")}, {'z', count("slices")}, {'c', are_samples_channels_ ? 1 : count("channels")}};
  std::string order = lower_case(text("order"));
  if (order.starts_with("xy")) order = order.substr(2, 3);
  if (!std::ranges::is_permutation(order, std::string_view("czt"))) order = "czt";
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (lengths.at(*axis) == 1) continue;
    stack_.push_back(lengths.at(*axis));
    axes_ += *axis;
  }
  if (images > 1 && volume(stack_) != images) {
    stack_ = {images};
    axes_.clear();
  }
}

std::string ImageJ::text(const std::string& key, const std::string& otherwise) const {
  const auto found = lines_.find(key);
  return found == lines_.end() ? otherwise : found->second;
}

double ImageJ::number(const std::string& key, double otherwise) const {
  return to_double(parse_number(text(key)).value_or(otherwise));
}

Index ImageJ::count(const std::string& key) const {
  const double value = number(key, 1);
  return value >= 1 && value <= INT32_MAX ? static_cast<Index>(value) : 1;
}

Calibration ImageJ::calibration_along(char axis, const Resolution& resolution) const {
  if (axis == 't') return spaced_by(number("finterval", 0), text("tunit", "s"));
  const std::string name(1, axis);
  const std::string unit = text(name + "unit", text("unit"));
  if (axis == 'c' || axis == 's' || unit.empty() || unit == "pixel" || unit == "pixels") return {};
  // ImageJ leaves out a spacing of 1.
  double step = axis == 'z' ? std::abs(number("spacing", 1)) : 1 / (axis == 'x' ? resolution.x : resolution.y);
  if (axis != 'z' && resolution.is_per_centimetre && unit == "um") step *= 1e4;
  return spaced_by(step, unit, (0 - number(name + "origin", 0)) * step);
}

void ImageJ::calibrate_values(OpenedDataset& pages) const {
  const DType type = pages.source->info().type;
  const double function = number("cf", kNoFunction);
  if (samples_ > 1 || !is_integer(type) || size_of(type) > 2 || function == kNoFunction || function == kCustomFunction)
    return;
  const double scale = number("c1", NAN);
  // ImageJ adds 32768 to signed samples as it reads them, and calibrates those sums.
  const double lowest = number("c0", NAN);
  const double offset = lowest + (type == DType::kInt16 ? 32768 * scale : 0);
  if (function == kStraightLine && (!std::isfinite(scale) || !std::isfinite(offset))) return;
  const double highest = lowest + (scale * (size_of(type) == 1 ? UINT8_MAX : UINT16_MAX));
  if (function != kStraightLine || (text("zeroclip") == "true" && std::min(lowest, highest) < 0)) {
    // Unpacking refuses a scale that is text, and quotes it.
    pages.attributes.push_back({"scale_factor",
                                {fmt::format("ImageJ's calibration cf={}{}, not a straight line", text("cf"),
                                             function == kStraightLine ? " with zeroclip" : "")}});
    return;
  }
  if (scale == 1 && offset == 0) return;
  const bool fits_float32 = scale == 1 && offset == std::round(offset) && std::abs(offset) < 0x1p23;
  for (const auto& [name, value] : {std::pair{"scale_factor", scale}, {"add_offset", offset}})
    pages.attributes.push_back({name, {}, {value}, fits_float32 ? DType::kFloat32 : DType::kFloat64});
  if (const std::string unit = text("vunit"); !unit.empty() && lower_case(unit) != "gray value")
    pages.attributes.push_back({"units", {unit}});
  pages.corrections.insert(Correction::kTiffUnpacking);
}

void ImageJ::describe(OpenedDataset& pages, bool is_planar, const Resolution& resolution) const {
  const Shape& shape = pages.source->info().shape;
  const std::string colours = samples_ == 1 ? "" : are_samples_channels_ ? "c" : "s";
  std::string axes = is_planar ? colours + "yx" : "yx" + colours;
  if (!axes_.empty() && Shape(shape.begin(), shape.end() - std::ssize(axes)) == stack_) {
    axes.insert(0, axes_);
    Shape usual;  // Earlier releases took this order for granted.
    for (const char* key : {"frames", "slices", "channels"}) {
      if (count(key) > 1) usual.push_back(count(key));
    }
    if (are_samples_channels_) usual = {count("images")};
    if (usual != stack_) pages.corrections.insert(Correction::kMicroscopeAxes);
  }
  for (std::size_t i = 0; i < axes.size(); ++i) {
    pages.scales[shape.size() - axes.size() + i] = {
        .name = std::string(1, axes[i]), .calibration = calibration_along(axes[i], resolution), .is_implied = true};
  }
  calibrate_values(pages);
}

}  // namespace ferry::detail::tiff
