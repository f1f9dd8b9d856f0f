#include "formats/tiff/gdal.hpp"

#include <fmt/format.h>
#include <bit>
#include <cfloat>
#include <cmath>
#include <pugixml.hpp>
#include <sstream>

namespace ferry::detail::tiff {
namespace {

// Writers have used their locale's decimal comma and MSVC's spellings, and have rounded the largest double upwards.
std::optional<Number> parse_gdal_number(std::string_view given) {
  std::string text = lower_case(trim(given));
  std::ranges::replace(text, ',', '.');
  const double sign = text.starts_with('-') ? -1 : 1;
  if (text.find("1.#inf") <= 1) return sign * HUGE_VAL;
  if (text.find("1.#") <= 1) return double{NAN};
  if (const auto number = parse_number(text)) return number;
  if (text.find("1.797") <= 1 && text.ends_with("308")) return sign * DBL_MAX;
  return std::nullopt;
}

// The extreme float is the usual mark, and the tag and the pixels often have it rounded to different digits.
std::vector<Number> marks_for(const Number& no_data, DType type) {
  std::vector<Number> marks;
  const auto add = [&](const Number& number) {
    const auto element = to_element(number, type);
    if (element && std::ranges::count(marks, to_number(*element, type)) == 0)
      marks.push_back(to_number(*element, type));
  };
  add(no_data);
  const double value = to_double(no_data);
  const bool is_double = type == DType::kFloat64;
  if (!std::isfinite(value) || (!is_double && type != DType::kFloat32)) return marks;
  if (marks.empty()) add(std::copysign(HUGE_VAL, value));
  if (std::abs(value) >= (is_double ? 1.797e308 : 3.39e38)) {
    for (const double extreme : is_double ? std::array{DBL_MAX, 1.797693e308, 1.79769e308}
                                          : std::array{double{FLT_MAX}, 3.402823e38, 3.40282e38})
      add(std::copysign(extreme, value));
  } else if (std::abs(value) >= FLT_MIN && std::abs(value) <= FLT_MAX) {
    add(double{static_cast<float>(value)});  // Doubles that were floats keep their old mark.
  }
  return marks;
}

class GdalParser {
 public:
  GdalParser(DType type, Index band_count) : type_(type), band_count_(band_count) {}

  void read_tags(const GdalTags& tags) {
    read_no_data(tags.no_data, "its tag GDAL_NODATA", page.usual);
    const std::string place = "its tag GDAL_METADATA";
    const pugi::xml_document xml = parse(tags.metadata, place);
    for (const pugi::xml_node item : xml.child("GDALMetadata").children("Item")) {
      const std::string role = lower_case(item.attribute("role").value());
      BandPacking* own = role == "scale" || role == "offset" ? band(item.attribute("sample").as_llong(-1)) : nullptr;
      if (own != nullptr) read_factor(item, place, role == "scale" ? own->scale : own->offset);
    }
  }

  void read_sidecar(std::string_view text) {
    const std::string place = "its .aux.xml file";
    const pugi::xml_document xml = parse(text, place);
    for (const pugi::xml_node node : xml.child("PAMDataset").children("PAMRasterBand")) {
      BandPacking* own = band(Index{node.attribute("band").as_int()} - 1);
      if (own == nullptr) continue;
      // The text has 15 digits, so GDAL adds the bytes of a value that needs more.
      const std::string bytes = node.child("NoDataValue").attribute("le_hex_equiv").value();
      const auto bits = bytes.size() == 16 ? parse_number("0x" + bytes) : std::nullopt;
      read_no_data(bits ? to_string(std::bit_cast<double>(
                              __builtin_bswap64(static_cast<std::uint64_t>(to_integer(*bits).value_or(0)))))
                        : node.child_value("NoDataValue"),
                   place, *own);
      if (node.child("Scale").empty() && node.child("Offset").empty()) continue;
      *own = {own->marks};
      read_factor(node.child("Scale"), place, own->scale);
      read_factor(node.child("Offset"), place, own->offset);
    }
  }

  PagePacking page;

 private:
  // Most of this XML is statistics, whose damage does not matter.
  pugi::xml_document parse(std::string_view text, const std::string& place) {
    pugi::xml_document xml;
    const std::string lower = lower_case(text);
    if (std::ranges::none_of(std::array{"scale", "offset", "nodatavalue"},
                             [&](const char* word) { return lower.find(word) != std::string::npos; }))
      return xml;
    if (const pugi::xml_parse_result result = xml.load_buffer(text.data(), text.size()); !result)
      page.damage = fmt::format("{} is damaged XML ({})", place, result.description());
    return xml;
  }

  BandPacking* band(Index number) {
    return number < 0 || number >= band_count_ ? nullptr : &page.bands.try_emplace(number, page.usual).first->second;
  }

  // A word such as `none` marks nothing.
  void read_no_data(std::string_view text, const std::string& place, BandPacking& to) {
    if (const auto number = parse_gdal_number(text)) {
      to.marks = marks_for(*number, type_);
    } else if (text.find_first_of("0123456789") != std::string::npos) {
      page.damage = fmt::format("{} gives the no-data value '{:.40}', which is no number", place, text);
    }
  }

  void read_factor(const pugi::xml_node& node, const std::string& place, double& to) {
    if (node.empty()) return;
    if (const auto number = parse_gdal_number(node.child_value()); number && std::isfinite(to_double(*number))) {
      to = to_double(*number);
    } else {
      page.damage = fmt::format("{} gives the scale or offset '{:.40}', which is no number", place, node.child_value());
    }
  }

  DType type_;
  Index band_count_;
};

std::optional<Number> first_number(const Attributes& attributes, std::string_view name) {
  const Attribute* attribute = find_attribute(attributes, name);
  return attribute == nullptr || attribute->numbers.empty() ? std::nullopt : std::optional(attribute->numbers[0]);
}

}  // namespace

bool BandPacking::operator==(const BandPacking& other) const {
  return scale == other.scale && offset == other.offset &&
         std::ranges::equal(marks, other.marks, [](const Number& a, const Number& b) {
           return a == b || (std::isnan(to_double(a)) && std::isnan(to_double(b)));
         });
}

const BandPacking& PagePacking::of(Index band) const {
  const auto found = bands.find(band);
  return found == bands.end() ? usual : found->second;
}

bool PagePacking::is_alike_in(Index band_count) const {
  return (std::ssize(bands) == band_count || usual == of(0)) &&
         std::ranges::all_of(bands, [&](const auto& band) { return band.second == of(0); });
}

PagePacking parse_gdal(const GdalTags& tags, std::string_view sidecar, DType type, Index band_count) {
  GdalParser parser(type, band_count);
  parser.read_tags(tags);
  parser.read_sidecar(sidecar);
  return std::move(parser.page);
}

void set_packing(const BandPacking& packing, DType type, Attributes& attributes) {
  const auto set = [&](const std::string& name, std::vector<Number> numbers, DType own) {
    std::erase_if(attributes, [&](const Attribute& attribute) { return attribute.name == name; });
    const bool is_list = numbers.size() > 1;
    if (!numbers.empty()) attributes.push_back({name, {}, std::move(numbers), own, is_list});
  };
  const auto unless = [](double value, double neutral) {
    return value == neutral ? std::vector<Number>{} : std::vector<Number>{value};
  };
  set("scale_factor", unless(packing.scale, 1), DType::kFloat64);
  set("add_offset", unless(packing.offset, 0), DType::kFloat64);
  if (packing.marks.empty() || std::isnan(to_double(packing.marks[0]))) return;
  set("_FillValue", {packing.marks[0]}, type);
  if (packing.marks.size() > 1 && find_attribute(attributes, "missing_value") == nullptr)
    set("missing_value", {packing.marks.begin() + 1, packing.marks.end()}, type);
}

GdalTags gdal_tags_for(const Attributes& attributes, DType type) {
  GdalTags tags{.no_data = kind_of(type) == Kind::kFloat ? "nan" : ""};
  for (const char* name : {"missing_value", "_FillValue"}) {
    const auto mark = first_number(attributes, name);
    if (const auto element = mark ? to_element(*mark, type) : std::nullopt)
      tags.no_data = to_string(to_number(*element, type));
  }
  pugi::xml_document xml;
  pugi::xml_node root = xml.append_child("GDALMetadata");
  const auto add = [&](const char* name, const std::string& text) {
    pugi::xml_node item = root.append_child("Item");
    item.append_attribute("name") = name;
    item.append_attribute("sample") = 0;
    item.append_attribute("role") = lower_case(name).c_str();
    item.text() = text.c_str();
  };
  if (const auto offset = first_number(attributes, "add_offset")) add("OFFSET", to_string(*offset));
  if (const auto scale = first_number(attributes, "scale_factor")) add("SCALE", to_string(*scale));
  if (root.first_child().empty()) return tags;
  std::ostringstream text;
  root.print(text, "", pugi::format_raw);
  tags.metadata = text.str();
  return tags;
}

}  // namespace ferry::detail::tiff
