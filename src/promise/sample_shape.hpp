// How large a sample of a step is, and where it lies, for testing the cut along one dim.
#pragma once

#include "plan/axes.hpp"
#include "promise/excerpt.hpp"

namespace ferry::detail {

/// A region, and where it is cut along the dim under test.
struct Sample {
  Box region;
  std::set<Index> cuts;
  bool takes_more_cuts = true;
};

/// So many pieces along the dim under test, side by side.
struct SampleShape {
  Index piece = 1;
  Index pieces = 2;
  Shape lengths;  ///< Along the other dims.
};

class SampleShapes {
 public:
  /// It borrows `start`.
  SampleShapes(const PassStart& start, StepId id, DimId dim);

  /// Of the plan's tiles.
  [[nodiscard]] Index tile_length() const { return tile_[dim_]; }
  /// What each length along the dim must be a multiple of.
  [[nodiscard]] Index unit() const { return units_[dim_]; }
  /// Whether there is a cut to try. A kernel that is written for the one length that the job fixes has none.
  [[nodiscard]] bool is_divisible() const { return reach_[dim_] > unit(); }

  // Each is made smaller to fit the memory, and is nothing if it cannot be.
  /// Cheap, and within one tile unless that is short.
  [[nodiscard]] std::optional<SampleShape> small() const;
  /// Of the plan's own tiles.
  [[nodiscard]] std::optional<SampleShape> as_planned() const;
  /// Long enough to show how wide a halo must be.
  [[nodiscard]] std::optional<SampleShape> long_one() const;
  /// What the smallest sample that can show anything takes.
  [[nodiscard]] std::size_t least_bytes() const;

  /// `along` and `across` go from 0 to 1, along the dim and along the others.
  [[nodiscard]] Sample place(const SampleShape& shape, double along, double across) const;
  [[nodiscard]] Sample place_around(const SampleShape& shape, const Shape& position) const;
  /// A position at which what the step depends on changes along the dim, within the first 64 MiB of each array.
  [[nodiscard]] std::optional<Shape> find_variation() const;

 private:
  /// `start_of(dim, step, length)` gives a multiple of `step`.
  [[nodiscard]] Sample place(const SampleShape& shape, const std::function<Index(DimId, Index, Index)>& start_of) const;
  [[nodiscard]] std::optional<Shape> variation_in(ArrayId id) const;
  /// Of the step's largest array, for one index along the dim.
  [[nodiscard]] Index layer_elements(const Shape& lengths) const;
  /// One cut of a thin array may change nothing by chance.
  [[nodiscard]] Index least_pieces(const Shape& lengths) const;
  /// The longest of the other dims that stays at least `shortest`. False if there is none.
  bool halve_across(Shape& lengths, Index shortest, bool keeps_fixed) const;
  [[nodiscard]] Shape narrow_lengths() const;
  [[nodiscard]] std::optional<SampleShape> fitted(SampleShape shape, std::size_t room) const;
  [[nodiscard]] SampleShape smallest() const;
  void stay_within_a_fixed_tile();

  const PassStart& start_;
  const Program& program_;
  StepId id_;
  const Step& step_;
  DimId dim_;
  Index halo_;
  Shape reach_;
  Shape tile_;
  Shape units_;
};

}  // namespace ferry::detail
