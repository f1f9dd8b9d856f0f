#include "formats/tiff/ome_description.hpp"

#include <cmath>
#include <pugixml.hpp>
#include <sstream>
#include "core/error.hpp"
#include "core/utf8.hpp"
#include "formats/json_attributes.hpp"
#include "formats/tiff/description.hpp"
#include "formats/tiff/ome_planes.hpp"
#include "formats/tiff/ome_xml.hpp"
#include "formats/writing/image_writer.hpp"

namespace ferry::detail::tiff {
namespace {

constexpr const char* kOmeSchema = "http://www.openmicroscopy.org/Schemas/OME/2016-06";
// Among the annotation's attributes: a letter for each of its dims.
constexpr const char* kAxesAttribute = "ferry_axes";

// XML has no way to write most control characters, nor these two code points.
std::string as_xml_text(std::string_view any) {
  std::string text = from_latin1_where_stray(any);
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  for (const char* barred : {"\xef\xbf\xbe", "\xef\xbf\xbf"}) {
    for (std::size_t at = 0; (at = text.find(barred, at)) != std::string::npos;) text.replace(at, 3, "\xef\xbf\xbd");
  }
  return text;
}

// What OME can say of an axis's coordinates: the channels' names, or a positive step in a unit that it knows.
Calibration ome_calibration(const Paging& paging, const OutputDataset& image, const OutputLayout& layout, char axis) {
  const std::size_t i = paging.axes.find(axis);
  if (axis == 's' || i >= image.dims.size() || !layout.coordinates.contains(image.dims[i])) return {};
  const Coordinates& coordinates = layout.coordinates.at(image.dims[i]);
  if (size_of(coordinates) != paging.shape[i]) return {};
  Calibration found = calibration_of(coordinates);
  std::ranges::transform(found.labels, found.labels.begin(), as_xml_text);
  if (axis == 'c') return {.labels = found.labels};
  const std::optional<PhysicalUnit> unit = physical_unit(found.units);
  if (!unit || unit->is_time != (axis == 't') || !std::isnormal(static_cast<float>(found.step))) return {};
  // The last digits are the rounding of the coordinates.
  const int digits = coordinates.source->info().type == DType::kFloat32 ? 6 : 13;
  return spaced_by(std::stod(fmt::format("{:.{}g}", std::abs(found.step), digits)), unit->symbol);
}

/// An output as its file has it.
struct StoredImage : OutputDataset {
  std::string axes;
};

StoredImage in_stored_order(const Paging& paging, const OutputDataset& image) {
  StoredImage stored{{.info = {{}, image.info.type}}, {}};
  for (const std::size_t i : paging.stored_order()) {
    stored.info.shape.push_back(paging.shape[i]);
    stored.dims.push_back(i < image.dims.size() ? image.dims[i] : "");
    stored.axes += paging.axes[i];
  }
  return stored;
}

template <class Value>
void set_attribute(pugi::xml_node node, const std::string& name, const Value& value) {
  node.append_attribute(name.c_str()) = fmt::to_string(value).c_str();
}

void add_pixels(pugi::xml_node pixels, const Paging& paging, const OutputDataset& image, const OutputLayout& layout) {
  std::string order = "XY";
  for (const char axis : std::string(paging.axes.rbegin(), paging.axes.rend()) + "zct") {
    const auto capital = static_cast<char>(axis - 'a' + 'A');
    if (axis != 's' && order.find(capital) == std::string::npos) order += capital;
  }
  const Index samples = paging.length('s');
  set_attribute(pixels, "ID", "Pixels:0");
  set_attribute(pixels, "DimensionOrder", order);
  set_attribute(pixels, "Type", ome_type(image.info.type));
  set_attribute(pixels, "BigEndian", false);
  set_attribute(pixels, "Interleaved", samples > 1);
  for (const char capital : order) {
    const auto axis = static_cast<char>(capital - 'A' + 'a');
    set_attribute(pixels, fmt::format("Size{}", capital), paging.length(axis) * (axis == 'c' ? samples : 1));
    const Calibration spacing = ome_calibration(paging, image, layout, axis);
    if (spacing.step == 0) continue;
    const std::string name = axis == 't' ? "TimeIncrement" : fmt::format("PhysicalSize{}", capital);
    set_attribute(pixels, name, spacing.step);
    set_attribute(pixels, name + "Unit", spacing.units);
  }
  const Strings names = ome_calibration(paging, image, layout, 'c').labels;
  for (Index c = 0; c < paging.length('c'); ++c) {
    const pugi::xml_node channel = pixels.append_child("Channel");
    set_attribute(channel, "ID", fmt::format("Channel:0:{}", c));
    if (!names.empty()) set_attribute(channel, "Name", names[c]);
    set_attribute(channel, "SamplesPerPixel", samples);
  }
  const pugi::xml_node data = pixels.append_child("TiffData");
  set_attribute(data, "IFD", 0);
  set_attribute(data, "PlaneCount", paging.count());
}

}  // namespace

const char* ome_type(DType type) {
  static const std::map<DType, const char*> names{
      {DType::kInt8, "int8"},         {DType::kInt16, "int16"},
      {DType::kInt32, "int32"},       {DType::kUint8, "uint8"},
      {DType::kUint16, "uint16"},     {DType::kUint32, "uint32"},
      {DType::kFloat32, "float"},     {DType::kFloat64, "double"},
      {DType::kComplex64, "complex"}, {DType::kComplex128, "double-complex"}};
  if (!names.contains(type)) {
    fail("OME-TIFF has no {}; give it 'dtype: {}'", name_of(type),
         type == DType::kFloat16  ? "float32"
         : type == DType::kUint64 ? "uint32"
                                  : "int32");
  }
  return names.at(type);
}

// It has no UUID and no date, so that the same job gives the same bytes.
std::string describe_ome(const Paging& paging, const OutputDataset& image, const OutputLayout& layout) {
  pugi::xml_document document;
  const pugi::xml_node declaration = document.append_child(pugi::node_declaration);
  set_attribute(declaration, "version", "1.0");
  set_attribute(declaration, "encoding", "UTF-8");
  pugi::xml_node root = document.append_child("OME");
  set_attribute(root, "xmlns", kOmeSchema);
  set_attribute(root, "xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance");
  set_attribute(root, "xsi:schemaLocation", fmt::format("{0} {0}/ome.xsd", kOmeSchema));
  set_attribute(root, "Creator", "ferry");
  pugi::xml_node node = root.append_child("Image");
  set_attribute(node, "ID", "Image:0");
  set_attribute(node, "Name", as_xml_text(fs::path(image.name).filename().string()));
  add_pixels(node.append_child("Pixels"), paging, image, layout);
  set_attribute(node.append_child("AnnotationRef"), "ID", "Annotation:0");

  const StoredImage stored = in_stored_order(paging, image);
  Attributes attributes = all_attributes(layout);
  attributes.push_back({kAxesAttribute, {stored.axes}});
  pugi::xml_node annotation = root.append_child("StructuredAnnotations").append_child("CommentAnnotation");
  set_attribute(annotation, "ID", "Annotation:0");
  set_attribute(annotation, "Namespace", kOwnAnnotation);
  annotation.append_child("Value").text() = describe_image(stored, attributes).c_str();
  std::ostringstream text;
  document.save(text, "", pugi::format_raw, pugi::encoding_utf8);
  return text.str();
}

void restore_own_dims(OpenedDataset& image, std::string_view xml) {
  const std::string json = own_annotation(xml);
  image.attributes = attributes_of_image(json);
  const std::string axes = text_of(image.attributes, kAxesAttribute);
  std::erase_if(image.attributes, [](const Attribute& attribute) { return attribute.name.starts_with("ferry_"); });
  const Description said = parse_description(json);
  if (axes.empty() || said.dims.size() != axes.size() || said.shape.size() != axes.size()) return;

  // Other programs keep the annotation when they crop the image, or reorder its axes.
  using Axis = std::pair<std::string, Index>;
  std::vector<Axis> then;
  std::vector<Axis> now;
  std::vector<Scale> scales(axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (said.shape[i] > 1) then.emplace_back(axes.substr(i, 1), said.shape[i]);
    scales[i].name = said.dims[i];
    const auto found = std::ranges::find(image.scales, axes.substr(i, 1), &Scale::name);
    if (found != image.scales.end() && said.shape[i] > 1) scales[i].calibration = found->calibration;
  }
  for (std::size_t i = 0; i < image.scales.size(); ++i) {
    if (const Index size = image.source->info().shape[i]; size > 1) now.emplace_back(image.scales[i].name, size);
  }
  if (now != then) return;
  image.source = reshaped(image.source, said.shape);
  image.scales = std::move(scales);
}

OpenedDataset as_read_back(const Paging& paging, const OutputDataset& image, const OutputLayout& layout) {
  const StoredImage stored = in_stored_order(paging, image);
  OpenedDataset opened{.source = constant(stored.info, {}), .attributes = image.attributes};
  for (std::size_t i = 0; i < stored.dims.size(); ++i) {
    const Index size = stored.info.shape[i];
    const Calibration written = size == 1 ? Calibration{} : ome_calibration(paging, image, layout, stored.axes[i]);
    opened.scales.push_back(
        {.name = stored.dims[i], .calibration = written.labels.empty() ? written : labelled_by(written.labels, size)});
  }
  return opened;
}

}  // namespace ferry::detail::tiff
