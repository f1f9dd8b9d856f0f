// Threads that work together. The expected values follow the CUDA C++ Programming Guide.
#include "bench.hpp"

namespace ferry::detail {

BOOST_AUTO_TEST_CASE(static_and_dynamic_shared_memory_belong_to_the_block) {
  const auto seen = run_kernel(R"(
    template <class T> __device__ T* dynamic() { extern __shared__ __align__(16) unsigned char bytes[]; return (T*)bytes; }
    __global__ void test(int* data) {
      __shared__ int first[96];
      extern __shared__ int second[];
      const int t = threadIdx.y * 32 + threadIdx.x, i = blockIdx.x * 96 + t;
      first[t] = data[i];
      __syncthreads();
      second[15000 + t] = 2 * first[95 - t];
      __syncthreads();
      data[i] = dynamic<int>()[15000 + (t + 1) % 96] + __syncthreads_count(t % 3 == 0) + __syncthreads_and(t < 96) + __syncthreads_or(t > 96);
    })",
                               blocks_of(7, {32, 3, 1}, 61000), table(7 * 96, [](int i) { return i; }));
  BOOST_TEST(seen == table(7 * 96, [](int i) { return (2 * ((i / 96 * 96) + 95 - ((i + 1) % 96))) + 32 + 1; }));
}

BOOST_AUTO_TEST_CASE(threads_that_have_ended_do_not_hold_up_a_barrier) {
  const auto seen = run_kernel(R"(
    __global__ void test(int* data) {
      __shared__ int kept[50];
      if (threadIdx.x >= 50) return;
      kept[threadIdx.x] = threadIdx.x;
      __syncthreads();
      data[threadIdx.x] = kept[49 - threadIdx.x];
    })",
                               blocks_of(1, {128, 1, 1}), std::vector<int>(50));
  BOOST_TEST(seen == table(50, [](int i) { return 49 - i; }));
}

BOOST_AUTO_TEST_CASE(shuffles_and_votes_stay_within_their_warp_and_width) {
  const auto seen = run_kernel(R"(
    __global__ void test(long long* out) {
      const int t = threadIdx.x;
      const unsigned all = 0xffffffff;
      out += 10 * t;
      out[0] = __shfl_sync(all, t, 11, 8);
      out[1] = __shfl_up_sync(all, t, 3, 16);
      out[2] = __shfl_down_sync(all, 0.5 * t, 5) * 2;
      out[3] = __shfl_xor_sync(all, (long long)t << 40, 9) >> 40;
      out[4] = __ballot_sync(all, t % 3 == 0);
      out[5] = __any_sync(all, t == 40) + 2 * __all_sync(all, t < 40);
      out[6] = __match_any_sync(all, t % 32 / 8);
      if (t % 2 == 0) out[7] = __shfl_xor_sync(0x55555555, t, 2);
      else out[7] = __popc(__ballot_sync(0xaaaaaaaa, t % 32 < 8));
      __syncwarp();
      out[8] = __activemask() >> (t % 32) & 1;
    })",
                               blocks_of(1, {64, 1, 1}), std::vector<long long>(640));
  BOOST_TEST(seen == table(640,
                           [](int i) {
                             const int t = i / 10;
                             return std::array<long long, 10>{(t / 8 * 8) + 3,
                                                              t % 16 >= 3 ? t - 3 : t,
                                                              t % 32 < 27 ? t + 5 : t,
                                                              t ^ 9,
                                                              t < 32 ? 0x49249249LL : 0x92492492LL,
                                                              t < 32 ? 2 : 1,
                                                              0xffLL << (t % 32 / 8 * 8),
                                                              t % 2 == 0 ? t ^ 2 : 4,
                                                              1,
                                                              0}
                                 .at(i % 10);
                           }),
             boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(atomics_lose_no_update) {
  const auto seen = run_kernel(R"(
    __global__ void test(int* out) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      atomicAdd(out, 2);
      atomicSub(out + 1, 1);
      atomicMin(out + 2, 5 - i);
      atomicMax(out + 3, i);
      atomicOr(out + 4, 1 << i % 20);
      atomicInc((unsigned*)out + 5, 999);
      atomicAdd((float*)out + 6, 1.0f);
      for (int old = out[7], was; (was = atomicCAS(out + 7, old, old + (i % 64 == 0))) != old;) old = was;
    })",
                               blocks_of(100, {128, 1, 1}), std::vector<int>(8));
  BOOST_TEST(seen == (std::vector<int>{25600, -12800, -12794, 12799, 0xfffff, 800, std::bit_cast<int>(12800.0F), 200}));
}

BOOST_AUTO_TEST_CASE(cooperative_groups_cover_blocks_and_tiles) {
  const auto seen = run_kernel(R"(
    #include <cooperative_groups.h>
    #include <cooperative_groups/reduce.h>
    #include <cooperative_groups/scan.h>
    namespace cg = cooperative_groups;
    __global__ void test(int* out) {
      __shared__ int sums[8];
      cg::thread_block block = cg::this_thread_block();
      cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
      const int t = block.thread_rank();
      const int sum = cg::reduce(tile, t, cg::plus<int>());
      if (tile.thread_rank() == 0) sums[tile.meta_group_rank()] = sum;
      cg::sync(block);
      out += 5 * cg::this_grid().thread_rank();
      out[0] = sums[tile.meta_group_size() - 1 - t / 8];
      out[1] = tile.shfl_down(t, 2);
      out[2] = tile.ballot(t % 4 == 1);
      out[3] = cg::exclusive_scan(tile, 3);
      out[4] = cg::reduce(tile, t, cg::greater<int>()) + block.size();
    })",
                               blocks_of(2, {16, 4, 1}), std::vector<int>(640));
  BOOST_TEST(seen == table(640,
                           [](int i) {
                             const int t = i / 5 % 64;
                             return std::array{(64 * (7 - (t / 8))) + 28, t % 8 < 6 ? t + 2 : t, 0x22, 3 * (t % 8),
                                               (t / 8 * 8) + 7 + 64}
                                 .at(i % 5);
                           }),
             boost::test_tools::per_element());
}

}  // namespace ferry::detail
