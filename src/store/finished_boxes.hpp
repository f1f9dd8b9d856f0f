// A tile's number means something only in its plan. A box of an output means the same in every plan.
#pragma once

#include "io/sink.hpp"
#include "plan/plan.hpp"
#include "store/run_state.hpp"

namespace ferry::detail {

/// What the tiles' cores hold of an array that every axis cuts. A range of tiles takes under two boxes for each axis.
std::vector<Box> boxes_of_tiles(const Array& array, const Tiling& tiling, const TileSet& tiles);
/// The tiles whose part of the array lies wholly within `boxes`.
TileSet tiles_within(const Array& array, const Tiling& tiling, const BoxSet& boxes);

/// Passes on only what an output still lacks. Its checksum and its list of chunks need each element exactly once.
class RemainderSink final : public Sink {
 public:
  RemainderSink(Sink& next, BoxSet finished) : next_(next), finished_(std::move(finished)) {}

  void write(Index tile, const Box& core, const std::byte* data, const Box& data_box) override {
    for (const Box& part : finished_.missing_from(core)) next_.write(tile, part, data, data_box);
  }
  [[nodiscard]] Shape chunk() const override { return next_.chunk(); }
  [[nodiscard]] const BoxSet& finished() const { return finished_; }

 private:
  Sink& next_;
  BoxSet finished_;
};

/// The work of a plan that only the finished parts of outputs need, and that a run which starts with them leaves out.
class SkippedWork {
 public:
  SkippedWork(const Program& program, const Plan& plan, const RunState& start);

  /// Of the plan's own stages, not those in loops.
  [[nodiscard]] bool has(const Stage& stage) const { return stages_.contains(&stage); }
  /// None if the pass also leaves something for later passes.
  [[nodiscard]] TileSet tiles_of(const Pass& pass) const;
  /// Those that the run does not compute: the skipped ones, and those that `start` has done.
  [[nodiscard]] Index tile_count() const { return tile_count_; }

 private:
  std::set<const Stage*> stages_;
  std::map<const Pass*, TileSet> tiles_;
  Index tile_count_ = 0;
};

}  // namespace ferry::detail
