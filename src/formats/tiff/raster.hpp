#pragma once

#include "formats/tiff/gdal.hpp"
#include "formats/tiff/handle.hpp"
#include "metadata/dataset.hpp"

namespace ferry::detail::tiff {

/// What a file's pages stand for, as GDAL reads them: by their no-data values, scales, offsets and masks.
class Raster {
 public:
  /// `tiff` is at the first page, whose shape is its planes, rows, columns and samples. `path` is empty if the file's
  /// sidecar is about another image.
  Raster(const Handle& tiff, const fs::path& path, DType type, const Shape& page);

  /// For each page in turn. It gives what that page's absent strips or tiles hold.
  Element add_page(const Handle& tiff);
  /// False for a colour image, which stays as it is stored.
  [[nodiscard]] bool wants_masks() const { return !is_colour_; }
  /// Of the page that was added last, and with a page's four axes. Its zeros mark what is missing.
  void add_mask(const SourcePtr& mask);

  /// Adds the pages of another of an image's files. The whole serves only to `describe` the image.
  void append(const Raster& other);

  /// Says it in CF's attributes or, if those cannot, in `own_packing`.
  void describe(OpenedDataset& dataset) const;
  /// The values of `stored`, whose axes are those that count pages, and then a page's four.
  [[nodiscard]] SourcePtr unpacked(const SourcePtr& stored) const;

 private:
  [[nodiscard]] Index band_count() const { return page_[0] * page_[3]; }

  DType type_;
  Shape page_;
  bool is_colour_ = false;
  std::vector<fs::path> sidecars_;  // Those that change something.
  GdalTags first_tags_;
  std::vector<std::shared_ptr<const PagePacking>> packings_;  // For each page.
  std::shared_ptr<const PagePacking> first_;
  std::map<Index, SourcePtr> masks_;  // By page.
};

}  // namespace ferry::detail::tiff
