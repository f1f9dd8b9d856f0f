#include "promise/cut_test.hpp"

#include <array>

#include "promise/comparison.hpp"

namespace ferry::detail {
namespace {

using Evidence = Comparison::Evidence;
using Verdict = CutVerdict::Kind;

/// A shorter sample says too little about wider halos.
constexpr Index kLengthForHalos = 24;

struct Spot {
  double along;
  double across;
};

// Where samples are taken, until one shows something. A halo meets the data's edges in the first two.
constexpr std::array<Spot, 11> kSpots{{{0, 0.5},
                                       {1, 0.5},
                                       {0.5, 0.5},
                                       {0.25, 0.25},
                                       {0.75, 0.75},
                                       {0.125, 0.875},
                                       {0.875, 0.125},
                                       {0.375, 0.625},
                                       {0.625, 0.375},
                                       {0, 0},
                                       {1, 1}}};

class CutTest {
 public:
  CutTest(const PassStart& start, StepId id, DimId dim)
      : start_(start), step_(start.loaded.program().steps[id]), id_(id), dim_(dim), shapes_(start, id, dim) {}

  CutVerdict run() {
    if (!shapes_.is_divisible()) return {Verdict::kUnproven};
    const auto small = shapes_.small();
    if (!small) return {Verdict::kNoRoom, {}, shapes_.least_bytes() - start_.free_bytes};
    const bool can_run = attempt([&] {
      look_around(*small);
      if (!broken_ && !has_seen_data_) look_where_it_varies(*small);
    });
    if (can_run && !broken_ && (evidence_ != Evidence::kNone || !has_seen_data_)) return without_a_change();
    if (!broken_ || !broken_->halo_needed) try_planned_tiles();
    if (!broken_) return without_a_change();
    const auto shape = shapes_.long_one();
    const Index shortest = std::min<Index>(start_.reach[dim_], kLengthForHalos);
    broken_->are_halos_tried = !step_.reduce.empty() || (shape && shape->piece * shape->pieces >= shortest);
    if (shape && step_.reduce.empty()) {
      attempt([&] {
        Comparison comparison = comparison_of(at_last_place(*shape));
        if (const auto halo = comparison.change() ? comparison.halo_needed() : std::nullopt)
          broken_->halo_needed = std::max(halo, broken_->halo_needed);
      });
    }
    return {Verdict::kBroken, *broken_};
  }

 private:
  [[nodiscard]] Comparison comparison_of(Sample sample) const {
    return {start_, id_, dim_, shapes_.unit(), std::move(sample)};
  }

  [[nodiscard]] Sample at_last_place(const SampleShape& shape) const {
    return variation_ ? shapes_.place_around(shape, *variation_) : shapes_.place(shape, spot_.along, spot_.across);
  }

  [[nodiscard]] CutVerdict without_a_change() const {
    return {is_in_doubt_ ? Verdict::kUnproven : evidence_ == Evidence::kFull ? Verdict::kKept : Verdict::kUniform};
  }

  // False if a step cannot run on the sample. If it cannot run on its tiles either, the run will say why.
  bool attempt(const std::function<void()>& work) const {
    try {
      work();
      return true;
    } catch (const Error& error) {
      if (error.status() == Status::kStopped) throw;
      try {
        start_.loaded.device().make_stream()->finish();
      } catch (const Error&) {
        throw Error(
            Status::kFailed, error.place(),
            error.message() + ". That was a sample; with 'verify: false' a step gets the job's own tiles alone");
      }
      return false;
    }
  }

  void compare(Comparison& comparison, const SampleShape& shape) {
    const auto change = comparison.change();
    const auto halo = change ? comparison.halo_needed() : std::nullopt;
    if (change && (halo || !comparison.may_be_rounding())) {
      broken_ = {dim_, shape.piece, *change, halo};
    } else {
      evidence_ = std::max(evidence_, change ? Evidence::kSome : comparison.evidence());
    }
  }

  void look_around(const SampleShape& shape) {
    std::vector<Box> seen;
    int runs = 0;
    for (const Spot& spot : kSpots) {
      const bool is_at_an_edge = &spot < &kSpots[step_.halo.contains(dim_) ? 2 : 1];
      if (broken_ || (!is_at_an_edge && (evidence_ != Evidence::kNone || runs == 4))) return;
      const Sample sample = shapes_.place(shape, spot.along, spot.across);
      if (std::ranges::count(seen, sample.region) > 0) continue;
      seen.push_back(sample.region);
      Comparison comparison = comparison_of(sample);
      // Even uniform data shows a kernel that takes a tile's start for the array's.
      if (comparison.has_uniform_inputs() && runs > 0) continue;
      has_seen_data_ = has_seen_data_ || !comparison.has_uniform_inputs();
      spot_ = spot;
      ++runs;
      compare(comparison, shape);
    }
  }

  // As for a point source in a field of zeros.
  void look_where_it_varies(const SampleShape& shape) {
    variation_ = shapes_.find_variation();
    if (!variation_) return;
    Comparison comparison = comparison_of(at_last_place(shape));
    has_seen_data_ = !comparison.has_uniform_inputs();
    compare(comparison, shape);
  }

  // They have the last word, since a step may suit their length and no other, or need more than a short piece.
  void try_planned_tiles() {
    const auto shape = shapes_.as_planned();
    const bool is_cut = shapes_.tile_length() < start_.loaded.program().dims[dim_].size;
    if (!is_cut && broken_) return;
    const std::optional<BrokenPromise> suspected = std::exchange(broken_, std::nullopt);
    const auto runs = [&](bool takes_more_cuts) {
      return attempt([&] {
        Sample sample = at_last_place(*shape);
        sample.takes_more_cuts = takes_more_cuts;
        Comparison comparison = comparison_of(std::move(sample));
        compare(comparison, *shape);
      });
    };
    // More cuts may leave a piece that is too short for the step.
    const bool can_run = shape && (runs(true) || runs(false));
    if (!broken_ && !can_run && (!shape || shape->piece != shapes_.tile_length())) broken_ = suspected;
    is_in_doubt_ = suspected || !can_run;
  }

  const PassStart& start_;
  const Step& step_;
  StepId id_;
  DimId dim_;
  SampleShapes shapes_;
  Spot spot_ = kSpots[0];           // Of the last sample that the step has run on.
  std::optional<Shape> variation_;  // In place of that, if all spots were uniform.
  std::optional<BrokenPromise> broken_;
  Evidence evidence_ = Evidence::kNone;
  bool has_seen_data_ = false;
  bool is_in_doubt_ = false;
};

}  // namespace

CutVerdict test_cut(const PassStart& start, StepId id, DimId dim) {
  try {
    return CutTest(start, id, dim).run();
  } catch (const Comparison::Unrepeatable&) {
    return {Verdict::kUnproven};
  }
}

}  // namespace ferry::detail
