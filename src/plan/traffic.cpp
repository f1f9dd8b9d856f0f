#include "plan/traffic.hpp"

#include <bit>
#include <cmath>

#include "plan/gpu_buffers.hpp"
#include "plan/homes.hpp"
#include "plan/reduction_tree.hpp"
#include "plan/tile_sums.hpp"

namespace ferry::detail {
namespace {

// Loops are walked twice, so deeper ones are taken to repeat their first round.
constexpr int kDeepestLoopWalkedTwice = 6;

Index bytes_of_elements(Index elements, std::size_t width) {
  return capped_product(elements, static_cast<Index>(width));
}

bool has_storage(const Result& result, Storage storage) { return std::ranges::count(result.storages, storage) > 0; }

}  // namespace

/// One run of a pass. Each method is named for the part of the engine that it follows.
class TrafficForecast::PassCount {
 public:
  /// In a resident loop, `rewritten` has the arrays that each round replaces. It is null in the first round.
  PassCount(const Program& program, const Pass& pass, const Machine& machine,
            const std::map<ArrayId, Version>& versions, bool is_in_place, const std::set<ArrayId>* rewritten)
      : program_(program),
        pass_(pass),
        versions_(versions),
        rewritten_(rewritten),
        ranks_(machine.ranks),
        tiles_(pass.tiling.count()),
        unit_(is_in_place ? 1 : scheduling_unit(pass, ranks_)),
        busy_ranks_(static_cast<int>(std::min<Index>(ranks_, ceil_div(tiles_, unit_)))),
        has_bus_(machine.is_gpu && !pass.on_host) {}

  PassTraffic count(const std::set<ArrayId>& finished) {
    for (const Slot& slot : pass_.slots) {
      if (slot.owner == Slot::Owner::kRank && is_loaded_again(slot.array)) load_shared(slot.array);
    }
    for (const bool are_shared : {true, false}) {
      for (const std::vector<SlotId>& group : upload_groups(program_, pass_, are_shared)) upload(group);
    }
    read_scalars();
    for (const Op& op : pass_.ops) {
      if (const auto* load = std::get_if<op::Load>(&op)) load_tiles(pass_.slots[load->slot]);
      if (const auto* call = std::get_if<op::Invoke>(&op)) invoke(*call);
    }
    for (const SlotId slot : pass_.checks) cross(&Traffic::from_device, bytes_in_tiles(pass_.slots[slot]));
    for (const Result& result : pass_.results) {
      copy_out(result);
      result.across_tiles ? merge_totals(result) : write(result, finished.contains(result.array));
    }
    for (const ArrayId id : pass_.stale_halos) refresh_halos(id);
    return {pass_, traffic_, std::move(read_by_array_), read_from_scratch_};
  }

  [[nodiscard]] bool is_guessed() const { return is_guessed_; }

 private:
  void add(Traffic::Field field, Index bytes) { traffic_.*field = capped_sum(traffic_.*field, bytes); }
  void cross(Traffic::Field direction, Index bytes) { add(direction, has_bus_ ? bytes : 0); }

  [[nodiscard]] TileRange home_of(int rank) const { return home_tiles(rank, ranks_, tiles_, unit_); }
  [[nodiscard]] std::size_t width_of(ArrayId id) const { return size_of(program_.arrays[id].type); }
  [[nodiscard]] Index bytes_of_array(ArrayId id) const {
    return bytes_of_elements(volume(program_.arrays[id].shape), width_of(id));
  }
  [[nodiscard]] Index elements_in_tiles(ArrayId id, Extent extent) const {
    return TileSums(program_.arrays[id], pass_.tiling, extent).elements();
  }
  [[nodiscard]] Index bytes_in_tiles(const Slot& slot) const {
    return bytes_of_elements(elements_in_tiles(slot.array, slot.extent), width_of(slot.array));
  }

  // The rest of the array, if the ranks hold shares of it.
  [[nodiscard]] const Tiling* shares_of(ArrayId id) const {
    const auto found = versions_.find(id);
    const bool is_shared_out = ranks_ > 1 && found != versions_.end() && found->second.place == Version::Place::kShares;
    return is_shared_out ? &found->second.tiling : nullptr;
  }
  [[nodiscard]] std::vector<Box> held_by(int rank, ArrayId id, const Tiling& shares) const {
    return cores_of(program_.arrays[id], shares, share_of(rank, ranks_, shares.count()));
  }

  // What the tiles have of an array that is in `shares`, and their own ranks do not hold.
  [[nodiscard]] Index bytes_elsewhere(ArrayId id, Extent extent, const Tiling& shares) const {
    const bool is_core = extent == Extent::kCore || (extent == Extent::kWithHalo && !pass_.tiling.has_halo());
    if (ranks_ == 1 || (is_core && unit_ == 1 && shares == pass_.tiling)) return 0;
    const TileSums sums(program_.arrays[id], pass_.tiling, extent);
    Index elements = sums.elements();
    for (int rank = 0; rank < busy_ranks_; ++rank) {
      for (const Box& held : held_by(rank, id, shares)) elements -= sums.elements(home_of(rank), held);
    }
    return bytes_of_elements(std::max<Index>(elements, 0), width_of(id));
  }

  // The same where each of the first `ranks` reads all of it.
  [[nodiscard]] Index whole_bytes_elsewhere(ArrayId id, int ranks) const {
    const Tiling* shares = shares_of(id);
    Index elements = 0;
    for (int rank = 0; shares != nullptr && rank < ranks; ++rank) {
      elements = capped_sum(elements, volume(program_.arrays[id].shape));
      for (const Box& held : held_by(rank, id, *shares)) elements -= volume(held.size);
    }
    return bytes_of_elements(elements, width_of(id));
  }

  // A view's places may depend on the data. They are taken to be spread evenly over its bases.
  void read_through_view(ArrayId id, Index elements) {
    for (const ArrayId base : arrays_behind(program_.arrays, id)) {
      if (shares_of(base) == nullptr) continue;
      is_guessed_ = true;
      const Index bytes = bytes_of_elements(elements, width_of(base));
      add(&Traffic::between_ranks, bytes - (bytes / ranks_));
    }
  }

  [[nodiscard]] bool is_in_scratch(ArrayId id) const {
    const std::optional<View>& view = program_.arrays[id].view;
    if (view) return !view->bases.empty() && is_in_scratch(view->bases[0]);
    return versions_.contains(id) && versions_.at(id).place == Version::Place::kScratch;
  }

  void read(ArrayId id, Index elements) {
    const auto is_made = [&](ArrayId array) { return versions_.contains(array); };
    if (const Index bytes = bytes_of_elements(elements, input_width(program_, id, is_made)); bytes > 0) {
      add(&Traffic::read, bytes);
      read_by_array_[id] = capped_sum(read_by_array_[id], bytes);
    }
    if (is_in_scratch(id))
      read_from_scratch_ = capped_sum(read_from_scratch_, bytes_of_elements(elements, width_of(id)));
    read_through_view(id, elements);
  }

  [[nodiscard]] bool is_loaded_again(ArrayId id) const {
    const auto is_rewritten = [&](ArrayId array) { return rewritten_->contains(array); };
    return rewritten_ == nullptr || is_rewritten(id) ||
           std::ranges::any_of(arrays_behind(program_.arrays, id), is_rewritten);
  }

  // SharedArrays::load
  void load_shared(ArrayId id) {
    read(id, capped_product(volume(program_.arrays[id].shape), busy_ranks_));
    add(&Traffic::between_ranks, whole_bytes_elsewhere(id, busy_ranks_));
  }

  // Pipeline::read_scalars
  void read_scalars() {
    for (const StepId step : pass_.steps) {
      for (const ArrayId id : program_.steps[step].scalars)
        add(&Traffic::between_ranks, whole_bytes_elsewhere(id, busy_ranks_));
    }
  }

  // Worker::load
  void load_tiles(const Slot& slot) {
    const Index elements = elements_in_tiles(slot.array, slot.extent);
    read(slot.array, elements);
    if (const Tiling* shares = shares_of(slot.array))
      add(&Traffic::between_ranks, bytes_elsewhere(slot.array, slot.extent, *shares));
  }

  [[nodiscard]] bool is_constant(ArrayId id) const {
    const Array& array = program_.arrays[id];
    if (versions_.contains(id) || array.view || array.stored || array.spec.role == Role::kInput) return false;
    return !array.copy_of || (program_.arrays[*array.copy_of].type == array.type && is_constant(*array.copy_of));
  }

  // Bus::upload
  void upload(const std::vector<SlotId>& group) {
    const Slot& slot = pass_.slots[group.front()];
    const bool is_shared = slot.owner == Slot::Owner::kRank;
    if (is_constant(slot.array) || (is_shared && !is_loaded_again(slot.array))) return;
    const Index elements = is_shared ? capped_product(volume(program_.arrays[slot.array].shape), busy_ranks_)
                                     : elements_in_tiles(slot.array, slot.extent);
    const auto own = static_cast<double>(width_of(slot.array));
    const double width = versions_.contains(slot.array) ? own : upload_width(program_, pass_, group);
    cross(&Traffic::to_device, std::llround(std::min(static_cast<double>(elements) * width, 0x1p62)));
  }

  // Invoker::call
  void invoke(const op::Invoke& call) {
    const Step& step = program_.steps[call.step];
    if (step.is_kernel() && std::ranges::any_of(step.args, &Argument::points_to_a_number))
      cross(&Traffic::to_device, bytes_of_elements(tiles_, step.args.size() * sizeof(Element)));
    for (std::size_t i = 0; step.runs_on_host() && i < step.args.size(); ++i) {
      if (step.args[i].array() == nullptr) continue;
      const Slot& slot = pass_.slots[call.args[i]];
      if (slot.owner != Slot::Owner::kRank) cross(&Traffic::from_device, bytes_in_tiles(slot));
      if (step.args[i].array()->intent != Intent::kIn) cross(&Traffic::to_device, bytes_in_tiles(slot));
    }
  }

  // Worker::store and Worker::finish
  void copy_out(const Result& result) {
    if (!result.across_tiles && result.storages.empty()) return;
    if (!result.accumulates) {
      const std::size_t width = download_width(program_, result);
      if (width < width_of(result.array)) cross(&Traffic::from_device, bytes_of_elements(tiles_, sizeof(unsigned)));
      return cross(&Traffic::from_device, bytes_of_elements(elements_in_tiles(result.array, Extent::kCore), width));
    }
    for (int rank = 0; rank < busy_ranks_; ++rank)
      cross(&Traffic::from_device,
            capped_product(bytes_of_array(result.array), std::min<Index>(pass_.workers, home_of(rank).size())));
  }

  // Worker::write
  void write(const Result& result, bool is_finished) {
    const ArrayId id = result.array;
    const Index elements = elements_in_tiles(id, Extent::kCore);
    if (const Tiling* shares = shares_of(id); shares != nullptr && result.reduce != nullptr && !result.replaces)
      add(&Traffic::between_ranks, bytes_elsewhere(id, Extent::kCore, *shares));
    if (has_storage(result, Storage::kOutput) && !is_finished)
      add(&Traffic::written, bytes_of_elements(elements, size_of(program_.arrays[id].stored_type())));
    if (has_storage(result, Storage::kScratch)) add(&Traffic::scratch, bytes_of_elements(elements, width_of(id)));
    if (has_storage(result, Storage::kMemory))
      add(&Traffic::between_ranks, bytes_elsewhere(id, Extent::kCore, pass_.tiling));
  }

  // The whole subtrees that each rank adds up by itself.
  [[nodiscard]] std::vector<HeldNode> subtrees_of(const Array& array) const {
    std::vector<HeldNode> nodes;
    for (int rank = 0; rank < busy_ranks_; ++rank) {
      const TileRange home = home_of(rank);
      for (Index at = home.first; at < home.last;) {
        const int level = std::min(std::countr_zero(static_cast<std::size_t>(at)),
                                   static_cast<int>(std::bit_width(static_cast<std::size_t>(home.last - at))) - 1);
        const std::vector<Box> cores = cores_of(array, pass_.tiling, {at, at + (Index{1} << level)});
        Box around = cores.front();
        for (const Box& core : cores) around = enclose(around, core);
        nodes.push_back({{level, at >> level}, around, rank});
        at += Index{1} << level;
      }
    }
    return nodes;
  }

  // ReductionSink::settle, and then ArrayVersions::finish_reduction on the first rank.
  void merge_totals(const Result& result) {
    if (ranks_ == 1) return;
    const ArrayId id = result.array;
    const Array& array = program_.arrays[id];
    if (result.reduce->needs_fixed_order(array.type)) {
      std::vector<HeldNode> nodes = subtrees_of(array);
      for (const std::vector<NodeMove>& round : plan_merging(nodes, tiles_)) {
        for (const NodeMove& move : round)
          add(&Traffic::between_ranks, bytes_of_elements(volume(move.node.box.size), width_of(id)));
      }
    } else {
      add(&Traffic::between_ranks, capped_product(bytes_of_array(id), busy_ranks_ - 1));
    }
    if (!result.replaces) add(&Traffic::between_ranks, whole_bytes_elsewhere(id, 1));
    const Tiling division = division_of(array, ranks_);
    add(&Traffic::between_ranks,
        division.axes.empty()
            ? capped_product(bytes_of_array(id), ranks_ - 1)
            : bytes_of_array(id) - static_cast<Index>(array.bytes_in(division.region(0, Extent::kCore))));
  }

  // ResidentArrays
  void refresh_halos(ArrayId id) {
    const Index bytes = bytes_elsewhere(id, Extent::kWithHalo, pass_.tiling);
    cross(&Traffic::from_device, bytes);
    add(&Traffic::between_ranks, bytes);
    cross(&Traffic::to_device, bytes);
  }

  const Program& program_;
  const Pass& pass_;
  const std::map<ArrayId, Version>& versions_;
  const std::set<ArrayId>* rewritten_;
  int ranks_;
  Index tiles_;
  Index unit_;
  int busy_ranks_;  // Those that have tiles, which are the first.
  bool has_bus_;
  Traffic traffic_;
  std::map<ArrayId, Index> read_by_array_;
  Index read_from_scratch_ = 0;
  bool is_guessed_ = false;
};

/// One segment, in the order of the Engine, with each array's place as ArrayVersions has it.
class TrafficForecast::Walk {
 public:
  Walk(TrafficForecast& forecast, const Program& program, const Plan& plan, const Visitor& visit)
      : forecast_(forecast), versions_(forecast.versions_), program_(program), plan_(plan), visit_(visit) {}

  void run() {
    const Segment& segment = program_.segment;
    Rounds rounds{.are_certain = segment.is_first};
    for (const Segment::Loop& loop : segment.loops) rounds.count = capped_product(rounds.count, loop.count);
    if (!segment.is_first) begin_segment(rounds);
    for (; stage_ < plan_.stages.size(); ++stage_)
      std::visit([&](const auto& one) { run(one, rounds); }, plan_.stages[stage_]);
    for (const auto& [id, pass] : plan_.saves) {
      if (!finished_.contains(id)) run(pass, rounds);
      // Every rank gets all of an output that has no file.
      const Array& array = program_.arrays[id];
      const Index bytes = bytes_of_elements(volume(array.shape), size_of(array.stored_type()));
      if (array.spec.is_output_in_memory()) forecast_.total_.add({.between_ranks = bytes}, plan_.machine.ranks - 1);
    }
  }

 private:
  /// The runs that one walk stands for.
  struct Rounds {
    Index count = 1;
    bool are_certain = true;
    int depth = 0;
    bool are_in_place = false;
    const std::set<ArrayId>* rewritten = nullptr;
  };

  void forget(ArrayId id) {
    const auto found = versions_.find(id);
    if (found == versions_.end()) return;
    if (found->second.place == Version::Place::kScratch) forecast_.in_scratch_ -= found->second.bytes;
    versions_.erase(found);
  }

  void begin_segment(const Rounds& rounds) {
    weaken(Exactness::kAtMost);
    std::vector<ArrayId> gone;
    std::vector<std::pair<Index, ArrayId>> held;
    Index total = 0;
    for (const auto& [id, version] : versions_) {
      if (!program_.segment.inherited.contains(id) || program_.segment.stale.contains(id)) {
        gone.push_back(id);
      } else if (version.place != Version::Place::kScratch) {
        const Index tiles = std::max<Index>(1, version.tiling.count());
        total = capped_sum(
            total,
            held.emplace_back(capped_product(ceil_div(version.bytes, tiles), ceil_div(tiles, plan_.machine.ranks)), id)
                .first);
      }
    }
    for (const ArrayId id : gone) forget(id);
    std::ranges::sort(held, std::greater());
    const std::size_t all = plan_.machine.host_bytes;
    const auto room = static_cast<Index>(all - std::min(all, peak_host_bytes(plan_)));
    for (const auto& [bytes, id] : held) {
      if (total <= room || bytes < static_cast<Index>(kLeastSpilledBytes)) break;
      Version& version = versions_.at(id);
      version.place = Version::Place::kScratch;
      forecast_.in_scratch_ = capped_sum(forecast_.in_scratch_, version.bytes);
      forecast_.total_.add({.scratch = version.bytes}, rounds.count);
      total -= bytes;
    }
    note_peak();
  }

  void run(const std::vector<Stage>& stages, const Rounds& rounds) {
    for (const Stage& stage : stages) std::visit([&](const auto& one) { run(one, rounds); }, stage);
  }

  // Every round after the first starts with what the one before has left.
  void run(const Loop& loop, const Rounds& outer) {
    if (loop.until) weaken(Exactness::kAtMost);
    Rounds rounds{outer.count, outer.are_certain, outer.depth + 1, loop.residence.has_value()};
    if (loop.residence) run(loop.residence->enter, rounds);
    const bool is_walked_twice = loop.count > 1 && (loop.residence || rounds.depth <= kDeepestLoopWalkedTwice);
    Rounds first = rounds;
    if (!is_walked_twice) first.count = capped_product(outer.count, loop.count);
    if (loop.count > 0) run(loop.body, first);
    if (is_walked_twice) {
      std::set<ArrayId> rewritten;
      Rounds later = rounds;
      later.count = capped_product(outer.count, loop.count - 1);
      later.are_certain = rounds.are_certain && !loop.until;
      if (loop.residence) {
        for_each_pass(loop.body, [&](const Pass& pass, Index /*rounds*/) {
          for (const Result& result : pass.results) rewritten.insert(result.array);
        });
        later.rewritten = &rewritten;
      }
      run(loop.body, later);
    }
    if (loop.residence) run(loop.residence->leave, rounds);
  }

  void run(const Pass& pass, const Rounds& rounds) {
    PassCount count(program_, pass, plan_.machine, versions_, rounds.are_in_place, rounds.rewritten);
    PassTraffic moved = count.count(finished_);
    forecast_.total_.add(moved.traffic, rounds.count);
    if (count.is_guessed()) weaken(Exactness::kAbout);
    if (std::ranges::any_of(pass.slots, [](const Slot& slot) { return slot.encoded_bytes > 0; }))
      weaken(Exactness::kAtMost);
    moved.runs = rounds.count;
    moved.is_certain = rounds.are_certain;
    moved.stage = stage_;
    moved.in_scratch = complete(pass);
    if (visit_) visit_(moved);
  }

  // A pass never overwrites what it reads, so the old and the new versions are there together until it ends. It gives
  // the bytes that are in scratch then.
  Index complete(const Pass& pass) {
    using Place = Version::Place;
    std::map<ArrayId, Version> made;
    for (const Result& result : pass.results) {
      const Array& array = program_.arrays[result.array];
      const Index bytes = bytes_of_elements(volume(array.shape), size_of(array.type));
      if (has_storage(result, Storage::kOutput)) finished_.insert(result.array);
      if (result.across_tiles) {
        const Tiling division = division_of(array, plan_.machine.ranks);
        made[result.array] = {division.axes.empty() ? Place::kEveryRank : Place::kShares, division, bytes};
      } else if (has_storage(result, Storage::kScratch)) {
        made[result.array] = {Place::kScratch, pass.tiling, bytes};
        forecast_.in_scratch_ = capped_sum(forecast_.in_scratch_, bytes);
      } else if (has_storage(result, Storage::kMemory)) {
        made[result.array] = {Place::kShares, pass.tiling, bytes};
      }
    }
    const Index in_scratch = forecast_.in_scratch_;
    note_peak();
    for (auto& [id, version] : made) {
      forget(id);
      versions_[id] = std::move(version);
    }
    for (const ArrayId id : pass.last_use) {
      if (program_.arrays[id].spec.role != Role::kOutput || finished_.contains(id)) forget(id);
    }
    return in_scratch;
  }

  void note_peak() { forecast_.scratch_peak_ = std::max(forecast_.scratch_peak_, forecast_.in_scratch_); }
  void weaken(Exactness exactness) { forecast_.exactness_ = std::max(forecast_.exactness_, exactness); }

  TrafficForecast& forecast_;
  std::map<ArrayId, Version>& versions_;
  const Program& program_;
  const Plan& plan_;
  const Visitor& visit_;
  std::set<ArrayId> finished_;  // The outputs that are in their files.
  std::size_t stage_ = 0;
};

void TrafficForecast::add(const Program& program, const Plan& plan, const Visitor& visit) {
  Walk(*this, program, plan, visit).run();
}

std::size_t input_width(const Program& program, ArrayId id, const std::function<bool(ArrayId)>& is_made) {
  const Array& array = program.arrays[id];
  if (is_made(id)) return 0;
  if (array.view) return array.view->bases.empty() ? 0 : input_width(program, array.view->bases[0], is_made);
  return array.stored ? static_cast<std::size_t>(std::lround(stored_width(*array.stored))) : 0;
}

}  // namespace ferry::detail
