// What GDAL records of a raster's values, in two tags of a page and in the file `NAME.aux.xml`.
#pragma once

#include <map>
#include "core/attribute.hpp"

namespace ferry::detail::tiff {

inline constexpr unsigned kGdalMetadata = 42112;
inline constexpr unsigned kGdalNoData = 42113;

/// The texts of those two. A tag that is absent is empty.
struct GdalTags {
  std::string metadata;
  std::string no_data;

  bool operator==(const GdalTags&) const = default;
};

struct BandPacking {
  std::vector<Number> marks;  ///< The no-data value, and then others that it stands for. Each fits the samples' type.
  double scale = 1;
  double offset = 0;

  bool operator==(const BandPacking& other) const;
};

struct PagePacking {
  BandPacking usual;
  std::map<Index, BandPacking> bands;  ///< Those that something is said of, from 0.
  std::string damage;                  ///< Why it cannot be applied.

  [[nodiscard]] const BandPacking& of(Index band) const;
  [[nodiscard]] bool is_alike_in(Index band_count) const;
};

/// `sidecar` is the text of the `.aux.xml`, which overrides the tags.
PagePacking parse_gdal(const GdalTags& tags, std::string_view sidecar, DType type, Index band_count);

/// Puts it in the place of the CF attributes that say the same.
void set_packing(const BandPacking& packing, DType type, Attributes& attributes);
/// The reverse, for an output. NaN is the no-data value of floats that have no other.
GdalTags gdal_tags_for(const Attributes& attributes, DType type);

}  // namespace ferry::detail::tiff
