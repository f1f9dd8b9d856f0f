#include "plan/storage.hpp"

#include "core/checked.hpp"
#include "plan/claims.hpp"
#include "plan/footprint.hpp"
#include "plan/gpu_buffers.hpp"

namespace ferry::detail {
namespace {

// What takes less than this part of a memory goes first. It is in nobody's way, and a file for it costs more than its
// bytes.
constexpr std::size_t kMemoryOverSmall = 256;

// Sums of a few such numbers cannot overflow.
Index as_room(std::size_t bytes) { return static_cast<Index>(std::min(bytes, std::size_t{1} << 56U)); }

/// Shares one memory out among the claims.
class Allotment {
 public:
  enum class Memory { kCard, kHost };

  Allotment(const std::vector<Claim>& claims, Memory memory, Room room)
      : claims_(&claims), is_card_(memory == Memory::kCard), room_(std::move(room)), tiles_(claims.size()) {}

  /// Those with the most gain for each byte go first. With `per_moment`, for each byte and moment.
  void fill(std::size_t capacity, bool per_moment) {
    std::vector<std::tuple<bool, double, std::size_t, std::size_t>> order;
    for (std::size_t i = 0; i < claims_->size(); ++i) {
      const Claim& claim = (*claims_)[i];
      if (gain_of(claim) <= 0 || wanted(claim) == 0) continue;
      std::size_t moments = 0;
      for (const Period& period : claim.periods) moments += period.last - period.first + 1;
      const std::size_t bytes = bytes_of(claim, wanted(claim));
      order.emplace_back(bytes > capacity / kMemoryOverSmall,
                         -gain_of(claim) / static_cast<double>(per_moment ? moments : 1), bytes, i);
    }
    std::ranges::sort(order);
    for (const auto& entry : order) {
      const Claim& claim = (*claims_)[std::get<3>(entry)];
      const Index tiles = tiles_[std::get<3>(entry)] = grant(claim);
      gain_ += tiles == 0 ? 0 : gain_of(claim) * static_cast<double>(bytes_of(claim, tiles));
      is_enough_ = is_enough_ && tiles == wanted(claim);
    }
  }

  [[nodiscard]] bool is_enough() const { return is_enough_; }
  [[nodiscard]] double gain() const { return gain_; }
  [[nodiscard]] Index tiles(std::size_t claim) const { return tiles_[claim]; }
  [[nodiscard]] const Room& room() const { return room_; }

 private:
  [[nodiscard]] double gain_of(const Claim& claim) const { return is_card_ ? claim.card_gain : claim.host_gain; }
  [[nodiscard]] Index wanted(const Claim& claim) const { return claim.tiles - claim.tiers.card; }
  static std::size_t bytes_of(const Claim& claim, Index tiles) {
    return claim.inherited_bytes.value_or(claim.bytes(tiles));
  }

  [[nodiscard]] std::size_t room_for(const Claim& claim) const {
    Index least = INT64_MAX;
    for (std::size_t i = 0; i < claim.periods.size(); ++i) {
      const Period period = claim.periods[i];
      least = std::min(least, room_.least(period));
      if (i > 0 && claim.periods[i - 1].last == period.first)
        least = std::min(least, room_.least({period.first, period.first}) / 2);
    }
    return static_cast<std::size_t>(std::max<Index>(least, 0));
  }

  Index grant(const Claim& claim) {
    const std::size_t all = bytes_of(claim, wanted(claim));
    const auto spare_buffers = [&](Index sign) {
      if (!is_card_ || all != claim.array->bytes()) return;
      for (const std::size_t moment : claim.whole_users) room_.add({moment, moment}, sign * as_room(all));
    };
    Index tiles = wanted(claim);
    spare_buffers(1);
    if (room_for(claim) < all) {
      spare_buffers(-1);
      if (claim.inherited_bytes) return 0;
      // The more of it goes to a file, the more of the host is better used for reading that ahead.
      const auto room = static_cast<double>(room_for(claim));
      const double part = is_card_ ? 1 : room / static_cast<double>(all);
      tiles = tiles_within_room(*claim.array, claim.tiling, tiles, static_cast<std::size_t>(room * part));
    }
    for (const Period& period : claim.periods) room_.add(period, -as_room(bytes_of(claim, tiles)));
    return tiles;
  }

  const std::vector<Claim>* claims_;
  bool is_card_;
  Room room_;
  std::vector<Index> tiles_;
  double gain_ = 0;
  bool is_enough_ = true;
};

// One long life may keep out many short ones that save more together, or a short one may keep out a better long one.
Allotment best_allotment(const std::vector<Claim>& claims, Allotment::Memory memory, const Room& room,
                         std::size_t capacity) {
  Allotment by_gain(claims, memory, room);
  by_gain.fill(capacity, false);
  if (by_gain.is_enough()) return by_gain;
  Allotment by_rate(claims, memory, room);
  by_rate.fill(capacity, true);
  return by_rate.gain() > by_gain.gain() ? by_rate : by_gain;
}

std::size_t peak_buffers(const std::vector<Stage>& stages) {
  std::size_t peak = 0;
  for (const Stage& stage : stages) {
    const auto* loop = std::get_if<Loop>(&stage);
    peak = std::max(peak, loop == nullptr   ? std::get<Pass>(stage).memory.host
                          : loop->residence ? loop->residence->memory.host
                                            : peak_buffers(loop->body));
  }
  return peak;
}

class StoragePlanner {
 public:
  StoragePlanner(const Program& program, Plan& plan, const Lives& lives, const CardContents& inherited)
      : program_(program),
        plan_(plan),
        machine_(plan.machine),
        moments_(lives.moments),
        claims_(claims_of(program, lives, machine_, inherited)) {}

  void plan() {
    if (machine_.is_gpu) share_the_card();
    share_the_host();
    for (const Claim& claim : claims_) claim.cache ? note_cache(claim) : note_version(claim);
    for (const Moment& moment : moments_) {
      if (machine_.is_gpu && moment.residence == nullptr) leave_copy_to_host(*moment.pass);
    }
  }

 private:
  // Its buffers then lie on the host, where there must be room for them.
  void leave_copy_to_host(Pass& pass) const {
    const auto is_copy = [&](StepId id) { return program_.steps[id].as<Copy>() != nullptr; };
    const auto is_on_card = [](const Result& result) { return result.tiers.card > 0; };
    const auto is_load = [](const Op& op) {
      return std::holds_alternative<op::Load>(op) || std::holds_alternative<op::Invoke>(op);
    };
    const auto is_plain = [](const Slot& slot) {
      return slot.owner == Slot::Owner::kWorker && slot.encoded_bytes == 0;
    };
    if (pass.on_host || !std::ranges::all_of(pass.steps, is_copy) || !pass.on_card.empty() || !pass.caches.empty() ||
        std::ranges::any_of(pass.results, is_on_card) || !std::ranges::all_of(pass.ops, is_load) ||
        !std::ranges::all_of(pass.slots, is_plain))
      return;
    const std::size_t pinned = pinned_bytes(pass);
    const std::size_t rest = pass.memory.host - std::min(pass.memory.host, pinned);
    const std::size_t room = machine_.host_bytes - std::min(machine_.host_bytes, rest + pass.held_bytes);
    const std::size_t each = std::max<std::size_t>(1, working_set(pass));
    const int workers = static_cast<int>(std::min(static_cast<std::size_t>(pass.workers), room / each));
    if (workers < std::min(pass.workers, MemoryBudget::kFewestWorkers)) return;
    pass.on_host = true;
    pass.workers = workers;
    pass.memory = {rest + (static_cast<std::size_t>(workers) * each), 0};
  }

  [[nodiscard]] std::size_t least_buffers(const Moment& moment) const {
    if (moment.residence != nullptr) return moment.residence->memory.device;
    const Pass& pass = *moment.pass;
    if (pass.workers <= kWorkersToFeedAGpu) return pass.memory.device;
    return footprint_of(program_, pass, kWorkersToFeedAGpu, machine_).device;
  }

  void share_the_card() {
    const Index capacity =
        as_room(machine_.device_bytes) - as_room(kCardLanes * card_lane_bytes(machine_.device_bytes));
    Room room(moments_.size(), capacity);
    std::vector<Index> buffers;
    for (const Moment& moment : moments_) {
      room.add({buffers.size(), buffers.size()}, -as_room(least_buffers(moment)));
      buffers.push_back(as_room(least_buffers(moment)));
    }
    const Allotment allotment = best_allotment(claims_, Allotment::Memory::kCard, room, machine_.device_bytes);
    for (std::size_t i = 0; i < claims_.size(); ++i) claims_[i].tiers.card = allotment.tiles(i);
    for (std::size_t i = 0; i < moments_.size(); ++i) {
      Pass& pass = *moments_[i].pass;
      const Index held = capacity - buffers[i] - allotment.room().least({i, i});
      pass.card_bytes = std::max(pass.card_bytes, static_cast<std::size_t>(held));
      if (held > 0 && moments_[i].residence == nullptr) shed_workers(pass, capacity - held);
    }
  }

  void shed_workers(Pass& pass, Index room) const {
    while (pass.workers > kWorkersToFeedAGpu && as_room(pass.memory.device) > room) {
      const std::size_t host = footprint_of(program_, pass, pass.workers, machine_).host;
      const Footprint fewer = footprint_of(program_, pass, --pass.workers, machine_);
      pass.memory = {pass.memory.host - (host - fewer.host), fewer.device};
    }
  }

  // Pinned buffers outlast their pass, so the largest pass's count throughout.
  void share_the_host() {
    const std::size_t spare = machine_.host_bytes - std::min(machine_.host_bytes, peak_buffers(plan_.stages));
    Room room(moments_.size(), as_room(spare));
    for (Claim& claim : claims_) {
      const bool is_total = claim.result != nullptr && claim.result->across_tiles;
      if (!is_total && !(claim.cache && claim.inherited_bytes && claim.tiers.card > 0)) continue;
      // These have no other place.
      claim.host_gain = 0;
      const std::size_t bytes = claim.cache ? claim.bytes(claim.cache->tiers.host) : claim.array->bytes();
      for (const Period& period : claim.periods) room.add(period, -as_room(bytes));
    }
    const Allotment allotment = best_allotment(claims_, Allotment::Memory::kHost, room, spare);
    for (std::size_t i = 0; i < claims_.size(); ++i) claims_[i].tiers.host = allotment.tiles(i);
    for (std::size_t i = 0; i < moments_.size(); ++i) {
      std::size_t& held = moments_[i].pass->held_bytes;
      held = std::max(held, static_cast<std::size_t>(as_room(spare) - allotment.room().least({i, i})));
    }
  }

  void note_users(const Claim& claim, bool is_shared_out) {
    for (const std::size_t moment : claim.users) {
      Pass& pass = *moments_[moment].pass;
      if (claim.tiers.card > 0 && (claim.result == nullptr || moment != claim.users.front()))
        pass.on_card.insert(claim.id);
      pass.keeps_shares = pass.keeps_shares || (is_shared_out && machine_.ranks > 1);
    }
  }

  void note_version(const Claim& claim) {
    if (claim.tiers.card > 0) note_users(claim, true);
    if (claim.tiers.card > 0 && claim.is_kept)
      plan_.left_on_card.versions[claim.id] = claim.inherited_bytes.value_or(claim.bytes(claim.tiers.card));
    if (claim.result == nullptr) return;
    claim.result->tiers = claim.tiers;
    if (claim.tiers.card + claim.tiers.host < claim.tiles)
      std::ranges::replace(claim.result->storages, Storage::kMemory, Storage::kScratch);
  }

  void note_cache(const Claim& claim) {
    ArrayCache cache = checked(claim.cache);
    const bool has_room = claim.tiers != Tiers{};
    if (!has_room) {
      if (claim.inherited_bytes) moments_.front().pass->dropped_caches.insert(claim.id);
      return;
    }
    if (!claim.inherited_bytes) cache.tiers = claim.tiers;
    note_users(claim, cache.replicas == 0);
    const auto give_to = [&](Pass& pass, bool is_reader) {
      const auto is_same = [&](const ArrayCache& c) {
        return c.array == cache.array && c.is_of_version == cache.is_of_version;
      };
      if (std::ranges::any_of(pass.caches, is_same)) return;
      pass.caches.push_back(cache);
      pass.caches.back().is_lazy = std::exchange(cache.is_lazy, false) && is_reader;
    };
    for (const std::size_t at : claim.users) {
      const Moment& moment = moments_[at];
      // The rounds of a resident loop then need not wait for other ranks.
      const bool is_at_entry =
          moment.residence != nullptr && !cache.is_of_version && moment.pass != &moment.residence->enter;
      give_to(is_at_entry ? moment.residence->enter : *moment.pass, !is_at_entry);
    }
    if (claim.is_kept) plan_.left_on_card.caches.push_back(cache);
    if (const std::size_t next = claim.periods.back().last + 1; !cache.is_of_version && next < moments_.size())
      moments_[next].pass->dropped_caches.insert(claim.id);
  }

  const Program& program_;
  Plan& plan_;
  const Machine& machine_;
  const std::vector<Moment>& moments_;
  std::vector<Claim> claims_;
};

}  // namespace

std::size_t peak_host_bytes(const Plan& plan) {
  std::size_t buffers = peak_buffers(plan.stages);
  std::size_t held = 0;
  std::set<ArrayId> written;  // Their saves do not run.
  for_each_pass(plan.stages, [&](const Pass& pass, Index /*rounds*/) {
    held = std::max(held, pass.held_bytes);
    for (const Result& result : pass.results) {
      if (std::ranges::count(result.storages, Storage::kOutput) > 0) written.insert(result.array);
    }
  });
  for (const auto& [id, save] : plan.saves) buffers = std::max(buffers, written.contains(id) ? 0 : save.memory.host);
  return buffers + held;
}

void assign_storage(const Program& program, Plan& plan, const CardContents& inherited) {
  const Lives lives = lives_in(program, plan.stages, plan.machine);
  if (lives.moments.empty()) {
    plan.left_on_card = inherited;
    return;
  }
  StoragePlanner(program, plan, lives, inherited).plan();
}

}  // namespace ferry::detail
