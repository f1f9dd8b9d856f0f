#include "formats/tiff/ome_xml.hpp"

#include <cmath>
#include <pugixml.hpp>
#include "core/error.hpp"
#include "core/utf8.hpp"

namespace ferry::detail::tiff {
namespace {

using XmlNode = pugi::xml_node;
using Modulos = std::map<std::string, std::map<char, Modulo>>;  // By their annotation's ID.

// Without the prefix of its namespace.
std::string_view local_name(XmlNode node) {
  const std::string_view name = node.name();
  return name.substr(name.find(':') + 1);
}

std::vector<XmlNode> children_called(XmlNode parent, std::string_view name) {
  std::vector<XmlNode> found;
  for (const XmlNode child : parent.children()) {
    if (local_name(child) == name) found.push_back(child);
  }
  return found;
}

XmlNode child_called(XmlNode parent, std::string_view name) {
  return parent.find_child([&](XmlNode child) { return local_name(child) == name; });
}

// pugixml neither recurses nor expands a document's own entities, and opens no file that one names.
pugi::xml_parse_result load_xml(pugi::xml_document& document, std::string_view text) {
  return document.load_buffer(text.data(), text.size(), pugi::parse_default | pugi::parse_doctype, pugi::encoding_utf8);
}

// Some programs write Latin-1, whatever they declare.
std::string text_in(XmlNode node, const std::string& attribute, const char* otherwise = "") {
  return from_latin1_where_stray(node.attribute(attribute.c_str()).as_string(otherwise));
}

double real_in(XmlNode node, const std::string& attribute, double otherwise) {
  return to_double(parse_number(trim(node.attribute(attribute.c_str()).value())).value_or(otherwise));
}

Index count_in(XmlNode node, const std::string& attribute, Index least, std::optional<Index> otherwise = {}) {
  const pugi::xml_attribute found = node.attribute(attribute.c_str());
  if (found.empty() && otherwise) return *otherwise;
  if (found.empty()) fail("its OME-XML has {} without {}", local_name(node), attribute);
  const auto count = to_integer(parse_number(trim(found.value())).value_or(0.5));
  if (!count || *count < least || *count > INT32_MAX) {
    fail("its OME-XML has {}=\"{}\", which is no whole number from {} to {}", attribute,
         printable(std::string_view(found.value()).substr(0, 40)), least, INT32_MAX);
  }
  return static_cast<Index>(*count);
}

std::string capital_of(char axis) { return {static_cast<char>(axis - 'a' + 'A')}; }

std::map<char, Modulo> modulo_in(XmlNode annotation) {
  std::map<char, Modulo> all;
  for (const char axis : {'t', 'c', 'z'}) {
    const XmlNode along =
        child_called(child_called(child_called(annotation, "Value"), "Modulo"), "ModuloAlong" + capital_of(axis));
    if (along.empty()) continue;
    const double steps = (real_in(along, "End", 0) - real_in(along, "Start", 0)) / real_in(along, "Step", 1);
    const double size = along.attribute("Start").empty() ? static_cast<double>(children_called(along, "Label").size())
                                                         : std::round(steps) + 1;
    if (!(size >= 1 && size <= INT32_MAX)) fail("its OME-XML has a {} of {} values", local_name(along), size);
    const std::string type = text_in(along, "Type", "other");
    all[axis] = {type == "lambda" ? "wavelength" : type, static_cast<Index>(size)};
  }
  return all;
}

TiffData tiff_data_in(XmlNode node) {
  const XmlNode uuid = child_called(node, "UUID");
  // PlaneCount was NumPlanes before 2008.
  const Index count = count_in(node, "NumPlanes", 0, node.attribute("IFD").empty() ? 0 : 1);
  TiffData data{{},
                count_in(node, "IFD", 0, 0),
                count_in(node, "PlaneCount", 0, count),
                std::string(trim(uuid.text().get())),
                uuid.attribute("FileName").value()};
  for (const char axis : {'t', 'c', 'z'}) data.first[axis] = count_in(node, "First" + capital_of(axis), 0, 0);
  return data;
}

OmeImage image_in(XmlNode node, const Modulos& modulos) {
  const XmlNode pixels = child_called(node, "Pixels");
  OmeImage image{.name = text_in(node, "Name")};
  const std::string order = lower_case(text_in(pixels, "DimensionOrder"));
  if (!order.starts_with("xy") || !std::ranges::is_permutation(order, std::string_view("xyzct")))
    fail("its OME-XML has the DimensionOrder '{}'", printable(text_in(pixels, "DimensionOrder").substr(0, 40)));
  image.order.assign(order.rbegin(), order.rend() - 2);
  for (const char axis : order) {
    image.size[axis] = count_in(pixels, "Size" + capital_of(axis), 1);
    const std::string step = axis == 't' ? "TimeIncrement" : "PhysicalSize" + capital_of(axis);
    image.calibration[axis] =
        spaced_by(real_in(pixels, step, 0), text_in(pixels, step + "Unit", axis == 't' ? "s" : "µm"));
  }
  for (const XmlNode channel : children_called(pixels, "Channel")) {
    image.samples = std::max(image.samples, count_in(channel, "SamplesPerPixel", 0, 1));
    image.channels.push_back(text_in(channel, "Name"));
  }
  for (const XmlNode data : children_called(pixels, "TiffData")) image.data.push_back(tiff_data_in(data));
  for (const XmlNode parent : {node, pixels}) {
    for (const XmlNode reference : children_called(parent, "AnnotationRef")) {
      if (const auto found = modulos.find(text_in(reference, "ID")); found != modulos.end())
        image.modulo = found->second;
    }
  }
  return image;
}

}  // namespace

// The root's tag comes after a comment at most, and pugixml keeps what it has parsed before an error.
std::optional<std::string> ome_uuid(std::string_view text) {
  const std::string_view start = text.substr(0, std::size_t{16} << 10U);
  if (start.find("OME") == std::string_view::npos || start.starts_with('{')) return std::nullopt;
  pugi::xml_document document;
  load_xml(document, start);
  if (local_name(document.document_element()) != "OME") return std::nullopt;
  return std::string(trim(document.document_element().attribute("UUID").value()));
}

OmeXml parse_ome(std::string_view text) {
  pugi::xml_document document;
  if (const pugi::xml_parse_result result = load_xml(document, text); !result)
    fail("its OME-XML is malformed at byte {}: {}", result.offset, lower_case(result.description()));
  if (!document.find_child([](XmlNode node) { return node.type() == pugi::node_doctype; }).empty())
    fail("its OME-XML has a DOCTYPE, whose entities ferry does not expand");
  const XmlNode root = document.document_element();
  OmeXml all{std::string(trim(root.attribute("UUID").value())),
             child_called(root, "BinaryOnly").attribute("MetadataFile").value()};
  Modulos modulos;
  for (const XmlNode annotation : child_called(root, "StructuredAnnotations").children()) {
    if (text_in(annotation, "Namespace").ends_with("modulo"))
      modulos[text_in(annotation, "ID")] = modulo_in(annotation);
  }
  for (const XmlNode image : children_called(root, "Image")) {
    if (!child_called(image, "Pixels").empty()) all.images.push_back(image_in(image, modulos));
  }
  return all;
}

std::string own_annotation(std::string_view text) {
  pugi::xml_document document;
  if (text.find(kOwnAnnotation) == std::string_view::npos || !load_xml(document, text)) return {};
  const XmlNode annotations = child_called(document.document_element(), "StructuredAnnotations");
  return child_called(annotations.find_child_by_attribute("Namespace", kOwnAnnotation), "Value").text().get();
}

}  // namespace ferry::detail::tiff
