#include "store/finished_boxes.hpp"

namespace ferry::detail {
namespace {

// How many tiles there are in all, then in one step along each axis.
Shape strides_of(const Tiling& tiling) {
  Shape strides{tiling.count()};
  for (const Index count : tiling.counts()) strides.push_back(strides.back() / count);
  return strides;
}

// The tiles must fill a box.
Box box_of_range(const Array& array, const Tiling& tiling, TileRange tiles) {
  return enclose(array.box_in(tiling.region(tiles.first, Extent::kCore)),
                 array.box_in(tiling.region(tiles.last - 1, Extent::kCore)));
}

// Halving takes time for the edges of the boxes, and none for the tiles inside and outside them.
void add_tiles_within(const Array& array, const Tiling& tiling, TileRange tiles, const BoxSet& boxes, TileSet& within) {
  const Box box = box_of_range(array, tiling, tiles);
  const BoxSet near = boxes.touching(box);
  if (near.covers(box)) return within.add(tiles);
  if (near.boxes.empty() || tiles.size() == 1) return;
  const Shape strides = strides_of(tiling);
  const Index unit = *std::ranges::find_if(strides, [&](Index stride) { return stride < tiles.size(); });
  const Index middle = tiles.first + (tiles.size() / unit / 2 * unit);
  add_tiles_within(array, tiling, {tiles.first, middle}, near, within);
  add_tiles_within(array, tiling, {middle, tiles.last}, near, within);
}

struct StageUses {
  std::set<ArrayId> read;
  std::set<ArrayId> written;
  bool has_checks = false;

  void add(const Program& program, const Stage& stage) {
    if (const auto* loop = std::get_if<Loop>(&stage)) {
      for (const Stage& inner : loop->body) add(program, inner);
      return;
    }
    for (const StepId id : std::get<Pass>(stage).steps) {
      const Step& step = program.steps[id];
      for (const auto* arrays : {&step.tiled, &step.whole, &step.gathered, &step.scalars})
        read.insert(arrays->begin(), arrays->end());
      written.insert(step.writes.begin(), step.writes.end());
      has_checks = has_checks || !step.checks.empty();
    }
  }

  [[nodiscard]] bool writes_any_of(const std::set<ArrayId>& arrays) const {
    return std::ranges::any_of(written, [&](ArrayId id) { return arrays.contains(id); });
  }
};

TileSet finished_tiles(const Program& program, const Pass& pass, const RunState& state) {
  const TileRange all{0, pass.tiling.count()};
  if (pass.results.empty() || all.size() == 0) return {};
  TileSet needed;
  for (const Result& result : pass.results) {
    if (result.storages != std::vector{Storage::kOutput}) return {};
    if (state.finished.contains(result.array)) continue;
    const auto boxes = state.boxes.find(result.array);
    if (boxes == state.boxes.end()) return {};
    needed.add(tiles_within(program.arrays[result.array], pass.tiling, boxes->second).missing_from(all));
  }
  return needed.missing_from(all);
}

}  // namespace

std::vector<Box> boxes_of_tiles(const Array& array, const Tiling& tiling, const TileSet& tiles) {
  std::vector<Box> boxes;
  if (tiles.ranges.empty()) return boxes;
  const Shape strides = strides_of(tiling);
  for (TileRange rest : tiles.ranges) {
    while (rest.size() > 0) {
      const auto unit = std::ranges::find_if(
          strides, [&](Index stride) { return rest.first % stride == 0 && stride <= rest.size(); });
      const Index row = unit == strides.begin() ? *unit : *(unit - 1);
      const Index last = std::min(rest.last / *unit * *unit, round_up(rest.first + 1, row));
      boxes.push_back(box_of_range(array, tiling, {rest.first, last}));
      rest.first = last;
    }
  }
  return boxes;
}

TileSet tiles_within(const Array& array, const Tiling& tiling, const BoxSet& boxes) {
  TileSet within;
  if (tiling.count() > 0) add_tiles_within(array, tiling, {0, tiling.count()}, boxes, within);
  return within;
}

SkippedWork::SkippedWork(const Program& program, const Plan& plan, const RunState& start) : tile_count_(start.tiles) {
  if (!program.segment.is_last || (start.finished.empty() && start.boxes.empty())) {
    if (start.first_step) tile_count_ += start.done.count();
    return;
  }
  const Index first = start.position.empty() ? 0 : start.position.front();
  std::set<ArrayId> for_any_output;
  std::set<ArrayId> still_needed = program.segment.kept;
  for (const auto& [id, save] : plan.saves) {
    for_any_output.insert(id);
    if (start.finished.contains(id)) continue;
    still_needed.insert(id);
    tiles_[&save] = finished_tiles(program, save, start);
  }
  bool has_later_work = false;
  for (Index i = std::ssize(plan.stages); i-- > first;) {
    const Stage& stage = plan.stages[static_cast<std::size_t>(i)];
    StageUses uses;
    uses.add(program, stage);
    // A stage that leads to no output is there to check something, and a check may concern a later stage's values.
    const bool must_run = !uses.writes_any_of(for_any_output) || (uses.has_checks && has_later_work);
    const bool is_under_way = i == first && (start.position.size() > 1 || start.done.count() > 0);
    const bool is_needed = must_run || is_under_way || uses.writes_any_of(still_needed);
    for_any_output.insert(uses.read.begin(), uses.read.end());
    if (is_needed) still_needed.merge(uses.read);
    if (!is_needed) stages_.insert(&stage);
    has_later_work = has_later_work || is_needed;

    TileSet spared = i == first ? start.done : TileSet{};
    if (const auto* pass = std::get_if<Pass>(&stage)) {
      if (!is_needed) spared.add({0, pass->tiling.count()});
      if (is_needed && !must_run) spared.add(tiles_[pass] = finished_tiles(program, *pass, start));
    }
    tile_count_ += spared.count();
  }
}

TileSet SkippedWork::tiles_of(const Pass& pass) const {
  const auto found = tiles_.find(&pass);
  return found == tiles_.end() ? TileSet{} : found->second;
}

}  // namespace ferry::detail
