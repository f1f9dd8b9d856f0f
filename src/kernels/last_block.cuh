// How several blocks finish one result in one launch, with no floating-point atomics: each writes a partial result, and
// the last to end merges them in order.
#pragma once

#include <ferry/compute.h>

namespace fx {

/// Whether this block is the last of `blocks` to get here. All of its threads call it. The counter is then back at 0
/// for the next launch.
inline __device__ bool is_last_block(unsigned blocks, unsigned* counter) {
  __shared__ bool is_last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicInc(counter, blocks - 1) == blocks - 1;
  __syncthreads();
  __threadfence();
  return is_last;
}

/// Volatile, so that it does not come from this multiprocessor's own cache.
template <class Total>
__device__ Total from_other_block(const Total* address) {
  if constexpr (__is_class(Total)) {
    using Word = typename Unsigned<alignof(Total) % 8 == 0>::Type;
    static_assert(alignof(Total) % 4 == 0, "the fields of a Total have at least 32 bits");
    Word words[sizeof(Total) / sizeof(Word)];
    for (unsigned i = 0; i < sizeof(Total) / sizeof(Word); ++i)
      words[i] = reinterpret_cast<const volatile Word*>(address)[i];
    Total total;
    memcpy(&total, words, sizeof total);
    return total;
  } else {
    return *static_cast<const volatile Total*>(address);
  }
}

}  // namespace fx
