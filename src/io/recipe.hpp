#pragma once

#include "io/selection.hpp"
#include "system/file.hpp"

namespace ferry::detail {

/// A dataset as it was found. No file needs to be open to have one.
struct StoredName {
  std::string file;
  std::string name;
  std::string field;  ///< One member of a compound, or empty.
  std::string label;  ///< Names it in errors.
  std::string home;   ///< The file that it is in, after any external link.
  std::string stamp;  ///< Of both files.
  std::string format = "HDF5";
  bool is_growing = false;  ///< Whether a SWMR writer had it. Its stamp then says only which file it is.
};

/// How to make a Source that reads the same, in another process.
struct Recipe {
  enum class Kind { kStored, kSelection, kMosaic, kAbsent };
  Kind kind = Kind::kStored;
  DatasetInfo info;
  StoredName stored;
  std::vector<Recipe> parts;              ///< A selection's source, or a mosaic's pieces.
  std::vector<std::vector<Picks>> picks;  ///< For each part.
  Element fill;
  Absence absence;
};

}  // namespace ferry::detail
