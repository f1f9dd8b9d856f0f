#pragma once

#include "promise/sample_shape.hpp"

namespace ferry::detail {

/// One step on one sample, uncut beside cut.
class Comparison {
 public:
  /// Thrown for a step that gives two results for one call, as with random numbers or state.
  struct Unrepeatable : std::exception {};

  /// How much it means that nothing has changed.
  enum class Evidence {
    kNone,  ///< The inputs or the results are alike on both sides of every cut.
    kSome,  ///< That is so of some inputs only.
    kFull,
  };

  /// Where the data is alike across all of the sample's cuts and not elsewhere, it adds cuts there. It borrows `start`.
  Comparison(const PassStart& start, StepId id, DimId dim, Index unit, Sample sample);

  /// Whether it has inputs along the dim, and each is the same all along it.
  [[nodiscard]] bool has_uniform_inputs() const { return inputs_ > 0 && varied_inputs_ == 0; }
  /// What the cuts change beyond rounding, in words.
  std::optional<std::string> change();
  /// Once `change` has found none.
  [[nodiscard]] Evidence evidence() const;
  /// Once `change` has found one: whether it is like the rounding of a running sum, which no halo mends.
  [[nodiscard]] bool may_be_rounding() const { return may_be_rounding_; }
  /// The narrowest that mends the cuts, if one that is clearly less than the sample does.
  std::optional<Index> halo_needed();

 private:
  using Arrays = Excerpt::Arrays;

  struct Change {
    std::string text;
    bool may_be_rounding = false;
  };

  std::optional<Change> change_with(Index halo);
  [[nodiscard]] std::vector<Excerpt::Piece> pieces_with(Index halo) const;
  /// The region without the halos that a tile's results leave out.
  [[nodiscard]] Box inner_region(Index halo) const;
  /// How many integers are off by one, if rounding can explain that.
  [[nodiscard]] Index flips_of(ArrayId id, const std::vector<std::byte>& a, const std::vector<std::byte>& b) const;
  [[nodiscard]] std::optional<std::string> difference_of(const Arrays& a, const Arrays& b, const Box& region) const;
  [[nodiscard]] bool may_be_rounding(ArrayId id, const std::vector<std::byte>& a,
                                     const std::vector<std::byte>& b) const;
  /// Of an array's part in `region`, at one index along the dim.
  [[nodiscard]] std::vector<std::byte> layer_of(ArrayId id, const std::vector<std::byte>& data, const Box& region,
                                                Index at) const;
  /// Whether there is a cut across which an array's part in `region` changes by more than rounding.
  [[nodiscard]] bool varies(ArrayId id, const std::vector<std::byte>& data, const Box& region) const;
  void cut_where_it_changes(ArrayId id, const std::vector<std::byte>& data);

  const PassStart& start_;
  const Program& program_;
  const Step& step_;
  DimId dim_;
  Index unit_;
  Index halo_;
  std::set<Index> cuts_;
  Excerpt excerpt_;
  std::map<ArrayId, double> tolerances_;
  bool is_calibrated_ = false;
  int inputs_ = 0;
  int varied_inputs_ = 0;
  bool may_be_rounding_ = false;
  bool has_varied_result_ = false;
};

}  // namespace ferry::detail
