#pragma once

#include "formats/tiff/ome_xml.hpp"
#include "system/file.hpp"

namespace ferry::detail::tiff {

/// The dataset of an OME-TIFF file that is its own pages, whatever its XML says of them.
inline constexpr std::string_view kPlainPages = "/pages";

/// Whether the name is that of a set's XML, in a file by itself.
bool is_companion(const fs::path& path);
/// All of a companion, or the description of a TIFF file's first page.
std::string header_text(const fs::path& path);

/// The images of an OME-TIFF file, and the files that they are in.
class OmeSet {
 public:
  /// `text` is the file's own XML.
  OmeSet(fs::path path, std::string_view text);

  [[nodiscard]] const fs::path& path() const { return path_; }
  /// The file whose XML has the images.
  [[nodiscard]] const fs::path& master() const { return master_; }
  /// Those that have pages, numbered as tifffile's series are.
  [[nodiscard]] const std::vector<OmeImage>& images() const { return xml_.images; }
  /// One for each image.
  [[nodiscard]] Strings datasets() const;
  /// The image with that number or name. A single one has any name.
  [[nodiscard]] std::optional<std::size_t> find(const std::string& dataset) const;
  /// The same, but it throws with a list of them.
  [[nodiscard]] std::size_t choose(const std::string& dataset) const;
  /// Throws if it is missing, or is not the file that is meant.
  [[nodiscard]] fs::path file_of(const TiffData& data) const;

 private:
  fs::path path_;
  fs::path master_;
  std::string uuid_;  // That of `path_`.
  OmeXml xml_;
  bool names_one_file_ = true;
};

}  // namespace ferry::detail::tiff
