#include "plan/tile_search.hpp"

#include <bit>
#include <cmath>

#include "plan/estimate.hpp"
#include "plan/footprint.hpp"
#include "plan/tile_candidates.hpp"
#include "program/call.hpp"

namespace ferry::detail {
namespace {

// No cut of so little work takes a noticeable time.
constexpr Index kFewPoints = 1 << 14;
// Larger tiles save nothing that the estimate can see, and delay checkpoints.
constexpr std::size_t kLargestTileBytes = std::size_t{256} << 20U;
// What each step of a walk from tile to tile must save.
constexpr double kMarginOfSteps = 0.02;

// A tile that holds a whole dim saves reading its input again, and may pay with many short reads and writes. On the
// CPU that second read mostly comes from the page cache. Against it, such calls have been measured at about four
// times their usual figures.
double seconds_against_a_second_read(const Estimate& estimate, const MachineProfile& profile) {
  constexpr double kDearerCalls = 4;
  const Work calls{.reads = estimate.work.reads, .writes = estimate.work.writes};
  return estimate.elapsed() + (profile.is_gpu ? 0 : (kDearerCalls - 1) * seconds(calls, profile));
}

/// Starts from the usual tile, and takes other candidates that fit where the estimate is clearly lower.
class TileSearch {
 public:
  TileSearch(TileSpace& space, TileAim aim)
      : space_(space), machine_(space.machine()), aim_(aim), best_(usual_lengths(space, aim)) {}

  Shape choose() {
    if (aim_.is_resident || space_.points() < kFewPoints || space_.rules().empty()) return best_;
    if (aim_.rounding != Rounding::kOfSums) try_whole_dims();
    if (is_gpu_sweep(space_, aim_)) return best_;
    if (uses_own_totals(space_.program(), space_.groups()[0].steps)) try_longer_runs();
    try_neighbours();
    return best_;
  }

 private:
  Pass sized(const Shape& lengths) {
    Pass pass = space_.passes(lengths).front();
    size_pass(space_.program(), pass, machine_);
    return pass;
  }
  Estimate estimate(const Shape& lengths) { return estimate_of(space_.program(), sized(lengths), machine_); }

  // No candidate may leave a rank without a tile.
  [[nodiscard]] Index fewest_count() const { return std::min(space_.count(best_), ranks_to_occupy(aim_, machine_)); }

  void try_whole_dims() {
    const std::vector<Shape> candidates = with_a_whole_dim(space_, aim_, best_);
    if (candidates.empty()) return;
    const Index fewest = fewest_count();
    double least = (1 - kMarginOfTiles) * estimate(best_).elapsed();
    for (const Shape& lengths : candidates) {
      if (space_.count(lengths) < fewest) continue;
      if (const double time = estimate(lengths).elapsed(); time < least)
        std::tie(least, best_) = std::pair(time, lengths);
    }
  }

  // A tile with all of a slow dim is short along the others. It may grow while it takes only some milliseconds, even if
  // some workers then get none.
  void try_longer_runs() {
    constexpr std::size_t kQuickTileBytes = std::size_t{8} << 20U;
    const MachineProfile& profile = *machine_.nominal.profile;
    const std::size_t most = std::min(kQuickTileBytes, tile_ceiling(aim_, machine_));
    const auto time_of = [&](const Shape& lengths) {
      return seconds_against_a_second_read(estimate(lengths), profile);
    };
    for (std::size_t i = best_.size(); i-- > 0;) {
      const AxisRules& axis = space_.rules()[i];
      while (!axis.fixed && best_[i] < axis.size) {
        Shape longer = best_;
        longer[i] = std::min(axis.size, 2 * best_[i]);
        if (space_.bytes(longer).streamed > most || !space_.need(longer).fits(machine_) || space_.call_error(longer) ||
            !is_clearly_faster(time_of(longer), time_of(best_), kMarginOfSteps))
          break;
        best_ = std::move(longer);
      }
    }
  }

  // Short runs, chunks that are decoded again and files that are opened again may cost more than larger or other tiles.
  // It walks from neighbour to neighbour while the estimate falls.
  void try_neighbours() {
    constexpr std::size_t kMostTried = 1500;
    const Estimate usual = estimate(best_);
    if (!usual.is_wasteful()) return;
    // Where the machine is known, half of its workers may go without.
    const std::size_t ceiling = tile_ceiling(aim_, machine_) * (aim_.rounding == Rounding::kNone ? 2 : 1);
    const std::size_t most = std::max(space_.bytes(best_).streamed, std::min(ceiling, kLargestTileBytes));
    // What smaller tiles would save this side of a re-cut, they would cost the other side several times.
    const std::size_t least = recut_bytes(space_) > 0 ? working_set(sized(best_)) / 2 : 0;
    const Index fewest = fewest_count();

    std::pair found{usual.elapsed(), best_};
    std::set<Shape> tried{best_};
    for (Shape from; from != found.second;) {
      from = found.second;
      for (const Shape& lengths : neighbours_of(space_.rules(), from)) {
        if (tried.size() >= kMostTried || !tried.insert(lengths).second || space_.count(lengths) < fewest) continue;
        const Pass pass = sized(lengths);
        if (working_set(pass) < least || working_set(pass) > most || !pass.memory.fits(machine_)) continue;
        const double time = estimate_of(space_.program(), pass, machine_).elapsed();
        if (is_clearly_faster(time, found.first, kMarginOfSteps) && !space_.call_error(lengths))
          found = {time, lengths};
      }
    }
    if (is_clearly_faster(found.first, usual.elapsed(), kMarginOfTiles)) best_ = found.second;
  }

  TileSpace& space_;
  const Machine& machine_;
  TileAim aim_;
  Shape best_;
};

Rounding rounding_of(const Program& program, const std::vector<Group>& groups) {
  Rounding rounding = Rounding::kNone;
  for (const Group& group : groups) {
    if (has_fixed_order(program, group.steps)) return Rounding::kOfSums;
    if (rounds_by_shape(program, group.steps)) rounding = Rounding::kOfLibraries;
  }
  return rounding;
}

Tiling search_tiles(const Program& program, const std::vector<Group>& groups, const Cut& cut, const Machine& machine,
                    TileAim aim) {
  TileSpace space(program, groups, cut, machine);
  return space.tiling(TileSearch(space, aim).choose());
}

}  // namespace

Tiling nominal_tiling(const Program& program, const std::vector<Group>& groups, const Cut& cut,
                      const NominalMachine& nominal, bool is_resident) {
  return search_tiles(program, groups, cut, reference_machine(nominal), {rounding_of(program, groups), is_resident});
}

Tiling choose_tiling(const Program& program, const std::vector<Group>& groups, const Cut& cut, const Machine& machine,
                     bool is_resident) {
  if (rounding_of(program, groups) != Rounding::kNone)
    return nominal_tiling(program, groups, cut, machine.nominal, is_resident);
  return search_tiles(program, groups, cut, machine, {Rounding::kNone, is_resident});
}

double nominal_seconds(const Program& program, const std::vector<Group>& one, const NominalMachine& nominal) {
  const Machine machine = reference_machine(nominal);
  try {
    TileSpace space(program, one, one[0].cut, machine);
    const Shape lengths = TileSearch(space, {rounding_of(program, one), false}).choose();
    if (space.bytes(lengths).streamed > nominal.budget.buffer_bytes()) return INFINITY;
    Pass pass = space.passes(lengths).front();
    size_pass(program, pass, machine);
    return seconds_against_a_second_read(estimate_of(program, pass, machine), *nominal.profile);
  } catch (const Error&) {
    return INFINITY;
  }
}

void require_room(const Program& program, const Group& group, const Pass& pass, const Machine& machine) {
  const Footprint bytes = footprint_of(program, pass, 1, machine);
  if (bytes.fits(machine)) return;
  const std::vector<Group> one{group};
  TileSpace space(program, one, group.cut, machine);
  const bool has_totals = std::ranges::any_of(pass.results, &Result::across_tiles);
  if (const Shape least = space.smallest(false); !has_totals && !space.need(least).fits(machine))
    space.refuse_size(least, machine);
  const bool on_gpu = bytes.device > machine.device_bytes;
  const std::size_t room = on_gpu ? machine.device_bytes : machine.host_bytes;
  const Step& step = program.steps[pass.steps.front()];
  refuse(
      step.place,
      "{} needs {} at once, and a rank has {}{}. Its tiles decide how it rounds, so they follow --memory and not the "
      "memory that is free. Give a --memory that a rank has, or a smaller tile",
      step.label, format_bytes(on_gpu ? bytes.device : bytes.host), format_bytes(room), on_gpu ? " on its GPU" : "");
}

Tiling fewest_tiles(const Program& program, StepId step) {
  const Cut cut = common_cut(program, {step});
  const std::vector<AxisRules> rules = axis_rules(program, {{{step}, cut}}, cut);
  const auto longest_call = [&](const Shape& lengths) {
    const Region region = make_tiling(program, cut, rules, lengths).largest_region(Extent::kWithHalo);
    Index longest = 0;
    for (const Argument& argument : program.steps[step].args) {
      if (const auto* length = std::get_if<TileLength>(&argument.value))
        longest = std::max(longest, length_in(program, region, length->dims));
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

}  // namespace ferry::detail
