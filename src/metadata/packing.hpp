// What a dataset's attributes say of its values, by the conventions of netCDF and CF, as netCDF4 reads them.
#pragma once

#include <limits>
#include "metadata/dataset.hpp"

namespace ferry::detail {

struct Packing {
  DType raw = DType::kFloat64;  ///< As `_Unsigned` has it.
  DType result = DType::kFloat64;
  double scale = 1;
  double offset = 0;
  // These are raw values. A long double holds every one.
  std::vector<long double> missing;
  long double least = -std::numeric_limits<long double>::infinity();
  long double most = std::numeric_limits<long double>::infinity();

  // In words, as `name=value`.
  Strings coding;  ///< Whatever gives a raw value its meaning. Files can be joined raw only if theirs is the same.
  Strings limits;  ///< The valid range.

  std::string refusal;      ///< Why it cannot be applied.
  Strings warnings;         ///< About marks that no value can equal.
  Corrections corrections;  ///< Those that concern a job which applies it.

  [[nodiscard]] bool is_scaled() const { return scale != 1 || offset != 0; }
  [[nodiscard]] bool has_marks() const { return !missing.empty() || !limits.empty(); }
  /// Whether unpacking makes that raw value NaN.
  [[nodiscard]] bool is_missing(const Element& element) const;
  /// Whether it is one of `missing`.
  [[nodiscard]] bool is_mark(const Element& element) const;
  /// Empty if no attribute would change a value.
  [[nodiscard]] std::string describe() const { return join(split(join(coding) + "\n" + join(limits), "\n")); }
};

Packing packing_of(const OpenedDataset& dataset);

}  // namespace ferry::detail
