#include "plan/tile_candidates.hpp"

#include <cmath>

#include "plan/gpu_buffers.hpp"

namespace ferry::detail {
namespace {

constexpr Index kMaxTiles = Index{1} << 40U;
// Workers end at about the same time if each has so many tiles.
constexpr Index kTilesForEachWorker = 4;
// A tile should stream so many times the bytes that start and end its totals.
constexpr std::size_t kStreamedOverTotals = 16;
// A resident tile must take a GPU much longer than launching and waiting for it does.
constexpr std::size_t kGpuSweepBytes = std::size_t{256} << 20U;
// Halos cross the bus on top of the data, and should stay within this share of it.
constexpr double kTolerableHalo = 1.0 / 16;
// Two passes that are cut across each other should meet in pieces of this size.
constexpr double kRecutPieceBytes = 1 << 16;

class UsualTile {
 public:
  UsualTile(TileSpace& space, TileAim aim, std::optional<std::size_t> whole_axis = std::nullopt)
      : space_(space), machine_(space.machine()), aim_(aim), whole_axis_(whole_axis), lengths_(space.largest()) {}

  Shape find() {
    if (!aim_.is_resident || aim_.rounding != Rounding::kNone) shrink_to(target_bytes());
    spread();
    if (machine_.is_gpu && !aim_.is_resident && !is_gpu_sweep(space_, aim_)) outgrow_halos();
    fit_memory();
    fit_calls();
    if (space_.count(lengths_) > kMaxTiles) {
      refuse(space_.program().steps[space_.groups()[0].steps[0]].place,
             "this would be cut into more than 2^40 tiles; allow larger ones");
    }
    return lengths_;
  }

 private:
  [[nodiscard]] bool is_free(std::size_t i) const { return !space_.rules()[i].fixed && whole_axis_ != i; }

  std::size_t target_bytes() {
    const std::size_t best = machine_.nominal.profile->device.tile_bytes;
    const std::size_t ceiling = tile_ceiling(aim_, machine_);
    // Such tiles are not pinned, so only a given limit bounds them.
    if (is_gpu_sweep(space_, aim_))
      return machine_.nominal.budget.is_given() ? std::min(kGpuSweepBytes, ceiling) : kGpuSweepBytes;
    if (aim_.rounding == Rounding::kOfSums) return std::min(best, ceiling);
    if (const auto bytes = static_cast<double>(recut_bytes(space_)); bytes > 0)
      return std::min(std::max(best, static_cast<std::size_t>(std::sqrt(kRecutPieceBytes * bytes))), ceiling);
    // Small work gets smaller tiles, down to where handing them out would begin to count.
    // The reference machine counts only threads, and a GPU has a worker for each of its engines too.
    const int workers = machine_.workers + (machine_.is_gpu && aim_.rounding != Rounding::kNone ? kGpuEngines : 0);
    const auto tiles = static_cast<std::size_t>(kTilesForEachWorker * machine_.ranks * workers);
    return std::min(std::clamp(space_.bytes(lengths_).streamed / tiles, best / 4, best), ceiling);
  }

  void shrink_to(std::size_t target) {
    const std::size_t ceiling = tile_ceiling(aim_, machine_);
    const auto is_small = [&] {
      const auto [streamed, totals] = space_.bytes(lengths_);
      return streamed <= std::max(target, std::min(kStreamedOverTotals * totals, ceiling));
    };
    for (std::size_t i = 0; i < lengths_.size() && !is_small(); ++i) {
      const AxisRules& axis = space_.rules()[i];
      if (!is_free(i) || axis.size <= axis.shortest_good()) continue;
      Index low = axis.shortest_good() / axis.grain;
      for (Index high = (axis.size - 1) / axis.grain; low < high;) {
        const Index middle = (low + high + 1) / 2;
        lengths_[i] = middle * axis.grain;
        is_small() ? low = middle : high = middle - 1;
      }
      // The same number of tiles, of even lengths.
      lengths_[i] =
          std::min(axis.size, round_up(ceil_div(axis.size, ceil_div(axis.size, low * axis.grain)), axis.grain));
    }
  }

  void spread() {
    if (aim_.rounding == Rounding::kOfSums && !is_gpu_sweep(space_, aim_)) {
      const Index points_to_fill_a_device = machine_.is_gpu ? 65536 : 256;
      spread_over(std::min(ranks_to_occupy(aim_, machine_), space_.points() / points_to_fill_a_device), false);
    }
    if (aim_.rounding != Rounding::kNone) return;
    // Resident tiles are neither read nor written, so the fewest have the least halo to compute and to exchange.
    if (aim_.is_resident) spread_over(Index{machine_.ranks} * (machine_.is_gpu ? 1 : machine_.workers), false);
    if (!aim_.is_resident && !machine_.is_gpu && machine_.ranks > 1)
      spread_over(kTilesForEachWorker * machine_.ranks, false);
    spread_over(machine_.ranks, true);
  }

  // Cuts further until there are `wanted` tiles; if `insist`, even through chunks.
  void spread_over(Index wanted, bool insist) {
    for (const bool well : {true, false}) {
      for (std::size_t i = 0; wanted > 1 && i < lengths_.size() && (well || insist); ++i) {
        const AxisRules& axis = space_.rules()[i];
        const Index count = space_.count(lengths_);
        if (count >= wanted || !is_free(i) || axis.size == 0) continue;
        const Index pieces = ceil_div(wanted, count / ceil_div(axis.size, lengths_[i]));
        const Index shortest = well ? axis.shortest_good() : axis.halo;
        lengths_[i] = std::min(
            lengths_[i], round_up(std::max(ceil_div(axis.size, pieces), shortest), well ? axis.grain : axis.unit));
      }
    }
  }

  // The share that halos add along one axis. The data's two ends have none.
  [[nodiscard]] double halo_share(std::size_t i) const {
    const AxisRules& axis = space_.rules()[i];
    if (lengths_[i] >= axis.size) return 0;
    const auto cuts = static_cast<double>(ceil_div(axis.size, lengths_[i]) - 1);
    return 2 * static_cast<double>(axis.halo) * cuts / static_cast<double>(axis.size);
  }

  // Lengthens the tile where its halo is the largest share, while there is room and every rank keeps a tile.
  void outgrow_halos() {
    constexpr std::size_t kMostBytes = std::size_t{1} << 30U;
    const bool is_nominal = aim_.rounding != Rounding::kNone;
    // Where the machine is known, half of its workers may go without.
    const std::size_t most = std::min(kMostBytes, tile_ceiling(aim_, machine_) * (is_nominal ? 1 : 2));
    const Index fewest = is_nominal ? 1 : std::min<Index>(machine_.ranks, space_.count(lengths_));
    for (std::vector<bool> is_stuck(lengths_.size());;) {
      double all = 1;
      std::optional<std::size_t> worst;
      for (std::size_t i = 0; i < lengths_.size(); ++i) {
        all *= 1 + halo_share(i);
        if (is_free(i) && !is_stuck[i] && halo_share(i) > (worst ? halo_share(*worst) : 0)) worst = i;
      }
      if (!worst || all <= 1 + kTolerableHalo) return;
      const AxisRules& axis = space_.rules()[*worst];
      Shape longer = lengths_;
      const Index pieces = std::max<Index>(1, ceil_div(axis.size, lengths_[*worst]) * 3 / 4);
      longer[*worst] = std::min(axis.size, round_up(ceil_div(axis.size, pieces), axis.grain));
      is_stuck[*worst] = space_.count(longer) < fewest || space_.bytes(longer).streamed > most;
      if (!is_stuck[*worst]) lengths_ = std::move(longer);
    }
  }

  // Halves the length that lowers `measure` most; of equals, the first. False if none can be halved.
  bool halve(const std::function<double(const Shape&)>& measure) {
    std::optional<std::pair<double, Shape>> best;
    for (std::size_t i = 0; i < lengths_.size(); ++i) {
      const AxisRules& axis = space_.rules()[i];
      if (!is_free(i) || lengths_[i] <= axis.unit) continue;
      Shape lengths = lengths_;
      lengths[i] = round_up(ceil_div(lengths[i], 2), lengths[i] > axis.grain ? axis.grain : axis.unit);
      if (const double value = measure(lengths); !best || value < best->first) best.emplace(value, lengths);
    }
    if (best) lengths_ = best->second;
    return best.has_value();
  }

  // The reference machine's memory is only what tiles may take. What a pass needs however it is cut, such as a large
  // array that it reads whole, comes on top as far as --memory allows.
  Machine room() {
    Machine room = machine_;
    const MemoryBudget& budget = machine_.nominal.budget;
    if (aim_.rounding == Rounding::kNone) return room;
    const Footprint least = space_.need(space_.smallest(false));
    const std::size_t most = budget.is_given() ? budget.bytes() : SIZE_MAX;
    if (least.host > buffer_share(room.host_bytes)) room.host_bytes = std::min(most, room.host_bytes + least.host);
    if (least.device > buffer_share(room.device_bytes))
      room.device_bytes = std::min(most, room.device_bytes + least.device);
    return room;
  }

  void fit_memory() {
    if (space_.need(lengths_).fits(machine_)) return;
    const auto total = [&](const Shape& lengths) {
      const Footprint bytes = space_.need(lengths);
      return static_cast<double>(bytes.host) + static_cast<double>(bytes.device);
    };
    for (const Machine limit = room(); !space_.need(lengths_).fits(limit);) {
      if (!halve(total)) space_.refuse_size(lengths_, limit);
    }
  }

  void fit_calls() {
    const auto first = space_.call_error(lengths_);
    if (!first) return;
    const auto longest = [&](const Shape& lengths) {
      return space_.call_error(lengths) ? static_cast<double>(std::ranges::max(lengths)) : 0.0;
    };
    while (space_.call_error(lengths_)) {
      if (!halve(longest)) throw Error(*first);
    }
  }

  TileSpace& space_;
  const Machine& machine_;
  TileAim aim_;
  std::optional<std::size_t> whole_axis_;
  Shape lengths_;
};

// Each array's chunks, doubled again and again, and as much for no chunks.
Shape lengths_to_try(const AxisRules& axis) {
  if (axis.fixed) return {*axis.fixed};
  std::set<Index> lengths{axis.size};
  std::set<Index> chunks = axis.chunks;
  chunks.insert({1, axis.grain});
  for (const Index chunk : chunks) {
    for (Index length = round_up(chunk, axis.unit); length < axis.size; length *= 2) {
      if (length >= std::max(axis.halo, axis.least)) lengths.insert(length);
    }
  }
  return {lengths.begin(), lengths.end()};
}

}  // namespace

Shape usual_lengths(TileSpace& space, TileAim aim) { return UsualTile(space, aim).find(); }

std::vector<Shape> with_a_whole_dim(TileSpace& space, TileAim aim, const Shape& lengths) {
  constexpr Index kFewTiles = 8;
  constexpr double kManyTimesOver = 4;
  if (space.count(lengths) < kFewTiles || lengths.size() < 2) return {};
  const auto traffic = [&](const Shape& some) {
    return static_cast<double>(space.bytes(some).streamed) * static_cast<double>(space.count(some));
  };
  if (const double all = traffic(lengths); all < kManyTimesOver * traffic(space.largest())) return {};
  // A GPU with room for such arrays gets them only once.
  const Machine& machine = space.machine();
  const std::size_t card = aim.rounding == Rounding::kNone ? machine.device_bytes : machine.nominal.card_bytes();
  if (machine.is_gpu && space.need(space.largest()).device <= buffer_share(card)) return {};

  std::vector<Shape> candidates;
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    try {
      if (!space.rules()[i].fixed) candidates.push_back(UsualTile(space, aim, i).find());
    } catch (const Error&) {
      continue;  // No tile fits with all of that dim.
    }
  }
  return candidates;
}

std::vector<Shape> neighbours_of(const std::vector<AxisRules>& rules, const Shape& lengths) {
  std::vector<Shape> ladders;
  std::ranges::transform(rules, std::back_inserter(ladders), lengths_to_try);
  std::vector<Shape> all;
  for (std::size_t i = 0; i < rules.size(); ++i) {
    for (const Index length : ladders[i]) {
      Shape changed = lengths;
      changed[i] = length;
      all.push_back(changed);
      for (std::size_t j = 0; j < rules.size(); ++j) {
        if (j == i) continue;
        const auto above = std::ranges::upper_bound(ladders[j], volume(Shape{lengths[j], lengths[i]}) / length);
        all.emplace_back(changed)[j] = *(above == ladders[j].begin() ? above : above - 1);
      }
    }
  }
  return all;
}

std::size_t tile_ceiling(TileAim aim, const Machine& machine) {
  if (aim.rounding != Rounding::kNone) return machine.nominal.budget.tile_bytes();
  return tile_share(machine.is_gpu ? std::min(machine.host_bytes, machine.device_bytes) : machine.host_bytes,
                    machine.workers);
}

// Libraries need long calls, so those get tiles only for the devices of one node.
Index ranks_to_occupy(TileAim aim, const Machine& machine) {
  constexpr Index kManyRanks = 64;
  constexpr Index kDevicesOfANode = 8;
  if (aim.rounding == Rounding::kNone) return machine.ranks;
  return aim.rounding == Rounding::kOfLibraries ? kDevicesOfANode : kManyRanks;
}

bool is_gpu_sweep(const TileSpace& space, TileAim aim) {
  if (!space.machine().is_gpu || aim.rounding == Rounding::kNone) return false;
  return aim.is_resident || (aim.rounding == Rounding::kOfSums && space.groups()[0].is_in_sweep);
}

std::size_t recut_bytes(const TileSpace& space) {
  std::size_t bytes = 0;
  for (const StepId id : space.groups()[0].steps) {
    for (const ArrayId array_id : space.program().steps[id].tiled) {
      if (const Array& array = space.program().arrays[array_id]; array.is_recut) bytes = std::max(bytes, array.bytes());
    }
  }
  return bytes;
}

}  // namespace ferry::detail
