#include "plan/claims.hpp"

#include <unordered_map>

#include "core/grid.hpp"
#include "plan/card_ways.hpp"

namespace ferry::detail {
namespace {

// A cache costs a copy within the card, and keeps ranks from taking each other's tiles.
constexpr double kLeastGainOfACache = 0.05;
// Nothing says yet whether a later segment reads an input again, so it gets only room that nothing else wants.
constexpr double kGainOfAGuess = 0.001;
// To move what is on the card already costs a trip that nothing else would.
constexpr double kGainOfStaying = 1e6;
// A cache with tiles of its own has about so many on each rank, so that it can fit in part and be loaded by threads.
constexpr std::size_t kTilesOfACache = 16;
constexpr std::size_t kLeastCacheTileBytes = std::size_t{64} << 10U;
constexpr std::size_t kMostCacheTileBytes = std::size_t{16} << 20U;

bool repeats_a_dim(const Array& array) {
  return std::set(array.dims.begin(), array.dims.end()).size() < array.dims.size();
}

// Whether the tiles' cores hold each element once.
bool is_partition(const Array& array, const Tiling& tiling) {
  const auto overlaps = [&](const Follower& follower) { return array.has(follower.dim) && follower.extra != 0; };
  const auto is_moved = [&](DimId dim) {
    return std::ranges::any_of(tiling.axes, [&](const Tiling::Axis& axis) { return tiling.moves(dim, axis); });
  };
  return !tiling.axes.empty() && tiling.axes_of(array) == tiling.axes.size() &&
         std::ranges::count_if(array.dims, is_moved) == std::ssize(tiling.axes) &&
         std::ranges::none_of(tiling.followers, overlaps);
}

Tiling slabs_of_chunks(const Program& program, const Array& array, int shares) {
  if (repeats_a_dim(array)) return {};
  const std::size_t bytes = std::clamp(array.bytes() / kTilesOfACache / static_cast<std::size_t>(shares),
                                       kLeastCacheTileBytes, kMostCacheTileBytes);
  const Shape slab = Grid::of_slabs(array.shape, static_cast<Index>(bytes / size_of(array.type)),
                                    array.stored ? array.stored->chunk : Shape{})
                         .cell_shape();
  std::vector<Tiling::Axis> axes;
  for (std::size_t i = 0; i < slab.size(); ++i) {
    if (slab[i] < array.shape[i]) axes.push_back({array.dims[i], slab[i], 0});
  }
  return tiling_along(program, std::move(axes));
}

class ClaimList {
 public:
  ClaimList(const Program& program, const Lives& lives, const Machine& machine, const CardContents& inherited)
      : program_(program), moments_(lives.moments), machine_(machine), inherited_(inherited) {
    for (const ArrayCache& cache : inherited.caches) {
      if (cache.is_still_of(program)) old_caches_[cache.array] = &cache;
    }
  }

  std::vector<Claim> list(const std::vector<Lifetime>& lives) {
    std::vector<Versions> groups;
    std::unordered_map<const Result*, std::size_t> group_of;
    for (const Lifetime& life : lives) {
      const std::size_t at =
          life.result == nullptr ? groups.size() : group_of.try_emplace(life.result, groups.size()).first->second;
      (at == groups.size() ? groups.emplace_back() : groups[at]).push_back(&life);
    }
    for (const Versions& versions : groups) {
      const Lifetime& first = *versions.front();
      if (first.result != nullptr) add_result(versions);
      if (!machine_.is_gpu) continue;
      const bool is_inherited = first.result == nullptr && program_.segment.inherited.contains(first.array);
      if (is_inherited) add_inherited(first);
      add_cache(versions, is_inherited || first.result != nullptr);
    }
    while (!old_caches_.empty()) {  // No pass of this segment reads these.
      const Lifetime unread{.array = old_caches_.begin()->first};
      add_cache({&unread}, false);
      old_caches_.erase(unread.array);
    }
    return std::move(claims_);
  }

 private:
  using Kind = Reading::Kind;
  using Versions = std::vector<const Lifetime*>;

  [[nodiscard]] Claim claim_for(ArrayId id) const { return {.array = &program_.arrays[id], .id = id}; }
  // The host needs the value of an array without dims, or soon will.
  static bool suits_a_card(const Array& array) { return !array.shape.empty() && array.bytes() > 0; }

  void add_result(const Versions& versions) {
    Claim claim = claim_for(versions.front()->array);
    const Result& result = *(claim.result = versions.front()->result);
    if (!result.across_tiles) claim.tiling = moments_[versions.front()->period.first].pass->tiling;
    claim.tiles = ceil_div(claim.tiling.count(), machine_.ranks);
    const double bytes = std::max(1.0, static_cast<double>(claim.array->bytes()));
    // An output comes down anyway, and what the host combines with earlier contents would have to go up again.
    const bool is_total_on_card = may_stay_on_card(result, machine_);
    const double gain_of_writing = result.reduce != nullptr && !result.replaces && !is_total_on_card ? -1
                                   : result.storages.size() > 1                                      ? 0
                                                                                                     : 1;
    for (const Lifetime* life : versions) {
      claim.periods.push_back(life->period);
      claim.users.push_back(life->period.first);
      claim.is_kept = life->is_kept;
      const double runs = moments_[life->period.first].runs;
      claim.card_gain += (runs * gain_of_writing) + (life->is_kept ? 1 : 0);
      claim.host_gain += runs + kGainOfAGuess;
      for (const Reading& reading : life->readings) {
        claim.host_gain += reading.bytes / bytes;
        claim.card_gain += (reading.kind == Kind::kHost ? -1 : 1) * reading.bytes / bytes;
        if (reading.kind != Kind::kHost) claim.users.push_back(reading.moment);
        if (reading.kind == Kind::kWhole && machine_.ranks == 1) claim.whole_users.push_back(reading.moment);
      }
    }
    if (!machine_.is_gpu || (result.across_tiles && !is_total_on_card) || !suits_a_card(*claim.array))
      claim.card_gain = 0;
    claims_.push_back(std::move(claim));
  }

  void add_inherited(const Lifetime& life) {
    const auto found = inherited_.versions.find(life.array);
    if (found == inherited_.versions.end() || program_.segment.stale.contains(life.array)) return;
    Claim claim = claim_for(life.array);
    claim.tiles = 1;
    claim.inherited_bytes = found->second;
    claim.periods = {life.period};
    claim.is_kept = life.is_kept;
    claim.card_gain = kGainOfStaying;
    for (const Reading& reading : life.readings) claim.users.push_back(reading.moment);
    claims_.push_back(std::move(claim));
  }

  // A version that may be on the cards itself needs a cache only to be whole on each of several.
  [[nodiscard]] bool would_use_cache(const Lifetime& life, const Reading& reading, bool is_of_version) const {
    const bool is_total = life.result != nullptr
                              ? life.result->across_tiles && !may_stay_on_card(*life.result, machine_)
                              : !inherited_.versions.contains(life.array);
    if (!is_of_version || is_total) return reading.kind != Kind::kHost;
    return reading.kind == Kind::kWhole && machine_.ranks > 1;
  }

  void add_cache(const Versions& versions, bool is_of_version) {
    Claim claim = claim_for(versions.front()->array);
    const Array& array = *claim.array;
    const bool is_uniform =
        !is_of_version && array.spec.role != Role::kInput && !array.stored && !array.copy_of && !array.view;
    if (!suits_a_card(array) || is_uniform) return;
    ArrayCache cache{.array = claim.id, .is_of_version = is_of_version};
    if (!is_of_version && array.stored && array.spec.role == Role::kInput) cache.input = array.name();
    claim.is_kept = !cache.input.empty() && !program_.segment.is_last;

    const Reading* first = nullptr;
    double bytes_read = 0;
    double loads = 0;
    Index busy_ranks = 1;
    for (const Lifetime* life : versions) {
      const std::size_t earlier = claim.users.size();
      for (const Reading& reading : life->readings) {
        if (!would_use_cache(*life, reading, is_of_version)) continue;
        if (first == nullptr) first = &reading;
        bytes_read += reading.bytes;
        busy_ranks = std::max(busy_ranks, std::min<Index>(machine_.ranks, pass_of(reading).tiling.count()));
        claim.users.push_back(reading.moment);
        if (reading.kind == Kind::kWhole) claim.whole_users.push_back(reading.moment);
      }
      if (claim.users.size() == earlier) continue;
      const Moment& start = moments_[claim.users[earlier]];
      claim.periods.push_back(is_of_version ? Period{claim.users[earlier], life->period.last}
                                            : Period{start.entry, moments_[claim.users.back()].exit});
      loads += life->result != nullptr ? std::min(start.runs, moments_[life->period.first].runs) : 1;
    }

    if (const auto old = old_caches_.find(claim.id); old != old_caches_.end() && !is_of_version) {
      cache = *old->second;
      cache.is_lazy = false;
      old_caches_.erase(old);
      claim.inherited_bytes = bytes_of_tiles(array, cache.tiling, cache.tiers.card);
      claim.periods = {{0, claim.periods.empty() ? 0 : claim.periods[0].last}};
      loads = 0;
    } else if (first == nullptr) {
      return;
    } else {
      const bool is_replicated = machine_.ranks == 1 || is_of_version || !claim.whole_users.empty();
      cache.replicas = is_replicated ? static_cast<int>(busy_ranks) : 0;
      cache.is_lazy = first->kind == Kind::kTiles && cache.replicas <= 1 && is_partition(array, pass_of(*first).tiling);
      cache.tiling =
          cache.is_lazy ? pass_of(*first).tiling : slabs_of_chunks(program_, array, is_replicated ? 1 : machine_.ranks);
    }
    if (cache.replicas == 0) claim.whole_users.clear();
    if (claim.is_kept) claim.periods[0].last = moments_.size() - 1;

    const double held = static_cast<double>(array.bytes()) * std::max(1, cache.replicas);
    const double gain = (bytes_read / held) - loads;
    // A guess must not read what no pass would.
    claim.card_gain = gain > kLeastGainOfACache                     ? gain
                      : claim.is_kept && gain > -kLeastGainOfACache ? kGainOfAGuess
                                                                    : 0;
    // The host's memory saves decoding. The page cache does as much for a file that has no chunks.
    const bool is_decoded_on_host = !is_of_version && array.stored && !array.stored->chunk.empty() &&
                                    !(machine_.decodes_on_device && array.stored->is_lz4);
    const bool is_read_again = claim.users.size() > 1 && claim.users.front() != claim.users.back();
    if (is_decoded_on_host && is_read_again && claim.card_gain > kGainOfAGuess && !claim.inherited_bytes)
      claim.host_gain = kGainOfAGuess * std::min(gain, 1.0);
    if (claim.card_gain == 0 && !claim.inherited_bytes) return;
    claim.tiling = cache.tiling;
    claim.tiles = cache.share(0, machine_.ranks).size();
    claim.cache = std::move(cache);
    claims_.push_back(std::move(claim));
  }

  [[nodiscard]] const Pass& pass_of(const Reading& reading) const { return *moments_[reading.moment].pass; }

  const Program& program_;
  const std::vector<Moment>& moments_;
  const Machine& machine_;
  const CardContents& inherited_;
  std::map<ArrayId, const ArrayCache*> old_caches_;  // Those that have no claim yet.
  std::vector<Claim> claims_;
};

}  // namespace

std::vector<Claim> claims_of(const Program& program, const Lives& lives, const Machine& machine,
                             const CardContents& inherited) {
  return ClaimList(program, lives, machine, inherited).list(lives.lives);
}

}  // namespace ferry::detail
