// Barriers, shuffles and votes. The functions that a kernel's object file keeps tell how it must be run.
#pragma once

#include "ferry/ring.h"

#ifdef __SANITIZE_THREAD__
#include "ferry/lockstep.h"
#else
#define FERRY_SYNCHRONISED
#endif

namespace ferry_cpu {

struct Votes {
  unsigned arrived, yes;
};

// Other threads of the block run meanwhile on this worker, and overwrite threadIdx.
__attribute__((always_inline)) inline Votes sync_block(bool vote) {
  const uint3 self = threadIdx;
  Votes votes;
  hooks.sync_block(vote, &votes.arrived, &votes.yes);
  threadIdx = self;
  FERRY_SYNCHRONISED;
  return votes;
}

__attribute__((noinline)) static Votes ferry_suspend_vote(bool vote) { return sync_block(vote); }
// Its name differs, because a ring can stand in for it.
__attribute__((noipa)) static void ferry_barrier_of_block() { sync_block(false); }

__attribute__((noinline)) static const ferry::abi::WarpValues& ferry_suspend_warp(unsigned mask, Count value) {
  const uint3 self = threadIdx;
  const ferry::abi::WarpValues* values = hooks.sync_warp(mask, value);
  threadIdx = self;
  FERRY_SYNCHRONISED;
  return *values;
}

__attribute__((noinline)) static void ferry_suspend_tile(unsigned threads) {
  const uint3 self = threadIdx;
  hooks.sync_tile(threads);
  threadIdx = self;
  FERRY_SYNCHRONISED;
}

inline unsigned thread_in_block() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
inline int lane() { return int(thread_in_block() % warpSize); }

/// The type that CUDA's overloads would pass `Type` as: small integers widen.
template <class Type>
using Shuffled = typename std::conditional<std::is_integral<Type>::value && sizeof(Type) < 4, int, Type>::type;

template <class Type>
inline Type shuffle(unsigned mask, Type value, int source) {
  static_assert(sizeof(Type) <= sizeof(Count), "a shuffle moves at most eight bytes");
  const auto& exchanged = ferry_suspend_warp(mask, bits_of<Count>(value));
  if ((exchanged.lanes >> source & 1U) != 0) return bits_of<Type>(exchanged.values[source]);
  return bits_of<Type>(Count{hooks.absent_lane()});
}

/// The lanes that brought `wanted`, and all that came.
inline Votes match(unsigned mask, Count value, Count wanted) {
  const auto& exchanged = ferry_suspend_warp(mask, value);
  unsigned same = 0;
  for (int i = 0; i < warpSize; ++i) same |= unsigned(exchanged.values[i] == wanted) << i;
  return {exchanged.lanes, same & exchanged.lanes};
}

template <class Type, class Op>
inline Type reduce_warp(unsigned mask, Type value, Op op) {
  const auto& exchanged = ferry_suspend_warp(mask, bits_of<Count>(value));
  Type result = bits_of<Type>(exchanged.values[__builtin_ctz(exchanged.lanes)]);
  for (unsigned rest = exchanged.lanes; (rest &= rest - 1) != 0;) {
    result = op(result, bits_of<Type>(exchanged.values[__builtin_ctz(rest)]));
  }
  return result;
}

}  // namespace ferry_cpu

inline void __syncthreads() {
#ifdef FERRY_HAS_RING
  if (ferry_cpu::Strand* self = ferry_cpu::ferry_running; __builtin_expect(self != nullptr, 1))
    return ferry_cpu::switch_strands(self, self->next);
#endif
  ferry_cpu::ferry_barrier_of_block();
}
inline int __syncthreads_count(int vote) { return int(ferry_cpu::ferry_suspend_vote(vote != 0).yes); }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(vote == 0) == 0; }
inline void __syncwarp(unsigned mask = ~0U) { ferry_cpu::ferry_suspend_warp(mask, 0); }
extern "C" int backtrace(void**, int);
// The calls that have led here tell the two sides of a branch apart.
__attribute__((noipa)) static unsigned __activemask() {
  void* calls[16];
  ferry_cpu::Count path = 0;
  for (int i = backtrace(calls, 16); i-- > 0;) path = path * 0x9E3779B97F4A7C15 + reinterpret_cast<uintptr_t>(calls[i]);
  return ferry_cpu::match(0, path, path).yes;
}

inline unsigned __ballot_sync(unsigned mask, int vote) { return ferry_cpu::match(mask, vote != 0, 1).yes; }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote == 0) == 0; }

template <class Type>
inline unsigned __match_any_sync(unsigned mask, Type value) {
  const auto bits = ferry_cpu::bits_of<ferry_cpu::Count>(value);
  return ferry_cpu::match(mask, bits, bits).yes;
}
template <class Type>
inline unsigned __match_all_sync(unsigned mask, Type value, int* all) {
  const auto bits = ferry_cpu::bits_of<ferry_cpu::Count>(value);
  const ferry_cpu::Votes votes = ferry_cpu::match(mask, bits, bits);
  *all = votes.yes == votes.arrived;
  return *all ? mask : 0;
}
inline int __uni_sync(unsigned mask, int vote) {
  int all;
  __match_all_sync(mask, int(vote != 0), &all);
  return all;
}

// `source` is the lane to read, given this `lane` and the `first` lane of its group of `width`.
#define FERRY_SHUFFLE(name, source)                                                                \
  template <class Type>                                                                            \
  inline ferry_cpu::Shuffled<Type> name(unsigned mask, Type value, int by, int width = warpSize) { \
    const int lane = ferry_cpu::lane(), first = lane & -width;                                     \
    return ferry_cpu::shuffle<ferry_cpu::Shuffled<Type>>(mask, value, source);                     \
  }
FERRY_SHUFFLE(__shfl_sync, first + (by & (width - 1)))
FERRY_SHUFFLE(__shfl_up_sync, lane - (by & 31) >= first ? lane - (by & 31) : lane)
FERRY_SHUFFLE(__shfl_down_sync, lane + (by & 31) < first + width ? lane + (by & 31) : lane)
FERRY_SHUFFLE(__shfl_xor_sync, (lane ^ (by & 31)) < first + width ? lane ^ (by & 31) : lane)

#define FERRY_WARP_REDUCE(name, Type, result)                                          \
  inline Type name(unsigned mask, Type value) {                                        \
    return ferry_cpu::reduce_warp(mask, value, [](Type a, Type b) { return result; }); \
  }
FERRY_WARP_REDUCE(__reduce_add_sync, unsigned, a + b)
FERRY_WARP_REDUCE(__reduce_add_sync, int, int(unsigned(a) + unsigned(b)))
FERRY_WARP_REDUCE(__reduce_min_sync, unsigned, a < b ? a : b)
FERRY_WARP_REDUCE(__reduce_min_sync, int, a < b ? a : b)
FERRY_WARP_REDUCE(__reduce_max_sync, unsigned, a > b ? a : b)
FERRY_WARP_REDUCE(__reduce_max_sync, int, a > b ? a : b)
FERRY_WARP_REDUCE(__reduce_and_sync, unsigned, (a & b))
FERRY_WARP_REDUCE(__reduce_or_sync, unsigned, a | b)
FERRY_WARP_REDUCE(__reduce_xor_sync, unsigned, a ^ b)
