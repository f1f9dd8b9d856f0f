#pragma once

#include <optional>

#include "core/box.hpp"
#include "core/text.hpp"

namespace ferry::detail {

/// What can be said of any dataset, also of one that no job can read.
struct Outline {
  static constexpr Index kMostTexts = 256;
  static constexpr Index kMostTextBytes = Index{1} << 22U;
  static constexpr const char* kText = "text";

  std::string kind;            ///< Of its elements, in words.
  std::optional<Shape> shape;  ///< None for HDF5's null dataspace. A row of characters counts as one string.
  bool has_numbers = false;    ///< Whether its type and shape are ones that Format::open takes.
  Strings texts;               ///< All its strings, unless they are too many or too long.
  Strings meanings;            ///< Of an enum's numbers, as "0 is OFF".
};

}  // namespace ferry::detail
