// The OME-XML of an output.
#pragma once

#include "formats/tiff/paging.hpp"
#include "metadata/dataset.hpp"

namespace ferry::detail::tiff {

/// OME's name for it. Throws if it has none.
const char* ome_type(DType type);

/// In the schema of 2016-06. What `describe_image` gives is in an annotation.
std::string describe_ome(const Paging& paging, const OutputDataset& image, const OutputLayout& layout);

/// If ferry has written the file whose XML that is, gives its image the attributes and the dims that it had.
void restore_own_dims(OpenedDataset& image, std::string_view xml);

/// What opening the file will give, with zeros for its values.
OpenedDataset as_read_back(const Paging& paging, const OutputDataset& image, const OutputLayout& layout);

}  // namespace ferry::detail::tiff
