// What the formats for images share.
#pragma once

#include "io/format.hpp"

namespace ferry::detail {

/// What a TIFF or PNG file says of itself, as JSON. tifffile knows `shape`.
std::string describe_image(const OutputDataset& image, const Attributes& attributes);
/// The attributes in such a text; none in any other.
Attributes attributes_of_image(std::string_view description);

struct ImageEncoder {
  /// The bytes of a file that holds `image`, with a blank seal.
  std::string (*encode)(const OutputDataset& image, const std::string& description,
                        std::span<const std::byte> elements);
  /// Gives such a file another description.
  void (*redescribe)(std::string& bytes, const std::string& description);
};

/// For an output whose files are each encoded at once: one, or a Series. The first has all of the provenance, and
/// appears last.
std::unique_ptr<OutputWriter> image_writer(const fs::path& path, std::vector<OutputDataset> datasets,
                                           ImageEncoder encoder);

/// A file's attributes and its one dataset's, and its provenance.
Attributes all_attributes(const OutputLayout& layout);

}  // namespace ferry::detail
