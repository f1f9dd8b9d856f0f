#include "device/cpu/fibers.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/context/detail/fcontext.hpp>
#include <span>
#include <vector>

#include "device/cpu/pages.hpp"
#include "device/fault_guard.hpp"

namespace ferry::detail {
namespace {

// The bare context switch. boost::context::fiber would unwind a fiber that is dropped, through a kernel that faulted.
namespace context = boost::context::detail;

// A GPU thread may have 512 KiB of local memory. Only the pages that are touched cost anything.
constexpr std::size_t kStackBytes = std::size_t{640} * 1024;

std::atomic<bool> absent_lane = false;
std::atomic<unsigned long long> absent_lane_bits = 0;

enum class State { kReady, kAtBlock, kAtTile, kAtWarp, kDone };

struct Thread {
  context::fcontext_t context = nullptr;
  State state = State::kReady;
  unsigned mask = 0;
  unsigned long long value = 0;
};

// Warps run one after another, each as far as it can. Barriers open only when no thread of the warp is ready, so a
// thread has always read one barrier's values before the next overwrites them.
class Block {
 public:
  void run(const abi::Module& module, const abi::Launch& launch, unsigned long long number) {
    module_ = &module;
    launch_ = &launch;
    number_ = number;
    threads_.assign(std::size_t{launch.block[0]} * launch.block[1] * launch.block[2], {});
    char* const* tops = stack_tops(threads_.size());
    for (std::size_t i = 0; i < threads_.size(); ++i)
      threads_[i].context = context::make_fcontext(tops[i], kStackBytes - 4096, start);
    while (true) {
      for (std::size_t first = 0; first < threads_.size(); first += abi::kWarpSize) run_warp(first);
      if (!release_tile_barriers() && !release_block_barrier()) return;
    }
  }

  void sync_block(bool vote, unsigned* arrived, unsigned* yes) {
    suspend(State::kAtBlock, 0, vote ? 1 : 0);
    *arrived = arrived_;
    *yes = yes_;
  }

  const abi::WarpValues* sync_warp(unsigned mask, unsigned long long value) {
    suspend(State::kAtWarp, mask, value);
    exchanged_.lanes = threads_[running_].mask;
    return &exchanged_;
  }

  void sync_tile(unsigned threads) { suspend(State::kAtTile, threads, 0); }

  static Block& of_this_worker() {
    static thread_local Block block;
    return block;
  }

 private:
  static void start(context::transfer_t from) {
    Block& block = of_this_worker();
    block.scheduler_ = from.fctx;
    block.module_->run_thread(block.launch_, block.number_, static_cast<unsigned>(block.running_));
    block.suspend(State::kDone, 0, 0);
  }

  void suspend(State state, unsigned mask, unsigned long long value) {
    threads_[running_] = {nullptr, state, mask, value};
    scheduler_ = context::jump_fcontext(scheduler_, nullptr).fctx;
  }

  void run_warp(std::size_t first) {
    const std::span warp =
        std::span(threads_).subspan(first, std::min<std::size_t>(abi::kWarpSize, threads_.size() - first));
    do {
      for (running_ = first; running_ < first + warp.size(); ++running_) {
        if (threads_[running_].state != State::kReady) continue;
        const context::fcontext_t stopped = context::jump_fcontext(threads_[running_].context, nullptr).fctx;
        threads_[running_].context = stopped;
      }
    } while (release_warp_barriers(warp));
  }

  // A barrier is complete when each lane in its mask is there or has ended.
  bool release_warp_barriers(std::span<Thread> warp) {
    const auto lanes_where = [&](auto test) {
      unsigned lanes = 0;
      for (std::size_t i = 0; i < warp.size(); ++i) lanes |= (test(warp[i]) ? 1U : 0U) << i;
      return lanes;
    };
    unsigned waiting = lanes_where([](const Thread& t) { return t.state == State::kAtWarp; });
    const unsigned alive = waiting == 0 ? 0 : lanes_where([](const Thread& t) { return t.state != State::kDone; });
    bool ended = false;
    while (waiting != 0) {
      const unsigned mask = warp[static_cast<std::size_t>(__builtin_ctz(waiting))].mask;
      const unsigned group = lanes_where([&](const Thread& t) { return t.state == State::kAtWarp && t.mask == mask; });
      waiting &= ~group;
      if ((mask & alive & ~group) != 0) continue;
      for (std::size_t i = 0; i < warp.size(); ++i) {
        if ((group >> i & 1U) == 0) continue;
        exchanged_.values[i] = warp[i].value;
        warp[i].state = State::kReady;
        warp[i].mask = group;
      }
      ended = true;
    }
    return ended;
  }

  // A thread's mask is its tile's size.
  bool release_tile_barriers() {
    bool ended = false;
    for (std::size_t i = 0; i < threads_.size(); ++i) {
      if (threads_[i].state != State::kAtTile) continue;
      const std::size_t size = threads_[i].mask;
      const std::span tile =
          std::span(threads_).subspan(i / size * size, std::min(size, threads_.size() - (i / size * size)));
      const auto is_there = [&](const Thread& t) {
        return t.state == State::kDone || (t.state == State::kAtTile && t.mask == size);
      };
      if (!std::ranges::all_of(tile, is_there)) continue;
      for (Thread& thread : tile) thread.state = thread.state == State::kDone ? State::kDone : State::kReady;
      ended = true;
    }
    return ended;
  }

  // As on a GPU, a thread that has ended counts as having arrived. False once all have ended.
  bool release_block_barrier() {
    arrived_ = yes_ = 0;
    for (Thread& thread : threads_) {
      if (thread.state == State::kAtWarp || thread.state == State::kAtTile) {
        raise_fault(
            "its threads wait for each other for ever: some are at a warp shuffle, vote or __syncwarp whose mask names "
            "a thread that is at another barrier");
      }
      if (thread.state == State::kDone) continue;
      ++arrived_;
      yes_ += static_cast<unsigned>(thread.value);
      thread.state = State::kReady;
    }
    return arrived_ > 0;
  }

  const abi::Module* module_ = nullptr;
  const abi::Launch* launch_ = nullptr;
  unsigned long long number_ = 0;
  std::vector<Thread> threads_;
  std::size_t running_ = 0;
  context::fcontext_t scheduler_ = nullptr;
  abi::WarpValues exchanged_{};
  unsigned arrived_ = 0;
  unsigned yes_ = 0;
};

}  // namespace

char* const* stack_tops(std::size_t threads) {
  static thread_local std::vector<Buffer> stacks;
  static thread_local std::vector<char*> tops;
  while (tops.size() < threads) {
    const std::size_t bytes = kStackBytes - (tops.size() % 64 * 64);  // Staggered, or all tops would share a cache set.
    tops.push_back(reinterpret_cast<char*>(stacks.emplace_back(allocate_pages(kStackBytes, 1)).get()) + bytes);
  }
  return tops.data();
}

void run_block_on_fibers(const abi::Module& module, const abi::Launch& launch, unsigned long long block) {
  Block::of_this_worker().run(module, launch, block);
}

bool has_read_an_absent_lane() { return absent_lane.exchange(false); }
void set_absent_lane_bits(unsigned long long bits) { absent_lane_bits = bits; }

abi::Hooks fiber_hooks() {
  return {
      [](bool vote, unsigned* arrived, unsigned* yes) { Block::of_this_worker().sync_block(vote, arrived, yes); },
      [](unsigned mask, unsigned long long value) { return Block::of_this_worker().sync_warp(mask, value); },
      [](unsigned threads) { Block::of_this_worker().sync_tile(threads); },
      [] {
        if (!absent_lane.load(std::memory_order_relaxed)) absent_lane = true;
        return absent_lane_bits.load(std::memory_order_relaxed);
      },
      raise_fault,
  };
}

}  // namespace ferry::detail
