// CUB's WarpReduce and WarpScan.
#pragma once

#include "ferry/cub_collective.h"

namespace cub {

template <class Value, int kThreads = warpSize, int = 0>
struct WarpReduce : ferry_cpu::Reductions<Value, ferry_cpu::WarpGroup<kThreads>> {
  using ferry_cpu::Reductions<Value, ferry_cpu::WarpGroup<kThreads>>::Reductions;

  Value Min(Value mine, int count = kThreads) { return this->Reduce(mine, cub::Min(), count); }
  Value Max(Value mine, int count = kThreads) { return this->Reduce(mine, cub::Max(), count); }
};

template <class Value, int kThreads = warpSize, int = 0>
struct WarpScan : ferry_cpu::Scans<Value, ferry_cpu::WarpGroup<kThreads>> {
  using ferry_cpu::Scans<Value, ferry_cpu::WarpGroup<kThreads>>::Scans;

  template <class... More>
  void Scan(Value mine, Value& inclusive, Value& exclusive, More... more) {
    this->InclusiveScan(mine, inclusive, more...);
    this->ExclusiveScan(mine, exclusive, more...);
  }
  Value Broadcast(Value mine, unsigned lane) {
    this->on_all(mine, &mine, [&](Value* values) { values[kThreads] = values[lane]; });
    return mine;
  }
};

}  // namespace cub
