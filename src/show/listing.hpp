// What `ferry show` says of datasets without reading their numbers.
#pragma once

#include "formats/format.hpp"

namespace ferry::detail {

/// Such as `text (3)`.
std::string kind_and_shape(const Outline& outline);
/// Its type, shape, dims, chunks, units and packing, and any part that it lacks.
std::string describe_dataset(const OpenedDataset& dataset);
/// Of one that has no numbers: its strings if they are few, and otherwise what it is.
std::string print_outline(const std::string& name, const Outline& outline);
/// What an enum's numbers stand for; empty for any other dataset.
std::string describe_meanings(const Outline& outline);

/// Nothing if the format has none for the dataset, or it cannot be found.
std::optional<Outline> outline_in(const Format& format, const std::string& file, const std::string& name);

/// A line for each dataset.
std::string list_datasets(const Format& format, const std::string& file);

}  // namespace ferry::detail
