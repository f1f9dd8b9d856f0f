// CUB's BlockReduce, BlockScan and BlockRadixSort.
#pragma once

#include <algorithm>

#include "ferry/cub_collective.h"

namespace cub {

enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

template <class Value, int kX, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int kY = 1, int kZ = 1, int = 0>
struct BlockReduce : ferry_cpu::Reductions<Value, ferry_cpu::BlockGroup<kX * kY * kZ>> {
  using ferry_cpu::Reductions<Value, ferry_cpu::BlockGroup<kX * kY * kZ>>::Reductions;
};

template <class Value, int kX, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int kY = 1, int kZ = 1, int = 0>
struct BlockScan : ferry_cpu::Scans<Value, ferry_cpu::BlockGroup<kX * kY * kZ>> {
  using ferry_cpu::Scans<Value, ferry_cpu::BlockGroup<kX * kY * kZ>>::Scans;
};

template <class Key, int kX, int kItems, class Value = NullType, int = 4, bool = true,
          BlockScanAlgorithm = BLOCK_SCAN_WARP_SCANS, int = 0, int kY = 1, int kZ = 1>
class BlockRadixSort {
 public:
  struct TempStorage {};

  BlockRadixSort() = default;
  explicit BlockRadixSort(TempStorage&) {}

#define FERRY_RADIX_SORT(name, is_descending, is_striped)                                                   \
  void name(Key(&keys)[kItems], Value(&values)[kItems], int first_bit = 0, int end_bit = 8 * sizeof(Key)) { \
    sort(keys, values, first_bit, end_bit, is_descending, is_striped);                                      \
  }                                                                                                         \
  void name(Key(&keys)[kItems], int first_bit = 0, int end_bit = 8 * sizeof(Key)) {                         \
    Value values[kItems] = {};                                                                              \
    sort(keys, values, first_bit, end_bit, is_descending, is_striped);                                      \
  }
  FERRY_RADIX_SORT(Sort, false, false)
  FERRY_RADIX_SORT(SortDescending, true, false)
  FERRY_RADIX_SORT(SortBlockedToStriped, false, true)
  FERRY_RADIX_SORT(SortDescendingBlockedToStriped, true, true)

 private:
  using Group = ferry_cpu::BlockGroup<kX * kY * kZ>;
  using Bits = unsigned long long;
  struct Item {
    Bits order;
    int place;
    Key key;
    Value value;
  };

  // A class is `half` or bfloat16. The two zeros are equal.
  static Bits ordered_bits(Key key) {
    constexpr Bits kSign = Bits{1} << (8 * sizeof(Key) - 1);
    const Bits bits = ferry_cpu::bits_of<Bits>(key);
    if (std::is_integral<Key>::value) return std::is_signed<Key>::value ? bits ^ kSign : bits;
    return bits > kSign ? ~bits : bits | kSign;
  }

  static void sort(Key (&keys)[kItems], Value (&values)[kItems], int first_bit, int end_bit, bool is_descending,
                   bool is_striped) {
    static thread_local Item items[Group::kThreads * kItems];
    const int rank = Group::rank();
    for (int i = 0; i < kItems; ++i) {
      const Bits bits = first_bit < end_bit ? ordered_bits(keys[i]) << (64 - end_bit) >> (64 - end_bit + first_bit) : 0;
      items[rank * kItems + i] = {is_descending ? ~bits : bits, rank * kItems + i, keys[i], values[i]};
    }
    Group::sync();
    const auto is_before = [](const Item& a, const Item& b) {
      return a.order != b.order ? a.order < b.order : a.place < b.place;
    };
    if (rank == 0) std::sort(items, items + Group::kThreads * kItems, is_before);
    Group::sync();
    for (int i = 0; i < kItems; ++i) {
      const Item& item = items[is_striped ? i * Group::kThreads + rank : rank * kItems + i];
      keys[i] = item.key;
      values[i] = item.value;
    }
    Group::sync();
  }
};

}  // namespace cub
