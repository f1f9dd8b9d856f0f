// Cooperative groups for the CPU device: the block, tiles of a warp, and the grid without its barrier.
#pragma once

namespace cooperative_groups {

/// A block, or a part of a warp.
class thread_group {
 public:
  thread_group(unsigned threads, bool is_block) : threads_(threads), is_block_(is_block) {}

  unsigned num_threads() const { return threads_; }
  unsigned size() const { return threads_; }
  unsigned thread_rank() const { return ferry_cpu::thread_in_block() % threads_; }
  void sync() const { is_block_ ? __syncthreads() : __syncwarp(mask()); }

 protected:
  unsigned first_lane() const { return unsigned(ferry_cpu::lane()) & -threads_; }
  unsigned mask() const { return ~0U >> (warpSize - threads_) << first_lane(); }

 private:
  unsigned threads_;
  bool is_block_;
};

class thread_block : public thread_group {
 public:
  thread_block() : thread_group(blockDim.x * blockDim.y * blockDim.z, true) {}

  static void sync() { __syncthreads(); }
  static unsigned thread_rank() { return ferry_cpu::thread_in_block(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
};

class grid_group {
 public:
  static unsigned long long num_blocks() { return 1ULL * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long block_rank() {
    return blockIdx.x + gridDim.x * (blockIdx.y + 1ULL * gridDim.y * blockIdx.z);
  }
  static unsigned long long num_threads() { return num_blocks() * thread_block().size(); }
  static unsigned long long size() { return num_threads(); }
  static unsigned long long thread_rank() { return block_rank() * thread_block().size() + thread_block::thread_rank(); }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 block_index() { return blockIdx; }
  __attribute__((error("grid-wide synchronisation"))) static void sync();
};

template <unsigned kSize, class Parent = void>
class thread_block_tile : public thread_group {
  static_assert(kSize <= warpSize && (kSize & (kSize - 1)) == 0, "tiles of more than one warp");

 public:
  explicit thread_block_tile(unsigned parent_size) : thread_group(kSize, false), parent_size_(parent_size) {}
  template <class Other>
  thread_block_tile(const thread_block_tile<kSize, Other>& other) : thread_block_tile(other.parent_size_) {}

  static constexpr unsigned num_threads() { return kSize; }
  static constexpr unsigned size() { return kSize; }
  unsigned meta_group_size() const { return (parent_size_ + kSize - 1) / kSize; }
  unsigned meta_group_rank() const { return ferry_cpu::thread_in_block() % parent_size_ / kSize; }

  // Unlike the intrinsics, these move a value of any size.
  template <class Value>
  Value shfl(Value value, unsigned source) const {
    unsigned long long words[(sizeof(Value) + 7) / 8] = {};
    __builtin_memcpy(words, &value, sizeof value);
    for (auto& word : words) word = __shfl_sync(mask(), word, int(source), kSize);
    __builtin_memcpy(static_cast<void*>(&value), words, sizeof value);
    return value;
  }
  template <class Value>
  Value shfl_up(Value value, unsigned by) const {
    return shfl(value, thread_rank() >= by ? thread_rank() - by : thread_rank());
  }
  template <class Value>
  Value shfl_down(Value value, unsigned by) const {
    return shfl(value, thread_rank() + by < kSize ? thread_rank() + by : thread_rank());
  }
  template <class Value>
  Value shfl_xor(Value value, unsigned lanes) const {
    return shfl(value, thread_rank() ^ lanes);
  }

  int any(int vote) const { return __any_sync(mask(), vote); }
  int all(int vote) const { return __all_sync(mask(), vote); }
  unsigned ballot(int vote) const { return __ballot_sync(mask(), vote) >> first_lane(); }
  template <class Value>
  unsigned match_any(Value value) const {
    return __match_any_sync(mask(), value) >> first_lane();
  }

 private:
  template <unsigned, class>
  friend class thread_block_tile;
  unsigned parent_size_;
};

inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
inline thread_block_tile<1> this_thread() { return thread_block_tile<1>(thread_block().size()); }
inline thread_group tiled_partition(const thread_group&, unsigned size) { return {size, false}; }
template <unsigned kSize, class Parent>
thread_block_tile<kSize, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<kSize, Parent>(parent.size());
}

template <class Group>
void sync(const Group& group) {
  group.sync();
}

#define FERRY_GROUP_OP(name, result)                            \
  template <class Value>                                        \
  struct name {                                                 \
    Value operator()(Value a, Value b) const { return result; } \
  };
FERRY_GROUP_OP(plus, a + b)
FERRY_GROUP_OP(less, b < a ? b : a)
FERRY_GROUP_OP(greater, a < b ? b : a)
FERRY_GROUP_OP(bit_and, (a & b))
FERRY_GROUP_OP(bit_or, a | b)
FERRY_GROUP_OP(bit_xor, a ^ b)

template <class Tile, class Value, class Op>
Value reduce(const Tile& tile, Value value, Op op) {
  for (unsigned lanes = Tile::size() / 2; lanes > 0; lanes /= 2) value = op(value, tile.shfl_xor(value, lanes));
  return value;
}

template <class Tile, class Value, class Op = plus<Value>>
Value inclusive_scan(const Tile& tile, Value value, Op op = {}) {
  for (unsigned by = 1; by < Tile::size(); by *= 2) {
    const Value before = tile.shfl_up(value, by);
    if (tile.thread_rank() >= by) value = op(before, value);
  }
  return value;
}

template <class Tile, class Value, class Op = plus<Value>>
Value exclusive_scan(const Tile& tile, Value value, Op op = {}) {
  const Value before = tile.shfl_up(inclusive_scan(tile, value, op), 1);
  return tile.thread_rank() == 0 ? Value{} : before;
}

}  // namespace cooperative_groups
