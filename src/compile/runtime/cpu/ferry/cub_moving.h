// CUB's loads and stores. Only the striped algorithms give another arrangement than the blocked one.
#pragma once

#include "ferry/cub_collective.h"

namespace ferry_cpu {

template <class Value, int kItems, class Group, bool kIsStriped>
class Mover {
 public:
  struct TempStorage {};

  Mover() = default;
  explicit Mover(TempStorage&) {}

  template <class Iterator>
  void Load(Iterator from, Value (&items)[kItems], int count = INT_MAX) {
    for (int i = 0; i < kItems; ++i) {
      if (place(i) < count) items[i] = from[place(i)];
    }
  }
  template <class Iterator, class Default>
  void Load(Iterator from, Value (&items)[kItems], int count, Default beyond) {
    for (Value& item : items) item = beyond;
    Load(from, items, count);
  }
  template <class Iterator>
  void Store(Iterator to, const Value (&items)[kItems], int count = INT_MAX) {
    for (int i = 0; i < kItems; ++i) {
      if (place(i) < count) to[place(i)] = items[i];
    }
  }

 private:
  static int place(int item) {
    return kIsStriped ? item * Group::kThreads + Group::rank() : Group::rank() * kItems + item;
  }
};

}  // namespace ferry_cpu

namespace cub {

enum BlockLoadAlgorithm {
  BLOCK_LOAD_DIRECT,
  BLOCK_LOAD_STRIPED,
  BLOCK_LOAD_VECTORIZE,
  BLOCK_LOAD_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED
};
enum WarpLoadAlgorithm { WARP_LOAD_DIRECT, WARP_LOAD_STRIPED, WARP_LOAD_VECTORIZE, WARP_LOAD_TRANSPOSE };
enum BlockStoreAlgorithm {
  BLOCK_STORE_DIRECT,
  BLOCK_STORE_STRIPED,
  BLOCK_STORE_VECTORIZE,
  BLOCK_STORE_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED
};
enum WarpStoreAlgorithm { WARP_STORE_DIRECT, WARP_STORE_STRIPED, WARP_STORE_VECTORIZE, WARP_STORE_TRANSPOSE };

template <class Value, int kX, int kItems, BlockLoadAlgorithm kWay = BLOCK_LOAD_DIRECT, int kY = 1, int kZ = 1, int = 0>
using BlockLoad = ferry_cpu::Mover<Value, kItems, ferry_cpu::BlockGroup<kX * kY * kZ>, kWay == BLOCK_LOAD_STRIPED>;
template <class Value, int kItems, WarpLoadAlgorithm kWay = WARP_LOAD_DIRECT, int kThreads = warpSize, int = 0>
using WarpLoad = ferry_cpu::Mover<Value, kItems, ferry_cpu::WarpGroup<kThreads>, kWay == WARP_LOAD_STRIPED>;
template <class Value, int kX, int kItems, BlockStoreAlgorithm kWay = BLOCK_STORE_DIRECT, int kY = 1, int kZ = 1,
          int = 0>
using BlockStore = ferry_cpu::Mover<Value, kItems, ferry_cpu::BlockGroup<kX * kY * kZ>, kWay == BLOCK_STORE_STRIPED>;
template <class Value, int kItems, WarpStoreAlgorithm kWay = WARP_STORE_DIRECT, int kThreads = warpSize, int = 0>
using WarpStore = ferry_cpu::Mover<Value, kItems, ferry_cpu::WarpGroup<kThreads>, kWay == WARP_STORE_STRIPED>;

template <int kThreads, class Value, int kItems, class Iterator, class... Default>
void LoadDirectStriped(int rank, Iterator from, Value (&items)[kItems], int count = INT_MAX, Default... beyond) {
  for (int i = 0; i < kItems; ++i) {
    ((items[i] = beyond), ...);
    if (i * kThreads + rank < count) items[i] = from[i * kThreads + rank];
  }
}

template <int kThreads, class Value, int kItems, class Iterator>
void StoreDirectStriped(int rank, Iterator to, const Value (&items)[kItems], int count = INT_MAX) {
  for (int i = 0; i < kItems && i * kThreads + rank < count; ++i) to[i * kThreads + rank] = items[i];
}

}  // namespace cub
