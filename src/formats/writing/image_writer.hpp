// What the formats for images share.
#pragma once

#include "formats/format.hpp"

namespace ferry::detail {

/// What a TIFF or PNG file says of itself, as JSON. tifffile knows `shape`.
std::string describe_image(const OutputDataset& image, const Attributes& attributes);
/// The attributes in such a text, or in OME-XML that holds one; none in any other.
Attributes attributes_of_image(std::string_view description);
/// A file's attributes and its one dataset's, and its provenance.
Attributes all_attributes(const OutputLayout& layout);

struct ImageEncoder {
  /// The bytes of a file that holds `image`, with a blank seal.
  std::function<std::string(const OutputDataset& image, const std::string& description,
                            std::span<const std::byte> elements)>
      encode;
  /// Gives such a file another description.
  void (*redescribe)(std::string& bytes, const std::string& description);
  std::function<std::string(const OutputDataset& image, const OutputLayout& layout)> describe =
      [](const OutputDataset& image, const OutputLayout& layout) {
        return describe_image(image, all_attributes(layout));
      };
};

/// For an output whose files are each encoded at once: one, or a Series. The first has all of the provenance, and
/// appears last.
std::unique_ptr<OutputWriter> image_writer(const OutputPaths& paths, std::vector<OutputDataset> datasets,
                                           ImageEncoder encoder);

}  // namespace ferry::detail
