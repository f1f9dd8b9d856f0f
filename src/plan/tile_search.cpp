#include "plan/tile_search.hpp"

#include <bit>
#include <cmath>
#include "plan/axes.hpp"
#include "plan/cost.hpp"
#include "plan/footprint.hpp"
#include "plan/pass_builder.hpp"
#include "plan/recut.hpp"
#include "plan/reshape.hpp"
#include "program/call.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20U;
constexpr Index kFewPoints = 1 << 14;
constexpr Index kMaxTiles = Index{1} << 40U;

class Search {
 public:
  Search(const Program& program, const std::vector<Group>& groups, const Cut& cut, const Machine& machine)
      : program_(program), groups_(groups), cut_(cut), machine_(machine), rules_(axis_rules(program, groups, cut)) {
    for (const AxisRules& axis : rules_) lengths_.push_back(axis.fixed.value_or(axis.size));
    for (const Group& group : groups) fixed_order_ = fixed_order_ || has_fixed_order(program, group.steps);
  }

  Tiling choose(bool resident) {
    choose_lengths(resident);
    if (!resident && machine_.revision >= 3) {
      if (!fixed_order_) avoid_waste();
      if (!is_gpu_sweep()) lengthen_runs();
    }
    return tiling();
  }

  void choose_lengths(bool resident) {
    if (!resident) shrink_to(target_bytes());
    if (fixed_order_) {
      // The shape may not depend on the ranks, so there are tiles enough for many, if each still fills a device.
      if (!is_gpu_sweep()) spread_over(std::min<Index>(64, points() / (machine_.is_gpu ? 65536 : 256)), false);
    } else {
      // Resident tiles are neither read nor written, so the fewest have the least halo to compute and to exchange.
      if (resident) spread_over(Index{machine_.ranks} * (machine_.is_gpu ? 1 : machine_.workers), false);
      if (!resident && !machine_.is_gpu && machine_.ranks > 1) spread_over(Index{4} * machine_.ranks, false);
      spread_over(machine_.ranks, true);
    }
    fit_memory();
    fit_calls();
    if (tiling().count() > kMaxTiles) refuse(place(), "this would be cut into more than 2^40 tiles; allow larger ones");
  }

  [[nodiscard]] Shape smallest(bool in_whole_chunks) const {
    Shape lengths;
    for (const AxisRules& axis : rules_)
      lengths.push_back(axis.fixed.value_or(std::min(axis.size, in_whole_chunks ? axis.grain : axis.unit)));
    return lengths;
  }

  [[nodiscard]] Footprint need(const Shape& lengths) const {
    Footprint most;
    for (const Pass& pass : passes(lengths)) {
      const Footprint one = footprint_of(program_, pass, 1, machine_);
      most = {std::max(most.host, one.host), std::max(most.device, one.device)};
    }
    return most;
  }

 private:
  [[nodiscard]] Tiling tiling() const { return make_tiling(program_, cut_, rules_, lengths_); }
  [[nodiscard]] const Place& place() const { return program_.steps[groups_[0].steps[0]].place; }

  [[nodiscard]] std::vector<Pass> passes(const Shape& lengths) const {
    const Tiling tiling = make_tiling(program_, cut_, rules_, lengths);
    std::vector<Pass> all;
    all.reserve(groups_.size());
    for (const Group& group : groups_) all.push_back(build_pass(program_, group, tiling, machine_));
    return all;
  }

  // A measure of all the work: the elements of the largest array, or the points of the cut if those are more.
  [[nodiscard]] Index points() const {
    Shape sizes;
    for (const AxisRules& axis : rules_) sizes.push_back(axis.size);
    Index most = volume(sizes);
    for (const StepId id : groups_[0].steps) {
      for (const ArrayId array : program_.steps[id].tiled) most = std::max(most, volume(program_.arrays[array].shape));
    }
    return most;
  }

  // The bytes that a tile streams through, and those of them that start and end a reduction across tiles.
  [[nodiscard]] std::pair<std::size_t, std::size_t> cost(const Shape& lengths) const {
    auto bytes = static_cast<std::size_t>(volume(lengths));  // Dims that no array has are work too.
    std::size_t overhead = 0;
    for (const Pass& pass : passes(lengths)) {
      std::size_t partial = 0;
      std::size_t streamed = working_set(pass);
      for (const Result& result : pass.results) {
        if (result.across_tiles) streamed -= pass.slots[result.slot].bytes;
        // Totals that a worker keeps only pass through the cache once for each tile, which costs much less.
        if (result.across_tiles) partial += pass.slots[result.slot].bytes / (result.accumulates ? 16 : 1);
      }
      // With one tile, arrays that are only read belong to the rank.
      for (const Slot& slot : pass.slots) {
        const auto is_along = [&](const AxisRules& axis) { return program_.arrays[slot.array].has(axis.dim); };
        if (slot.owner == Slot::Owner::kRank && pass.tiling.axes.empty() &&
            std::any_of(rules_.begin(), rules_.end(), is_along))
          streamed += slot.bytes;
      }
      bytes = std::max(bytes, streamed);
      overhead = std::max(overhead, partial);
    }
    return {bytes, overhead};
  }

  [[nodiscard]] double traffic(const Shape& lengths) const {
    return static_cast<double>(cost(lengths).first) *
           static_cast<double>(make_tiling(program_, cut_, rules_, lengths).count());
  }

  // An array that lacks a cut dim is read again for each tile along that. It may be better to leave that dim whole.
  void avoid_waste() {
    const Index tiles = tiling().count();
    if (tiles < 8 || rules_.size() < 2) return;
    Shape uncut;
    for (const AxisRules& axis : rules_) uncut.push_back(axis.fixed.value_or(axis.size));
    // A GPU with room for such arrays gets them only once.
    if (machine_.is_gpu && need(uncut).device <= machine_.device_bytes / 2) return;
    double least = traffic(lengths_) / 2;
    if (least < 2 * traffic(uncut)) return;
    for (std::size_t i = 0; i < rules_.size(); ++i) {
      if (rules_[i].fixed) continue;
      Search other = *this;
      other.lengths_ = uncut;
      other.rules_[i].fixed = rules_[i].size;
      try {
        other.choose_lengths(false);
      } catch (const Error&) {
        continue;
      }
      if (other.tiling().count() < std::min<Index>(tiles, machine_.ranks) || traffic(other.lengths_) >= least) continue;
      least = traffic(lengths_ = other.lengths_);
    }
  }

  // Short runs, chunks that are decoded again and files that are opened again may cost more than larger or other tiles.
  void lengthen_runs() {
    const Machine machine = fixed_order_ ? reference_machine(machine_) : machine_;
    const auto sized = [&](const Shape& lengths) {
      Pass pass = passes(lengths).front();
      size_pass(program_, pass, machine);
      return pass;
    };
    if (rules_.empty() || points() < kFewPoints) return;
    const Cost usual = cost_of(program_, sized(lengths_), machine);
    if (usual.all_waste() < std::max(kNoticeable, usual.total / 3)) return;
    const std::size_t most =
        std::max(cost(lengths_).first, std::min(fixed_order_ ? ceiling() : 2 * ceiling(), 256 * kMiB));
    // What smaller tiles would save this side of a re-cut, they would cost the other side several times.
    const std::size_t least = recut_bytes() > 0 ? working_set(sized(lengths_)) / 2 : 0;
    const Index fewest = std::min<Index>(tiling().count(), fixed_order_ ? 64 : machine_.ranks);
    lengths_ = reshaped(rules_, lengths_, [&](const Shape& lengths) -> std::optional<double> {
      const Pass pass = sized(lengths);
      const bool is_usable = working_set(pass) >= least && working_set(pass) <= most && pass.memory.fits(machine) &&
                             pass.tiling.count() >= fewest;
      if (lengths != lengths_ && (!is_usable || call_error(lengths))) return std::nullopt;
      return cost_of(program_, pass, machine).total * (pass.workers < std::min(2, machine.workers) ? 1.5 : 1);
    });
    if (fixed_order_) fit_memory();
  }

  // Such a loop keeps the tiles of its sum. Each must take a GPU much longer than launching and waiting for it does.
  [[nodiscard]] bool is_gpu_sweep() const {
    return fixed_order_ && machine_.is_gpu && machine_.revision >= 2 && groups_[0].is_in_sweep;
  }

  // On the CPU a tile should stay in the cache from its read to its write. A GPU's copies need to be long.
  [[nodiscard]] std::size_t target_bytes() const {
    const std::size_t best = machine_.is_gpu ? 32 * kMiB : kMiB;
    if (is_gpu_sweep()) return machine_.is_memory_given ? std::min(256 * kMiB, ceiling()) : 256 * kMiB;
    if (fixed_order_) return std::min(best, ceiling());
    if (const auto bytes = static_cast<double>(recut_bytes()); bytes > 0)  // Two such cuts meet in pieces of 64 KiB.
      return std::min(std::max(best, static_cast<std::size_t>(256 * std::sqrt(bytes))), ceiling());
    const std::size_t share = cost(lengths_).first / static_cast<std::size_t>(4 * machine_.ranks * machine_.workers);
    return std::min(std::clamp(share, best / 4, best), ceiling());
  }

  // Of the largest array that the steps share with a pass that re-cuts it.
  [[nodiscard]] std::size_t recut_bytes() const {
    std::size_t bytes = 0;
    for (const StepId id : groups_[0].steps) {
      for (const ArrayId array : program_.steps[id].tiled) {
        if (machine_.revision >= 3 && is_recut(program_, array))
          bytes = std::max(bytes, program_.arrays[array].bytes());
      }
    }
    return bytes;
  }

  // All workers together take at most half of the memory.
  [[nodiscard]] std::size_t ceiling() const {
    const bool has_room = machine_.is_gpu && machine_.revision >= 2 && !machine_.is_memory_given;
    if (fixed_order_) return machine_.reference_bytes / (has_room ? 8 : 16);
    const std::size_t memory =
        machine_.is_gpu ? std::min(machine_.host_bytes, machine_.device_bytes) : machine_.host_bytes;
    return memory / static_cast<std::size_t>(4 * machine_.workers);
  }

  [[nodiscard]] Index evened(std::size_t i, Index length, Index step) const {
    const Index size = rules_[i].size;
    return std::min(size, round_up(ceil_div(size, ceil_div(size, length)), step));
  }

  void shrink_to(std::size_t target) {
    const auto is_small = [&](const Shape& lengths) {
      const auto [bytes, overhead] = cost(lengths);
      return bytes <= std::max(target, std::min(16 * overhead, ceiling()));
    };
    for (std::size_t i = 0; i < rules_.size() && !is_small(lengths_); ++i) {
      const AxisRules& axis = rules_[i];
      if (axis.fixed || axis.size <= axis.shortest_good()) continue;
      Index low = axis.shortest_good() / axis.grain;
      for (Index high = (axis.size - 1) / axis.grain; low < high;) {
        const Index middle = (low + high + 1) / 2;
        lengths_[i] = middle * axis.grain;
        is_small(lengths_) ? low = middle : high = middle - 1;
      }
      lengths_[i] = evened(i, low * axis.grain, axis.grain);
    }
  }

  // Cuts further until there are `wanted` tiles; if `insist`, even through chunks.
  void spread_over(Index wanted, bool insist) {
    for (const bool well : {true, false}) {
      for (std::size_t i = 0; i < rules_.size() && (well || insist); ++i) {
        const AxisRules& axis = rules_[i];
        const Index count = tiling().count();
        if (count >= wanted || axis.fixed || axis.size == 0) continue;
        const Index pieces = ceil_div(wanted, count / ceil_div(axis.size, lengths_[i]));
        const Index shortest = well ? axis.shortest_good() : axis.halo;
        lengths_[i] = std::min(
            lengths_[i], round_up(std::max(ceil_div(axis.size, pieces), shortest), well ? axis.grain : axis.unit));
      }
    }
  }

  [[nodiscard]] std::optional<Shape> halved(std::size_t i) const {
    const AxisRules& axis = rules_[i];
    if (axis.fixed || lengths_[i] <= axis.unit) return std::nullopt;
    Shape lengths = lengths_;
    lengths[i] = round_up(ceil_div(lengths[i], 2), lengths[i] > axis.grain ? axis.grain : axis.unit);
    return lengths;
  }

  // Halves the length that lowers `measure` most; of equals, the first. False if none can be halved.
  bool halve(const std::function<double(const Shape&)>& measure) {
    std::optional<Shape> best;
    for (std::size_t i = 0; i < rules_.size(); ++i) {
      const auto lengths = halved(i);
      if (lengths && (!best || measure(*lengths) < measure(*best))) best = lengths;
    }
    if (best) lengths_ = *best;
    return best.has_value();
  }

  void fit_memory() {
    const auto total = [&](const Shape& lengths) {
      const Footprint bytes = need(lengths);
      return static_cast<double>(bytes.host) + static_cast<double>(bytes.device);
    };
    while (!need(lengths_).fits(machine_)) {
      if (!halve(total)) refuse_size();
    }
  }

  // Of a step that stands for a formula.
  [[nodiscard]] std::string why_uncut(const Step& step) const {
    Dims whole;
    std::ranges::copy_if(step.dims, std::back_inserter(whole), [&](DimId dim) {
      return !cut_.dims.contains(dim) && program_.dims[dim].kind != Dim::Kind::kHidden &&
             std::ranges::count(step.followers, dim, &Follower::dim) == 0;
    });
    Strings reasons;
    if (!whole.empty()) reasons.push_back("all of " + program_.names_of(whole));
    for (const auto& [dim, width] : step.halo)
      reasons.push_back(
          fmt::format("{} on each side along '{}'", counted(width, "neighbour"), program_.dims[dim].name));
    return reasons.empty() ? "" : fmt::format("The formula must see {} together. ", join(reasons, " and "));
  }

  [[noreturn]] void refuse_size() const {
    const Footprint bytes = need(lengths_);
    const bool on_gpu = bytes.device > machine_.device_bytes;
    const Pass pass = passes(lengths_).front();
    std::vector<Slot> slots = pass.slots;
    std::stable_sort(slots.begin(), slots.end(), [](const Slot& a, const Slot& b) { return a.bytes > b.bytes; });
    slots.resize(std::min<std::size_t>(slots.size(), 4));
    Strings parts;
    for (const Slot& slot : slots) {
      const Array& array = program_.arrays[slot.array];
      parts.push_back(fmt::format("{} {}", program_.describe(slot.array), format_bytes(slot.bytes)));
      if (array.stored && array.stored->chunk_bytes() > slot.bytes)
        parts.back() += fmt::format(" from chunks of {}", format_bytes(array.stored->chunk_bytes()));
    }
    const Step& step = program_.steps[pass.steps.front()];
    const bool is_fixed =
        std::any_of(rules_.begin(), rules_.end(), [](const AxisRules& axis) { return axis.fixed.has_value(); });
    if (step.spec() == nullptr) {
      refuse(place(), "{} needs {} at once ({}), and a rank has {}{}. {}", step.label,
             format_bytes(on_gpu ? bytes.device : bytes.host), join(parts),
             format_bytes(on_gpu ? machine_.device_bytes : machine_.host_bytes), on_gpu ? " on its GPU" : "",
             is_fixed ? "Use a smaller tile, or raise --memory" : why_uncut(step) + "Raise --memory");
    }
    refuse(place(), "{} needs {} {} ({}), and a rank has {}{}. {}{}", step.label,
           format_bytes(on_gpu ? bytes.device : bytes.host),
           step.split.empty() ? "for its whole arrays" : "for its smallest tile", join(parts),
           format_bytes(on_gpu ? machine_.device_bytes : machine_.host_bytes), on_gpu ? " on its GPU" : "",
           step.split.empty() ? "Give it a 'split'"
           : is_fixed         ? "Use a smaller tile"
                              : "Add dims to its 'split'",
           ", or raise --memory");
  }

  [[nodiscard]] std::optional<Error> call_error(const Shape& lengths) const {
    try {
      for (const Pass& pass : passes(lengths)) check_calls(program_, pass);
    } catch (const Error& error) {
      return error;
    }
    return std::nullopt;
  }

  // A parameter's type, a block's size or shared memory may limit a tile too.
  void fit_calls() {
    const auto first = call_error(lengths_);
    if (!first) return;
    const auto longest = [&](const Shape& lengths) {
      return call_error(lengths) ? static_cast<double>(*std::max_element(lengths.begin(), lengths.end())) : 0.0;
    };
    while (call_error(lengths_)) {
      if (!halve(longest)) throw Error(*first);
    }
  }

  const Program& program_;
  const std::vector<Group>& groups_;
  const Cut& cut_;
  const Machine& machine_;
  std::vector<AxisRules> rules_;
  Shape lengths_;
  bool fixed_order_ = false;
};

}  // namespace

Tiling choose_tiling(const Program& program, const std::vector<Group>& groups, const Cut& cut, const Machine& machine,
                     bool resident) {
  return Search(program, groups, cut, machine).choose(resident);
}

Tiling fewest_tiles(const Program& program, StepId step) {
  const Cut cut = common_cut(program, {step});
  const std::vector<AxisRules> rules = axis_rules(program, {{{step}, cut}}, cut);
  const auto longest_call = [&](const Shape& lengths) {
    const Box region = make_tiling(program, cut, rules, lengths).largest_region(Extent::kWithHalo);
    Index longest = 0;
    for (const Argument& argument : program.steps[step].args) {
      if (const auto* length = std::get_if<TileLength>(&argument.value))
        longest = std::max(longest, length_in(region, length->dims));
    }
    return longest;
  };
  Shape lengths;
  for (const AxisRules& axis : rules) lengths.push_back(axis.size);
  // Once it must be cut, a tile is small enough to be copied if it is not contiguous.
  const Index limit = longest_call(lengths) <= INT32_MAX ? INT32_MAX : Index{1} << 26U;
  for (Index& length : lengths) {
    while (length > 1 && longest_call(lengths) > limit)
      length = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(length - 1)));
  }
  return make_tiling(program, cut, rules, lengths);
}

Tiling adopt_tiling(const Program& program, const std::vector<Group>& groups, const Cut& cut, const Tiling& tiling) {
  const std::vector<AxisRules> all = axis_rules(program, groups, cut);
  std::vector<AxisRules> rules;
  Shape lengths;
  for (const Tiling::Axis& axis : tiling.axes) {
    const auto found = std::find_if(all.begin(), all.end(), [&](const AxisRules& r) { return r.dim == axis.dim; });
    if (found == all.end() || axis.length % found->unit != 0)
      fail("its steps cannot all be cut like its floating-point sum");
    rules.push_back(*found);
    lengths.push_back(axis.length);
  }
  return make_tiling(program, cut, rules, lengths);
}

bool smallest_tile_fits(const Program& program, const Group& group, const Machine& machine, bool in_whole_chunks) {
  std::vector<Group> groups{group};
  for (const StepId id : group.steps)
    groups[0].read_later.insert(program.steps[id].writes.begin(), program.steps[id].writes.end());
  const Search search(program, groups, group.cut, machine);
  const Footprint bytes = search.need(search.smallest(in_whole_chunks));
  return std::max(bytes.host, bytes.device) <= machine.reference_bytes / 2;
}

void check_calls(const Program& program, const Pass& pass) {
  const Tiling& tiling = pass.tiling;
  for (const Op& op : pass.ops) {
    const auto* invoke = std::get_if<op::Invoke>(&op);
    if (invoke == nullptr) continue;
    for (const Box& region : {tiling.largest_region(invoke->extent), tiling.region(0, invoke->extent),
                              tiling.region(tiling.count() - 1, invoke->extent)}) {
      evaluate_call(program, program.steps[invoke->step], region, nullptr);
    }
  }
}

}  // namespace ferry::detail
