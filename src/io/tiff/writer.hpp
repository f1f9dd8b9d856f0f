#pragma once

#include "io/output_writer.hpp"

namespace ferry::detail::tiff {

/// The part of an array of that shape which one page holds.
Shape page_of(Shape shape);

/// The bytes of a file whose pages are the last two axes of `image`.
std::string encode_file(const OutputDataset& image, const std::string& description,
                        std::span<const std::byte> elements);
void redescribe_file(std::string& bytes, const std::string& description);

/// For one file of any size. Without compression all ranks write their pages in place. With it they compress them, and
/// the first rank puts those together.
std::unique_ptr<OutputWriter> stack_writer(const fs::path& path, std::vector<OutputDataset> datasets);

}  // namespace ferry::detail::tiff
