#include "plan/buffer_reuse.hpp"

#include <numeric>

namespace ferry::detail {
namespace {

/// The first and the last op that need a slot.
struct Life {
  Index first = INT64_MAX;
  Index last = -1;

  void include(Index time) {
    first = std::min(first, time);
    last = std::max(last, time);
  }
};

// A pass may have thousands of slots. Those that can share are mostly near each other.
constexpr std::size_t kMostBuffersTried = 64;

struct SharedBuffer {
  SlotId largest;
  std::map<Index, Index> lives;  ///< From the first op of each of its slots to the last.

  [[nodiscard]] bool is_free_for(const Life& life) const {
    const auto later = lives.upper_bound(life.last);
    return later == lives.begin() || std::prev(later)->second < life.first;
  }
};

std::vector<Life> lives_of(const Program& program, const Pass& pass) {
  const Index end = std::ssize(pass.ops);
  std::vector<Life> lives(pass.slots.size());
  for (Index time = 0; time < end; ++time) {
    const Op& op = pass.ops[time];
    if (const auto* load = std::get_if<op::Load>(&op)) lives[load->slot].include(-1);  // All loads go first.
    if (const auto* fill = std::get_if<op::Fill>(&op)) {
      lives[fill->slot].include(time);
      if (fill->once) lives[fill->slot] = {-1, end};
    }
    if (const auto* copy = std::get_if<op::Copy>(&op)) {
      lives[copy->to].include(time);
      lives[copy->from].include(copy->view ? end : time);
    }
    if (const auto* invoke = std::get_if<op::Invoke>(&op)) {
      const std::vector<Argument>& args = program.steps[invoke->step].args;
      for (std::size_t i = 0; i < args.size(); ++i) {
        if (args[i].array() != nullptr) lives[invoke->args[i]].include(time);
      }
      for (const SlotId slot : invoke->constants) lives[slot].include(time);
    }
  }
  for (const Result& result : pass.results) lives[result.slot].include(end);
  for (const SlotId slot : pass.checks) lives[slot].include(end);
  return lives;
}

}  // namespace

void reuse_buffers(const Program& program, Pass& pass) {
  const std::vector<Life> lives = lives_of(program, pass);
  std::vector<SlotId> order(pass.slots.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](SlotId id) { return pass.slots[id].bytes; });
  std::vector<SharedBuffer> buffers;
  for (const SlotId id : order) {
    if (pass.slots[id].owner != Slot::Owner::kWorker) continue;
    const Life& life = lives[id];
    auto free = buffers.end() - static_cast<Index>(std::min(buffers.size(), kMostBuffersTried));
    while (free != buffers.end() && !free->is_free_for(life)) ++free;
    if (free != buffers.end()) pass.slots[id].within = free->largest;
    SharedBuffer& buffer = free == buffers.end() ? buffers.emplace_back(SharedBuffer{id, {}}) : *free;
    if (life.first <= life.last) buffer.lives.emplace(life.first, life.last);
  }
}

}  // namespace ferry::detail
