#include "plan/read_ahead.hpp"

#include "core/checked.hpp"
#include "plan/tile_boxes.hpp"

namespace ferry::detail {
namespace {

// A message of this size takes a network several times longer than starting it does.
constexpr double kGoodMessageBytes = 1 << 19;
// Below this, a batch grows even if its rank then has few tiles left to give to others.
constexpr double kLeastMessageBytes = 1 << 16;
// So few ranks would otherwise have too little under way to fill a link.
constexpr double kLeastBatchBytes = 1 << 23;
constexpr double kBatchesOfAShare = 8;
// A request, and the handshake of a long reply, take two round trips. So many batches are on their way meanwhile.
constexpr Index kBatchesAhead = 4;
// A parallel file system takes about as long to read this as to find it.
constexpr double kGoodReadBytes = 1 << 18;
// No tile of a batch is done before all of it is read, and a checkpoint has to wait for that.
constexpr double kLongestReadAheadBytes = 1 << 30;
// An array this small is read in a moment, however that is done.
constexpr std::size_t kLeastReadAheadBytes = std::size_t{1} << 16U;

double batch_bytes_for_ranks(double share, int ranks) {
  const double good = std::max(kLeastBatchBytes, kGoodMessageBytes * ranks);
  return std::min(share, std::clamp(share / kBatchesOfAShare, kLeastMessageBytes * ranks, good));
}

class ReadAheadPlanner {
 public:
  ReadAheadPlanner(const Program& program, const Plan& plan, bool is_resumed)
      : program_(program),
        ranks_(plan.machine.ranks),
        is_resumed_(is_resumed),
        spare_(plan.machine.host_bytes - std::min(plan.machine.host_bytes, peak_host_bytes(plan))) {
    for (const ArrayId id : program.segment.inherited) kept_[id] = {{}, true};
  }

  void walk(std::vector<Stage>& stages) {
    for (Stage& stage : stages) {
      if (auto* pass = std::get_if<Pass>(&stage)) {
        note_caches(*pass);
        size(*pass);
        note(*pass);
        continue;
      }
      Loop& loop = std::get<Loop>(stage);
      for_each_pass(loop.body, [&](const Pass& pass, Index /*rounds*/) { note(pass); });  // For the later rounds.
      loop.residence ? note(loop.residence->leave) : walk(loop.body);
    }
  }

  void size(Pass& pass) const {
    const Index share = ceil_div(pass.tiling.count(), ranks_);
    if (share < 2) return;
    ReadAhead ahead;
    std::size_t tile_bytes = 0;
    double wanted = 0;  // Tiles in a batch.
    for (const Op& op : pass.ops) {
      const auto* load = std::get_if<op::Load>(&op);
      const double tiles = load == nullptr ? 0 : tiles_wanted(pass, pass.slots[load->slot], share);
      if (tiles == 0) continue;
      ahead.slots.push_back(load->slot);
      tile_bytes += pass.slots[load->slot].bytes;
      wanted = std::max(wanted, tiles);
    }
    if (tile_bytes == 0) return;

    // It leaves half, for what no plan counts. The replies to others take up to as much as the batches.
    const std::size_t half = spare_ / 2;
    const auto room = static_cast<Index>((half - (ranks_ == 1 ? 0 : std::min(kReplyBytes, half / 2))) / tile_bytes);
    const Index depth = ranks_ == 1 ? 1 : kBatchesAhead;
    ahead.tiles = std::clamp<Index>(static_cast<Index>(std::min(wanted, static_cast<double>(share))), 1,
                                    std::max<Index>(1, room / (depth + 1)));
    ahead.batches = std::min(depth + ceil_div(pass.workers, ahead.tiles), room / ahead.tiles);
    ahead.batches = std::min(ahead.batches, ceil_div(share, ahead.tiles) + 1);
    if (ahead.batches < 2 || (ranks_ == 1 && ahead.tiles == 1)) return;
    ahead.bytes = static_cast<std::size_t>(ahead.tiles) * tile_bytes;
    const std::size_t all = static_cast<std::size_t>(ahead.batches) * ahead.bytes;
    pass.memory.host += all + (ranks_ == 1 ? 0 : std::min(kReplyBytes, all));
    pass.read_ahead = std::move(ahead);
  }

 private:
  /// How an array between passes is kept.
  struct Kept {
    Shape tile;  // Empty if an earlier segment has left it.
    bool may_be_in_a_file;
  };

  void note_caches(const Pass& pass) {
    for (const ArrayId id : pass.dropped_caches) {
      if (cached_.erase(id) > 0) kept_.erase(id);
    }
    for (const ArrayCache& cache : pass.caches) {
      if (cache.replicas > 0 || kept_.contains(cache.array)) continue;
      kept_[cache.array] = {program_.arrays[cache.array].box_in(cache.tiling.largest_region(Extent::kCore)).size,
                            false};
      cached_.insert(cache.array);
    }
  }

  void note(const Pass& pass) {
    for (const Result& result : pass.results) {
      cached_.erase(result.array);
      const auto is_kept = [](Storage storage) { return storage != Storage::kOutput; };
      if (std::ranges::none_of(result.storages, is_kept)) {
        kept_.erase(result.array);
        continue;
      }
      kept_[result.array] = {program_.arrays[result.array].box_in(pass.tiling.largest_region(Extent::kCore)).size,
                             is_resumed_ || std::ranges::count(result.storages, Storage::kScratch) > 0};
    }
  }

  // Tiles that are cut alike find nearly all of their boxes on their own rank, and in long runs of a file.
  static bool is_cut_alike(const Shape& whole, const Shape& one, const Shape& other) {
    if (other.size() != whole.size()) return false;
    int cuts = 0;
    for (std::size_t i = 0; i < whole.size(); ++i) {
      if ((one[i] < whole[i]) != (other[i] < whole[i]) || (cuts > 0 && one[i] != other[i])) return false;
      cuts += one[i] < whole[i] ? 1 : 0;
    }
    return true;
  }

  // 0 if the slot is not to be read ahead.
  [[nodiscard]] double tiles_wanted(const Pass& pass, const Slot& slot, Index share) const {
    const Array& array = program_.arrays[slot.array];
    if (array.bytes() < kLeastReadAheadBytes || pass.tiling.axes_of(array) < pass.tiling.axes.size()) return 0;
    ArrayId base = slot.array;
    while (program_.arrays[base].view && !checked(program_.arrays[base].view).bases.empty())
      base = checked(program_.arrays[base].view).bases.front();
    const auto kept = kept_.find(base);
    if (kept == kept_.end()) return 0;
    const Shape& theirs = kept->second.tile;
    const bool is_alike =
        is_cut_alike(array.shape, array.box_in(pass.tiling.largest_region(Extent::kCore)).size, theirs);
    if (is_alike && (base == slot.array || ranks_ == 1)) return 0;

    const auto bytes = static_cast<double>(slot.bytes);
    double batch = ranks_ == 1 ? 0 : batch_bytes_for_ranks(bytes * static_cast<double>(share), ranks_);
    if (kept->second.may_be_in_a_file && !is_alike) {
      const bool is_known = theirs.size() == array.rank() && program_.arrays[base].shape == array.shape;
      const Work work = is_known ? TileBoxes(array, pass.tiling, slot.extent).reading(theirs) : Work{};
      const double good = kGoodReadBytes * std::max(work.reads, work.runs) / static_cast<double>(pass.tiling.count());
      batch = std::max(batch, is_known ? std::min(good, kLongestReadAheadBytes) : kLeastBatchBytes);
    }
    return batch / bytes;
  }

  const Program& program_;
  int ranks_;
  bool is_resumed_;
  std::size_t spare_;
  std::map<ArrayId, Kept> kept_;
  std::set<ArrayId> cached_;  // Those of them that are caches of inputs.
};

}  // namespace

void plan_read_ahead(const Program& program, Plan& plan, bool is_resumed) {
  ReadAheadPlanner planner(program, plan, is_resumed);
  planner.walk(plan.stages);
  for (auto& entry : plan.saves) planner.size(entry.second);
}

Index end_of_batch(const Tiling& tiling, Index first, Index most) {
  Index row = tiling.count();  // The tiles that share an index along the axes so far.
  for (const Index count : tiling.counts()) {
    const Index unit = row / count;
    if (first % unit == 0 && unit <= most) return std::min(first + (most / unit * unit), round_up(first + 1, row));
    row = unit;
  }
  return first + 1;
}

double messages_of_recut(double bytes, int ranks) {
  constexpr double kLongestMessageBytes = 1 << 21;
  if (bytes == 0) return 0;
  const double each = std::min(kLongestMessageBytes, batch_bytes_for_ranks(bytes / ranks, ranks) / ranks);
  return bytes / each * (ranks - 1) / ranks;
}

}  // namespace ferry::detail
