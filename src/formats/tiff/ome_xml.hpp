// What ferry reads of OME-XML, in any version of its schema.
#pragma once

#include <map>
#include "core/box.hpp"
#include "metadata/calibration.hpp"

namespace ferry::detail::tiff {

/// The namespace of the annotation in which ferry keeps the JSON that `describe_image` gives.
inline constexpr const char* kOwnAnnotation = "urn:ferry:image";

/// Says that consecutive pages of a file are consecutive planes.
struct TiffData {
  std::map<char, Index> first;  ///< The first plane, along t, c and z.
  Index page = 0;
  Index count = 0;  ///< 0 for all of the file's.
  std::string uuid;
  std::string file;
};

/// A further axis, which the schema has no room for, and which is the faster part of one of its own.
struct Modulo {
  std::string name;
  Index size = 1;
};

struct OmeImage {
  std::string name;
  std::string order;           ///< t, c and z, slowest first.
  std::map<char, Index> size;  ///< Along those, y and x. That of c counts each sample of a pixel.
  Index samples = 1;
  std::map<char, Calibration> calibration;
  Strings channels;
  std::map<char, Modulo> modulo;
  std::vector<TiffData> data;
};

struct OmeXml {
  std::string uuid;           ///< Of the file that it is in.
  std::string metadata_file;  ///< The file that has the images, if this has only pixels.
  std::vector<OmeImage> images;
};

/// Nothing unless the text starts as OME-XML does. Otherwise its UUID, which may be empty.
std::optional<std::string> ome_uuid(std::string_view text);
inline bool is_ome(std::string_view text) { return ome_uuid(text).has_value(); }
/// Throws if it is malformed.
OmeXml parse_ome(std::string_view text);
/// Empty if it has none, or is malformed.
std::string own_annotation(std::string_view text);

}  // namespace ferry::detail::tiff
