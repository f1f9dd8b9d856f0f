// What CUB's block and warp collectives share.
#pragma once

#include "ferry/cub_operators.h"

namespace cub {

struct NullType {};

template <class Key, class Value>
struct KeyValuePair {
  KeyValuePair() = default;
  KeyValuePair(const Key& first, const Value& second) : key(first), value(second) {}

  Key key;
  Value value;
};

// Of equal values, the lower key wins.
struct ArgMax {
  template <class Pair>
  Pair operator()(const Pair& a, const Pair& b) const {
    return b.value > a.value || (a.value == b.value && b.key < a.key) ? b : a;
  }
};
struct ArgMin {
  template <class Pair>
  Pair operator()(const Pair& a, const Pair& b) const {
    return b.value < a.value || (a.value == b.value && b.key < a.key) ? b : a;
  }
};

}  // namespace cub

namespace ferry_cpu {

template <int kCount>
struct BlockGroup {
  static constexpr int kThreads = kCount;
  static int rank() {
    if (blockDim.x * blockDim.y * blockDim.z != kCount)
      hooks.trap("its block has another size than its CUB collectives; give the step that 'block'");
    return thread_in_block();
  }
  static void sync() { __syncthreads(); }
};

template <int kCount>
struct WarpGroup {
  static constexpr int kThreads = kCount;
  static int rank() { return (kCount & (kCount - 1)) == 0 ? lane() % kCount : lane(); }
  static void sync() { __syncwarp(~0U >> (warpSize - kCount) << (lane() - rank())); }
};

/// Reductions and scans of one value for each thread of a Group.
template <class Value, class Group>
class Collective {
 public:
  struct TempStorage {};

  Collective() = default;
  explicit Collective(TempStorage&) {}

 protected:
  /// Has the first thread do `work` on all threads' values, with one more after them, and gives this thread's and that
  /// last.
  template <class Work>
  static Value on_all(const Value& mine, Value* last, Work work) {
    // A group for each lane at most. Its size is no part of a GPU's TempStorage, so it is kept here.
    alignas(Value) static thread_local char room[sizeof(Value) * (Group::kThreads + 1) *
                                                 (Group::kThreads > warpSize ? 1 : 1024 / Group::kThreads + warpSize)];
    const int rank = Group::rank();
    const int first = thread_in_block() - rank;
    Value* values =
        reinterpret_cast<Value*>(room) + (first + Group::kThreads - 1) / Group::kThreads * (Group::kThreads + 1);
    values[rank] = mine;
    Group::sync();
    if (rank == 0) work(values);
    Group::sync();
    const Value result = values[rank];
    if (last != nullptr) *last = values[Group::kThreads];
    Group::sync();
    return result;
  }

  // As in CUB, only the first thread's result is the total.
  template <class Op>
  static Value reduce(const Value& mine, Op op, int count) {
    return on_all(mine, nullptr, [&](Value* values) {
      const int used = min(count, Group::kThreads);
      for (int step = 1; step < used; step *= 2) {  // A tree, which rounds as little as CUB's does.
        for (int i = 0; i + step < used; i += 2 * step) values[i] = op(values[i], values[i + step]);
      }
    });
  }

  /// `prefix_of` gets the total, and gives what comes before the first value, if anything does.
  template <int kItems, class Op, class Prefix>
  static Value scan(const Value (&in)[kItems], Value (&out)[kItems], Op op, bool is_inclusive, bool has_prefix,
                    Prefix prefix_of) {
    Value mine = in[0];
    for (int i = 1; i < kItems; ++i) mine = op(mine, in[i]);
    Value total;
    Value before = on_all(mine, &total, [&](Value* values) {
      for (int step = 1; step < Group::kThreads; step *= 2) {
        for (int i = step; i < Group::kThreads; ++i) {
          if (i & step) values[i] = op(values[(i & -step) - 1], values[i]);
        }
      }
      for (int i = Group::kThreads; i > 0; --i) values[i] = values[i - 1];
    });
    bool has_before = Group::rank() > 0;
    if (has_prefix) {
      Value prefix = Group::rank() < warpSize ? prefix_of(total) : total;
      on_all(prefix, &prefix, [](Value* values) { values[Group::kThreads] = values[0]; });
      before = has_before ? op(prefix, before) : prefix;
      has_before = true;
    }
    for (int i = 0; i < kItems; ++i, has_before = true) {
      const Value after = has_before ? op(before, in[i]) : in[i];
      out[i] = is_inclusive ? after : before;
      before = after;
    }
    return total;
  }
};

/// The scans that BlockScan and WarpScan share. Each takes one value or an array of them.
template <class Value, class Group>
class Scans : public Collective<Value, Group> {
 public:
  using Collective<Value, Group>::Collective;

  // After the operator may come a place for the total, or a function that gives the prefix.
  template <class In, class Out, class... More>
  void InclusiveSum(const In& in, Out& out, More&... more) {
    InclusiveScan(in, out, cub::Sum(), more...);
  }
  template <class In, class Out, class... More>
  void ExclusiveSum(const In& in, Out& out, More&... more) {
    run(in, out, cub::Sum(), false, Zero(), more...);
  }
  template <class In, class Out, class Third, class... More>
  void InclusiveScan(const In& in, Out& out, Third third, More&&... more) {
    dispatch(in, out, true, third, more...);
  }
  template <class In, class Out, class Third, class... More>
  void ExclusiveScan(const In& in, Out& out, Third third, More&&... more) {
    dispatch(in, out, false, third, more...);
  }

 private:
  struct Zero {};
  struct None {};

  template <class In, class Out, class Third, class... More>
  void dispatch(const In& in, Out& out, bool is_inclusive, Third& third, More&... more) {
    if constexpr (std::is_invocable<Third&, Value&, Value&>::value) {
      run(in, out, third, is_inclusive, None(), more...);
    } else {
      [&](auto& op, auto&... rest) { run(in, out, op, is_inclusive, Value(third), rest...); }(more...);
    }
  }

  template <class In, class Out, class Op, class First, class... Last>
  void run(const In& in, Out& out, Op op, bool is_inclusive, First first, Last&... last) {
    constexpr int kItems = sizeof(Out) / sizeof(Value);
    constexpr bool kCallsBack = (!std::is_same<Last, Value>::value || ...);
    Value items[kItems];
    if constexpr (std::is_array<Out>::value) {
      for (int i = 0; i < kItems; ++i) items[i] = in[i];
    } else {
      items[0] = in;
    }
    const auto prefix_of = [&](const Value& total) -> Value {
      if constexpr (kCallsBack) return (last(total), ...);
      if constexpr (std::is_same<First, Value>::value) return first;
      return Value{};
    };
    const Value total = this->scan(items, reinterpret_cast<Value(&)[kItems]>(out), op, is_inclusive,
                                   kCallsBack || !std::is_same<First, None>::value, prefix_of);
    if constexpr (!kCallsBack) ((last = total), ...);
  }
};

template <class Value, class Group>
class Reductions : public Collective<Value, Group> {
 public:
  using Collective<Value, Group>::Collective;

  template <class Op>
  Value Reduce(Value mine, Op op, int count = Group::kThreads) {
    return this->reduce(mine, op, count);
  }
  template <int kItems, class Op>
  Value Reduce(const Value (&items)[kItems], Op op) {
    Value mine = items[0];
    for (int i = 1; i < kItems; ++i) mine = op(mine, items[i]);
    return Reduce(mine, op);
  }
  Value Sum(Value mine, int count = Group::kThreads) { return Reduce(mine, cub::Sum(), count); }
  template <int kItems>
  Value Sum(const Value (&items)[kItems]) {
    return Reduce(items, cub::Sum());
  }
};

}  // namespace ferry_cpu
