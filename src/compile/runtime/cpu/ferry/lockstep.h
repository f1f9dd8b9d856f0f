// Warps in lockstep, for kernels that pass values through `volatile` shared memory without __syncwarp. GCC's
// instrumentation for its thread sanitizer calls these functions before each access; the sanitizer itself is not used.
#pragma once

#define FERRY_PLAIN __attribute__((no_sanitize_thread, no_sanitize_coverage))
#define FERRY_SYNCHRONISED ferry_cpu::ferry_lockstep.restart()

namespace ferry_cpu {

/// What the running warp has done since it last synchronised.
struct Lockstep {
  static constexpr unsigned long kWords = 16384;  // Words that are a multiple of this apart count as one.
  struct Word {
    unsigned epoch, readers, writers;
  };

  FERRY_PLAIN void restart() { ++epoch, ++stretch, has_diverged = has_raced = false, suspects = 0; }

  unsigned epoch, warp;
  bool has_diverged;
  uint3 block;
  Word words[kWords];

  // Lanes may arrive at one access in different rounds of a loop, if some have skipped it. They have then passed the
  // branch before it unequally often, and come to that again.
  struct Visits {
    unsigned stretch, count;
  };
  unsigned stretch, thread;  // A stretch is what one thread runs between two barriers.
  Visits visits[1021];       // By the address of a basic block.
  Count last_block, branch;
  unsigned suspects;
  Count suspect_branch[32];
  bool has_raced;
};
static thread_local Lockstep ferry_lockstep;

FERRY_PLAIN static void refuse_lockstep() {
  hooks.trap(
      "it relies on warp lockstep through volatile shared memory after a warp's lanes have taken different paths, "
      "which neither the CPU device nor a GPU since Volta gives; put __syncwarp() between the writes and the reads");
}

FERRY_PLAIN static void enter_block(Count block) {
  Lockstep& state = ferry_lockstep;
  const unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  if (state.thread != thread) state.thread = thread, ++state.stretch;
  Lockstep::Visits& visits = state.visits[block % 1021];
  visits.count = visits.stretch == state.stretch ? visits.count + 1 : 1;
  visits.stretch = state.stretch;
  state.branch = state.last_block;
  state.last_block = block;
  if (state.warp != thread / 32 || (state.suspects >> thread % 32 & 1U) == 0 ||
      state.suspect_branch[thread % 32] != block)
    return;
  state.has_diverged = true;
  if (state.has_raced) refuse_lockstep();
}

// Once the lanes have taken different paths, nothing says which of two accesses a GPU would make first.
FERRY_PLAIN __attribute__((noinline)) static void ferry_suspend_access(const void* address, bool writes, void* site) {
  Lockstep& state = ferry_lockstep;
  const long distance = static_cast<const char*>(address) - ferry_dynamic_shared;
  if (distance < -(512L << 10) || distance > 512L << 10) return;  // It is no shared memory.
  const uint3 self = {threadIdx.x, threadIdx.y, threadIdx.z};
  const Count branch = state.branch;
  const Lockstep::Visits visits = state.visits[branch % 1021];
  const Count rounds = visits.stretch == state.stretch && visits.count > 1 ? visits.count : 0;
  const Count place = reinterpret_cast<Count>(site) << 16 | (rounds & 0xffff);
  const ferry::abi::WarpValues& exchanged = *hooks.sync_warp(0, place);
  ++state.stretch;
  threadIdx.x = self.x, threadIdx.y = self.y, threadIdx.z = self.z;
  const unsigned thread = self.x + blockDim.x * (self.y + blockDim.y * self.z);
  if (state.warp != thread / 32 || state.block.x != blockIdx.x || state.block.y != blockIdx.y ||
      state.block.z != blockIdx.z) {
    state.warp = thread / 32, state.block.x = blockIdx.x, state.block.y = blockIdx.y, state.block.z = blockIdx.z;
    state.restart();
  }
  const unsigned lane = 1U << thread % 32;
  for (int i = 0; i < warpSize; ++i) {
    if ((exchanged.lanes >> i & 1U) == 0 || exchanged.values[i] == place) continue;
    state.has_diverged |= exchanged.values[i] >> 16 != place >> 16;
    state.suspects |= lane, state.suspect_branch[thread % 32] = branch;
  }
  Lockstep::Word& word = state.words[reinterpret_cast<Count>(address) / 4 % Lockstep::kWords];
  if (word.epoch != state.epoch) word.epoch = state.epoch, word.readers = word.writers = 0;
  if (((writes ? word.readers : word.writers) & ~lane) != 0) {
    if (state.has_diverged) refuse_lockstep();
    state.has_raced |= state.suspects != 0;
  }
  (writes ? word.writers : word.readers) |= lane;
}

}  // namespace ferry_cpu

// clang-format off
#define FERRY_HOOK extern "C" FERRY_PLAIN __attribute__((used, externally_visible, noinline, visibility("hidden")))
#define FERRY_ACCESS_HOOKS(bytes)                                                                                            \
  FERRY_HOOK void __tsan_read##bytes(void*) {}                                                                               \
  FERRY_HOOK void __tsan_write##bytes(void*) {}                                                                              \
  FERRY_HOOK void __tsan_volatile_read##bytes(void* at) { ferry_cpu::ferry_suspend_access(at, false, __builtin_return_address(0)); } \
  FERRY_HOOK void __tsan_volatile_write##bytes(void* at) { ferry_cpu::ferry_suspend_access(at, true, __builtin_return_address(0)); }
FERRY_ACCESS_HOOKS(1) FERRY_ACCESS_HOOKS(2) FERRY_ACCESS_HOOKS(4) FERRY_ACCESS_HOOKS(8) FERRY_ACCESS_HOOKS(16)
FERRY_HOOK void __tsan_read_range(void*, long) {}
FERRY_HOOK void __tsan_write_range(void*, long) {}
FERRY_HOOK void __tsan_vptr_update(void*, void*) {}
FERRY_HOOK void __tsan_init() {}
#if __has_attribute(no_sanitize_coverage)
FERRY_HOOK void __sanitizer_cov_trace_pc() { ferry_cpu::enter_block(reinterpret_cast<ferry_cpu::Count>(__builtin_return_address(0))); }
#else
#error "warp lockstep through volatile shared memory needs GCC 12 on the CPU device"
#endif

#define FERRY_ATOMIC_HOOK(bits, name, call) \
  FERRY_HOOK uint##bits##_t __tsan_atomic##bits##_##name(volatile void* at, uint##bits##_t value, int) { return call(static_cast<volatile uint##bits##_t*>(at), value, __ATOMIC_SEQ_CST); }
#define FERRY_EXCHANGE_HOOK(bits, name) \
  FERRY_HOOK bool __tsan_atomic##bits##_compare_exchange_##name(volatile void* at, void* old, uint##bits##_t value, int, int) { \
    return __atomic_compare_exchange_n(static_cast<volatile uint##bits##_t*>(at), static_cast<uint##bits##_t*>(old), value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); }
#define FERRY_ATOMIC_HOOKS(bits) \
  FERRY_HOOK uint##bits##_t __tsan_atomic##bits##_load(const volatile void* at, int) { return __atomic_load_n(static_cast<const volatile uint##bits##_t*>(at), __ATOMIC_SEQ_CST); } \
  FERRY_HOOK void __tsan_atomic##bits##_store(volatile void* at, uint##bits##_t value, int) { __atomic_store_n(static_cast<volatile uint##bits##_t*>(at), value, __ATOMIC_SEQ_CST); } \
  FERRY_ATOMIC_HOOK(bits, exchange, __atomic_exchange_n) FERRY_ATOMIC_HOOK(bits, fetch_add, __atomic_fetch_add) \
  FERRY_ATOMIC_HOOK(bits, fetch_sub, __atomic_fetch_sub) FERRY_ATOMIC_HOOK(bits, fetch_and, __atomic_fetch_and) \
  FERRY_ATOMIC_HOOK(bits, fetch_or, __atomic_fetch_or) FERRY_ATOMIC_HOOK(bits, fetch_xor, __atomic_fetch_xor) \
  FERRY_EXCHANGE_HOOK(bits, strong) FERRY_EXCHANGE_HOOK(bits, weak)
FERRY_ATOMIC_HOOKS(8) FERRY_ATOMIC_HOOKS(16) FERRY_ATOMIC_HOOKS(32) FERRY_ATOMIC_HOOKS(64)
FERRY_HOOK void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
FERRY_HOOK void __tsan_atomic_signal_fence(int) {}
// clang-format on
