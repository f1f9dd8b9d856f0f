#pragma once

#include <map>
#include "metadata/dataset.hpp"

namespace ferry::detail::tiff {

/// The first page's tags that ImageJ takes a pixel's size from.
struct Resolution {
  double x = 0;  ///< Pixels for each unit; 0 if the tag is absent.
  double y = 0;
  bool is_per_centimetre = false;
};

/// The `key=value` lines that ImageJ writes in the first page's description.
class ImageJ {
 public:
  static bool has_written(std::string_view description) { return description.starts_with("ImageJ="); }
  /// `samples` are those of a pixel.
  ImageJ(std::string_view description, Index samples);

  /// The lengths above 1 of the axes that count pages, slowest first.
  [[nodiscard]] const Shape& stack() const { return stack_; }
  /// Gives the file's pages, which are open with that stack if they are as many, their names, sizes and calibration.
  void describe(OpenedDataset& pages, bool is_planar, const Resolution& resolution) const;

 private:
  [[nodiscard]] std::string text(const std::string& key, const std::string& otherwise = {}) const;
  [[nodiscard]] double number(const std::string& key, double otherwise) const;
  [[nodiscard]] Index count(const std::string& key) const;
  [[nodiscard]] Calibration calibration_along(char axis, const Resolution& resolution) const;
  void calibrate_values(OpenedDataset& pages) const;

  std::map<std::string, std::string> lines_;
  Index samples_;
  bool are_samples_channels_ = false;
  Shape stack_;
  std::string axes_;  // A letter for each of the stack's; none if the counts contradict each other.
};

}  // namespace ferry::detail::tiff
