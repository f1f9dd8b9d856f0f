#include "plan/traffic.hpp"

#include <cmath>

#include "core/checked.hpp"
#include "plan/gpu_buffers.hpp"
#include "plan/homes.hpp"
#include "plan/reduction_tree.hpp"
#include "plan/tile_sums.hpp"
#include "plan/view_boxes.hpp"
#include "plan/view_origins.hpp"

namespace ferry::detail {
namespace {

// Loops are walked twice, so deeper ones are taken to repeat their first round.
constexpr int kDeepestLoopWalkedTwice = 6;

Index bytes_of_elements(Index elements, std::size_t width) {
  return capped_product(elements, static_cast<Index>(width));
}

bool has_storage(const Result& result, Storage storage) { return std::ranges::count(result.storages, storage) > 0; }

// Of an element of an array's first contents. The card fills in those that are all one value.
double width_on_bus(const Program& program, ArrayId id) {
  const Array& array = program.arrays[id];
  if (is_alias(program, id)) return width_on_bus(program, checked(array.copy_of));
  if (array.spec.role != Role::kInput && !array.stored && !array.copy_of && !array.view) return 0;
  const auto own = static_cast<double>(size_of(array.type));
  return array.stored && !array.view ? std::min(own, stored_width(*array.stored)) : own;
}

}  // namespace

/// One run of a pass. Each method is named for the part of the engine that it follows.
class TrafficForecast::PassCount {
 public:
  /// In a resident loop, `rewritten` has the arrays that each round replaces. It is null in the first round.
  PassCount(const Program& program, const Pass& pass, const Machine& machine, TrafficForecast& forecast,
            bool is_in_place, const std::set<ArrayId>* rewritten)
      : program_(program),
        pass_(pass),
        versions_(forecast.versions_),
        caches_(forecast.caches_),
        rewritten_(rewritten),
        ranks_(machine.ranks),
        tiles_(pass.tiling.count()),
        unit_(is_in_place ? 1 : scheduling_unit(pass, ranks_)),
        busy_ranks_(static_cast<int>(std::min<Index>(ranks_, ceil_div(tiles_, unit_)))),
        has_bus_(machine.is_gpu && !pass.on_host) {}

  PassTraffic count(const std::set<ArrayId>& finished) {
    for (const ArrayId id : pass_.dropped_caches) caches_.erase({id, false});
    for (const ArrayCache& cache : pass_.caches) open_cache(cache);
    for (const bool are_shared : {true, false}) {
      for (const std::vector<SlotId>& group : upload_groups(program_, pass_, are_shared)) load(group);
    }
    read_scalars();
    for (const Op& op : pass_.ops) {
      if (const auto* call = std::get_if<op::Invoke>(&op)) invoke(*call);
    }
    for (const SlotId slot : pass_.checks) cross(&Traffic::from_device, bytes_in_tiles(pass_.slots[slot]));
    for (const Result& result : pass_.results) {
      if (result.across_tiles) copy_out_total(result);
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

  /// Tells where the elements of one read are, for any way of holding the array.
  using Reading = std::function<Spread(const Holding&)>;

  [[nodiscard]] Reading in_tiles(ArrayId id, Extent extent) const {
    return [this, id, extent](const Holding& holding) {
      std::vector<TileRange> homes;
      homes.reserve(static_cast<std::size_t>(ranks_));
      for (int rank = 0; rank < ranks_; ++rank) homes.push_back(home_of(rank));
      return holding.in_tiles(program_.arrays[id], pass_.tiling, extent, homes);
    };
  }
  [[nodiscard]] Reading whole(ArrayId id, int readers) const {
    return [this, id, readers](const Holding& holding) { return holding.whole(program_.arrays[id], ranks_, readers); };
  }
  // A view's places may depend on the data. They are taken to be spread evenly over its bases.
  [[nodiscard]] Reading anywhere(ArrayId id, Index elements) {
    return [this, id, elements](const Holding& holding) {
      const Spread spread = holding.anywhere(program_.arrays[id], ranks_, busy_ranks_, elements);
      is_guessed_ = is_guessed_ || spread.elsewhere() > 0 || (spread.on_card > 0 && spread.on_card < spread.all);
      return spread;
    };
  }

  [[nodiscard]] Holding shares_of_pass(Tiers tiers) const { return {pass_.tiling, tiers}; }

  // ArrayCaches::replace
  [[nodiscard]] const Cache* cache_of(ArrayId id) const {
    const bool is_made = versions_.contains(id);
    if (const auto found = caches_.find({id, is_made}); found != caches_.end()) return &found->second;
    if (is_made || !is_alias(program_, id)) return nullptr;
    const ArrayId base = checked(program_.arrays[id].copy_of);
    return versions_.contains(base) ? find_cache({base, false}) : cache_of(base);
  }
  [[nodiscard]] const Cache* find_cache(const std::pair<ArrayId, bool>& key) const {
    return caches_.contains(key) ? &caches_.at(key) : nullptr;
  }

  void fetch(ArrayId id, const Spread& spread) {
    add(&Traffic::between_ranks, bytes_of_elements(spread.elsewhere(), width_of(id)));
    add(&Traffic::from_device, bytes_of_elements(spread.on_card - spread.on_own_card, width_of(id)));
  }

  /// Of the array itself, and not of a cache. It gives how many of the elements are on the reader's own card.
  Index read(ArrayId id, Index elements, const Reading& reading) {
    const Array& array = program_.arrays[id];
    if (const auto version = versions_.find(id); version != versions_.end()) {
      const Spread spread = reading(version->second.holding);
      fetch(id, spread);
      read_from_scratch_ =
          capped_sum(read_from_scratch_, bytes_of_elements(spread.all - spread.in_memory, width_of(id)));
      return spread.on_own_card;
    }
    const auto is_made = [&](ArrayId each) { return versions_.contains(each); };
    if (const Index bytes = bytes_of_elements(elements, input_width(program_, id, is_made)); bytes > 0) {
      add(&Traffic::read, bytes);
      read_by_array_[id] = capped_sum(read_by_array_[id], bytes);
    }
    if (!array.view || read_through_strides(id, reading)) return 0;
    for (const ArrayId base : arrays_behind(program_.arrays, id)) {
      if (is_made(base)) read_on_host(base, elements, anywhere(base, elements));
    }
    return 0;
  }

  // False unless the view's places are known, and its origin is an array that a pass has made.
  bool read_through_strides(ArrayId id, const Reading& reading) {
    const std::optional<ArrayId> origin = strided_origin(program_, id);
    if (!origin || !versions_.contains(*origin) ||
        !boxes_showing(program_, id, Box::whole(program_.arrays[*origin].shape)))
      return false;
    const Index factor = reading_factor(program_, id);
    read_on_host(*origin, 0, [&](Holding holding) {
      holding.origin = &program_.arrays[*origin];
      holding.shown_in = [&](const Box& box) { return boxes_showing(program_, id, box).value_or(std::vector<Box>()); };
      Spread spread = reading(holding);
      is_guessed_ = is_guessed_ || (factor > 1 && (spread.elsewhere() > 0 || spread.on_card > 0));
      for (Index* count : {&spread.all, &spread.in_memory, &spread.in_own_memory, &spread.on_card, &spread.on_own_card})
        *count = capped_product(*count, factor);
      return spread;
    });
    return true;
  }

  void read_on_host(ArrayId id, Index elements, const Reading& reading) {
    add(&Traffic::from_device, bytes_of_elements(read(id, elements, reading), width_of(id)));
  }

  // Bus::upload. `width` is that of an element of the first contents on the bus.
  void upload_uncached(ArrayId id, Index elements, const Reading& reading, double width) {
    const Index crossing = elements - read(id, elements, reading);
    const double each = versions_.contains(id) ? static_cast<double>(width_of(id)) : width;
    add(&Traffic::to_device, static_cast<Index>(std::min(static_cast<double>(crossing) * each, 0x1p60)));
  }

  // CachedSource::copy_to
  void upload(ArrayId id, Index elements, const Reading& reading, double width) {
    if (!has_bus_) return read_on_host(id, elements, reading);
    const Cache* cache = cache_of(id);
    if (cache == nullptr) return upload_uncached(id, elements, reading, width);
    Spread spread = reading(cache->holding);
    if (!cache->is_open)
      spread = {spread.all, spread.in_own_memory, spread.in_own_memory, spread.on_own_card, spread.on_own_card};
    fetch(id, spread);
    add(&Traffic::to_device, bytes_of_elements(spread.in_memory - spread.on_own_card, width_of(id)));
    const Index rest = spread.all - spread.in_memory;
    const ArrayId origin = cache->plan.array;
    if (rest > 0) upload_uncached(origin, rest, anywhere(origin, rest), width_on_bus(program_, origin));
  }

  // ArrayCaches::open
  void open_cache(const ArrayCache& plan) {
    const ArrayId id = plan.array;
    if (plan.is_of_version && !versions_.contains(id)) return;
    const auto [entry, is_new] =
        caches_.try_emplace({id, plan.is_of_version}, Cache{plan, {plan.tiling, plan.tiers, plan.replicas}});
    entry->second.is_open = !is_new || !plan.is_lazy;
    if (!is_new) return;
    const Spread held = entry->second.holding.held(program_.arrays[id], ranks_);
    const int copies = std::max(1, plan.replicas);
    const auto part = [&](Index elements) {
      return elements == held.all ? whole(id, copies) : anywhere(id, capped_product(elements, copies));
    };
    // The first contents stay the origin also where a version has replaced them, and only an alias reads them.
    auto version = plan.is_of_version ? decltype(versions_.extract(id))() : versions_.extract(id);
    upload_uncached(id, capped_product(held.on_card, copies), part(held.on_card), width_on_bus(program_, id));
    if (const Index on_host = held.in_memory - held.on_card; on_host > 0)
      read_on_host(id, capped_product(on_host, copies), part(on_host));
    versions_.insert(std::move(version));
  }

  [[nodiscard]] bool is_loaded_again(ArrayId id) const {
    const auto is_rewritten = [&](ArrayId array) { return rewritten_->contains(array); };
    return rewritten_ == nullptr || is_rewritten(id) ||
           std::ranges::any_of(arrays_behind(program_.arrays, id), is_rewritten);
  }

  // SharedArrays::load and Worker::load. The arrays of a group cross once.
  void load(const std::vector<SlotId>& group) {
    double width = upload_width(program_, pass_, group);
    const bool is_apart =
        std::ranges::any_of(group, [&](SlotId id) { return cache_of(pass_.slots[id].array) != nullptr; });
    for (const SlotId number : group) {
      const Slot& slot = pass_.slots[number];
      const ArrayId id = slot.array;
      const bool is_shared = slot.owner == Slot::Owner::kRank;
      if (is_shared && !is_loaded_again(id)) continue;
      if (pass_.card_views.contains(id)) {
        make_view(slot);
        continue;
      }
      const Index elements = is_shared ? capped_product(volume(program_.arrays[id].shape), busy_ranks_)
                                       : elements_in_tiles(id, slot.extent);
      const Reading reading = is_shared ? whole(id, busy_ranks_) : in_tiles(id, slot.extent);
      upload(id, elements, reading,
             is_apart || group.size() == 1 ? width_on_bus(program_, id) : std::exchange(width, 0));
      if (is_shared && has_bus_ && seen_by_the_host_.contains(number)) read_on_host_again(id, elements, reading);
    }
  }

  // ViewMaker::load. Of very many tiles, some stand for all.
  void make_view(const Slot& slot) {
    constexpr Index kMostTilesCounted = 1024;
    std::map<ArrayId, std::vector<BoxRead>> reads;
    for (int rank = 0; rank < busy_ranks_; ++rank) {
      const TileRange home = home_of(rank);
      const Index loads = slot.owner == Slot::Owner::kRank ? 1 : home.size();
      const Index counted = std::min(loads, std::max<Index>(4, kMostTilesCounted / busy_ranks_));
      for (Index i = 0; i < counted; ++i) {
        const Index tile = home.first + ((((2 * i) + 1) * loads) / (2 * counted));
        const Box box = program_.arrays[slot.array].box_in(pass_.tiling.region(tile, slot.extent));
        for_each_box_behind(program_, pass_, slot.array, box, [&](ArrayId base, const Box& part) {
          reads[base].push_back({rank, part, static_cast<double>(loads) / static_cast<double>(counted)});
        });
      }
    }
    const bool has_rows = pass_.card_views.at(slot.array).way == CardView::Way::kRows;
    for (const auto& entry : reads) {
      const Array& base = program_.arrays[entry.first];
      const Index elements = elements_read(entry.second, Box::whole(base.shape));
      const Reading in_boxes = [&](const Holding& holding) { return holding.in_boxes(base, ranks_, entry.second); };
      upload(entry.first, elements, has_rows ? anywhere(entry.first, elements) : in_boxes,
             width_on_bus(program_, entry.first));
    }
  }

  // The report's `read` has a shared array once, unless a cache counts for itself.
  void read_on_host_again(ArrayId id, Index elements, const Reading& reading) {
    if (versions_.contains(id) || cache_of(id) != nullptr) read_on_host(id, elements, reading);
  }

  // Pipeline::read_scalars
  void read_scalars() {
    for (const StepId step : pass_.steps) {
      for (const ArrayId id : program_.steps[step].scalars) {
        if (versions_.contains(id)) read_on_host(id, busy_ranks_, whole(id, busy_ranks_));
      }
    }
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

  // Worker::store, Worker::finish and CardTotals
  void copy_out_total(const Result& result) {
    const Array& array = program_.arrays[result.array];
    if (result.tiers.card > 0) return;
    if (result.merges_on_card && (ranks_ == 1 || !result.reduce->needs_fixed_order(array.type)))
      return cross(&Traffic::from_device, capped_product(bytes_of_array(result.array), busy_ranks_));
    if (result.merges_on_card) {
      for (const HeldNode& node : home_subtrees(array, pass_, ranks_))
        cross(&Traffic::from_device, bytes_of_elements(volume(node.box.size), width_of(result.array)));
      return;
    }
    if (!result.accumulates)
      return cross(&Traffic::from_device,
                   bytes_of_elements(elements_in_tiles(result.array, Extent::kCore), width_of(result.array)));
    for (int rank = 0; rank < busy_ranks_; ++rank)
      cross(&Traffic::from_device,
            capped_product(bytes_of_array(result.array), std::min<Index>(pass_.workers, home_of(rank).size())));
  }

  // Worker::store and Worker::write
  void write(const Result& result, bool is_finished) {
    const ArrayId id = result.array;
    const Index elements = elements_in_tiles(id, Extent::kCore);
    const bool is_combined = result.reduce != nullptr && !result.replaces;
    const bool is_written = has_storage(result, Storage::kOutput) && !is_finished;
    const bool is_kept = has_storage(result, Storage::kMemory) || has_storage(result, Storage::kScratch);
    if (is_combined && versions_.contains(id)) read_on_host(id, elements, in_tiles(id, Extent::kCore));
    if (is_written) add(&Traffic::written, bytes_of_elements(elements, size_of(program_.arrays[id].stored_type())));
    const Spread kept = is_kept ? in_tiles(id, Extent::kCore)(shares_of_pass(result.tiers)) : Spread{};
    add(&Traffic::scratch, bytes_of_elements(kept.all - kept.in_memory, width_of(id)));
    add(&Traffic::between_ranks, bytes_of_elements(kept.elsewhere(), width_of(id)));
    if (is_combined) cross(&Traffic::to_device, bytes_of_elements(kept.on_card, width_of(id)));
    const Index coming_down = is_written || is_combined ? elements : kept.all - kept.on_card;
    const std::size_t width = download_width(program_, result);
    cross(&Traffic::from_device, bytes_of_elements(coming_down, width));
    if (width < width_of(id)) cross(&Traffic::from_device, bytes_of_elements(tiles_, sizeof(unsigned)));
  }

  // ReductionSink::settle, and then ArrayVersions::finish_reduction on the first rank.
  void merge_totals(const Result& result) {
    const ArrayId id = result.array;
    const Index elements = volume(program_.arrays[id].shape);
    if (!result.replaces && result.tiers.card > 0) {
      upload(id, elements, whole(id, 1), width_on_bus(program_, id));
    } else if (!result.replaces && versions_.contains(id)) {
      read_on_host(id, elements, whole(id, 1));
    }
    if (ranks_ == 1) return;
    const Array& array = program_.arrays[id];
    if (result.reduce->needs_fixed_order(array.type)) {
      add(&Traffic::between_ranks,
          bytes_of_elements(elements_to_merge(home_subtrees(array, pass_, ranks_), tiles_), width_of(id)));
    } else {
      add(&Traffic::between_ranks, capped_product(bytes_of_array(id), busy_ranks_ - 1));
    }
    const Tiling division = division_of(array, ranks_);
    add(&Traffic::between_ranks,
        division.axes.empty()
            ? capped_product(bytes_of_array(id), ranks_ - 1)
            : bytes_of_array(id) - static_cast<Index>(array.bytes_in(division.region(0, Extent::kCore))));
  }

  // ResidentArrays
  void refresh_halos(ArrayId id) {
    const Index bytes =
        bytes_of_elements(in_tiles(id, Extent::kWithHalo)(shares_of_pass({.host = tiles_})).elsewhere(), width_of(id));
    cross(&Traffic::from_device, bytes);
    add(&Traffic::between_ranks, bytes);
    cross(&Traffic::to_device, bytes);
  }

  const Program& program_;
  const Pass& pass_;
  std::map<ArrayId, Version>& versions_;
  Caches& caches_;
  std::set<SlotId> seen_by_the_host_ = slots_seen_by_the_host(program_, pass_);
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
    forecast_.in_scratch_ -= found->second.in_scratch;
    forecast_.caches_.erase({id, true});
    versions_.erase(found);
  }

  void begin_segment(const Rounds& rounds) {
    weaken(Exactness::kAtMost);
    std::erase_if(forecast_.caches_, [&](const auto& entry) { return !entry.second.plan.is_still_of(program_); });
    std::vector<ArrayId> gone;
    std::vector<std::pair<Index, ArrayId>> held;
    Index total = 0;
    for (const auto& [id, version] : versions_) {
      if (!program_.segment.inherited.contains(id) || program_.segment.stale.contains(id)) {
        gone.push_back(id);
      } else {
        const Holding& holding = version.holding;
        const Index tile = ceil_div(version.bytes, std::max<Index>(1, holding.tiling.count()));
        const Index tiles = holding.tiers.on_host(holding.share(0, plan_.machine.ranks)).size();
        total = capped_sum(total, held.emplace_back(capped_product(tile, tiles), id).first);
      }
    }
    for (const ArrayId id : gone) forget(id);
    std::ranges::sort(held, std::greater());
    const std::size_t all = plan_.machine.host_bytes;
    const auto room = static_cast<Index>(all - std::min(all, peak_host_bytes(plan_)));
    for (const auto& [bytes, id] : held) {
      if (total <= room || bytes < static_cast<Index>(kLeastSpilledBytes)) break;
      Version& version = versions_.at(id);
      const Index moved = version.bytes - std::exchange(version.in_scratch, version.bytes);
      version.holding.tiers = {};
      forecast_.in_scratch_ = capped_sum(forecast_.in_scratch_, moved);
      forecast_.total_.add({.scratch = moved}, rounds.count);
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
    PassCount count(program_, pass, plan_.machine, forecast_, rounds.are_in_place, rounds.rewritten);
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
    const int ranks = plan_.machine.ranks;
    std::map<ArrayId, Version> made;
    for (const Result& result : pass.results) {
      const Array& array = program_.arrays[result.array];
      const Index bytes = bytes_of_elements(volume(array.shape), size_of(array.type));
      if (has_storage(result, Storage::kOutput)) finished_.insert(result.array);
      if (result.across_tiles) {
        const Tiling division = division_of(array, ranks);
        const Tiers tiers = result.tiers.card > 0 ? result.tiers : Tiers{.host = division.count()};
        made[result.array] = {{division, tiers, division.axes.empty() ? ranks : 0}, bytes};
      } else if (has_storage(result, Storage::kScratch) || has_storage(result, Storage::kMemory)) {
        Version& version = made[result.array] = {{pass.tiling, result.tiers}, bytes};
        const Spread held = has_storage(result, Storage::kScratch) ? version.holding.held(array, ranks) : Spread{};
        version.in_scratch = bytes_of_elements(held.all - held.in_memory, size_of(array.type));
        forecast_.in_scratch_ = capped_sum(forecast_.in_scratch_, version.in_scratch);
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
