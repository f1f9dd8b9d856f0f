// Arguments, indices, constants and limits.
#include <cmath>

#include "bench.hpp"

namespace ferry::detail {

BOOST_AUTO_TEST_CASE(arguments_of_every_width_arrive) {
  const auto kernel = load_kernel("ns::test<double, 3>", R"(
    namespace ns {
    template <class T, int N>
    __global__ void test(T* out, bool a, signed char b, unsigned short c, int d, long long e, float f, double g) {
      const T values[] = {T(a), T(b), T(c), T(d), T(e), T(f), g, N};
      for (int i = 0; i < 8; ++i) out[i] = values[i];
    }
    })");
  const Twin<double> out{std::vector<double>(8)};
  const auto stream = device().make_stream();
  launch(*stream, *kernel, blocks_of(1, {1, 1, 1}), out.data(), true, std::int8_t{-5}, std::uint16_t{60000}, -70000,
         1LL << 40U, 0.5F, 1e300);
  BOOST_TEST(out.fetch(*stream) == (std::vector<double>{1, -5, 60000, -70000, 0x1p40, 0.5, 1e300, 3}));
}

BOOST_AUTO_TEST_CASE(each_thread_runs_once_however_the_launch_is_given) {
  const std::string source = R"(
    __global__ void test(int* visits) {
      const int x = blockIdx.x * blockDim.x + threadIdx.x;
      const int y = blockIdx.y * blockDim.y + threadIdx.y;
      const int z = blockIdx.z * blockDim.z + threadIdx.z;
      if (x < 70 && y < 9 && z < 5) visits[(z * 9 + y) * 70 + x] += 1;
    })";
  const std::vector<int> none(70UL * 9 * 5);
  for (const Launch& shape : {Launch{{70, 9, 5}}, Launch{{70, 9, 5}, false, Dim3{16, 2, 3}},
                              Launch{{3, 9, 1}, true, Dim3{33, 1, 5}}, Launch{{1, 9, 5}, true}}) {
    BOOST_TEST(run_kernel(source, shape, none) == std::vector<int>(none.size(), 1));
  }
  BOOST_TEST(run_kernel(source, {{0, 9, 5}}, none) == none);
}

BOOST_AUTO_TEST_CASE(a_grid_may_have_a_million_blocks) {
  const auto seen = run_kernel("__global__ void test(int* out) { out[blockIdx.x] = gridDim.x - blockIdx.x; }",
                               blocks_of(1000000, {1, 1, 1}), std::vector<int>(1000000));
  BOOST_TEST((seen == table(1000000, [](int i) { return 1000000 - i; })));
}

BOOST_AUTO_TEST_CASE(the_block_stays_within_launch_bounds_and_cudas_limits) {
  const std::string source = R"(
    __global__ void __launch_bounds__(64) test(int* out) {
      __shared__ int sizes[64];
      sizes[threadIdx.x] = blockDim.x;
      __syncthreads();
      out[blockIdx.x * blockDim.x + threadIdx.x] = sizes[0];
    })";
  const std::vector<int> none(256);
  BOOST_TEST(run_kernel(source, {{256, 1, 1}}, none) == std::vector<int>(256, 64));
  BOOST_CHECK_THROW(run_kernel(source, blocks_of(1, {128, 1, 1}), none), Error);
  BOOST_CHECK_THROW(run_kernel(source, {{1, 65536, 1}, true}, none), Error);
}

BOOST_AUTO_TEST_CASE(each_loaded_kernel_has_its_own_constants) {
  const std::string source =
      "__constant__ int table[100]; __global__ void test(int* out) { out[threadIdx.x] += table[threadIdx.x]; }";
  const std::array kernels{load_kernel("test", source, {"table"}), load_kernel("test", source, {"table"})};
  const Twin<int> sums({1, 2, 3});
  const Twin<int> hundreds({100, 200, 300});
  const auto stream = device().make_stream();
  sums.upload(*stream);
  hundreds.upload(*stream);
  BOOST_TEST(kernels[0]->constant(0).size() == 400U);
  stream->copy(kernels[0]->constant(0).data(), sums.data(), Runs(12));
  stream->copy(kernels[1]->constant(0).data(), hundreds.data(), Runs(12));
  for (const auto& kernel : kernels) launch(*stream, *kernel, blocks_of(1, {3, 1, 1}), sums.data());
  BOOST_TEST(sums.fetch(*stream) == (std::vector<int>{102, 204, 306}));
}

BOOST_AUTO_TEST_CASE(maths_gives_the_same_bits_wherever_an_element_falls) {
  const auto kernel = load_kernel("test", R"(
    __global__ void test(float* out, const float* in, int n) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) out[i] = logf(in[i]) * in[i] + expf(-in[i]) * float(pow(in[i], 0.3)) + tanhf(in[i]);
    })");
  const std::vector<float> values = table(4001, [](int i) { return 0.01F + (static_cast<float>(i) / 777); });
  const Twin<float> in(values);
  const Twin<float> out(values);
  const auto stream = device().make_stream();
  in.upload(*stream);
  launch(*stream, *kernel, {{4001, 1, 1}}, out.data(), in.data(), 4001);
  const std::vector<float> at_once = out.fetch(*stream);
  for (std::size_t i = 0; i < 4001; ++i)
    launch(*stream, *kernel, {{1, 1, 1}}, out.data() + (4 * i), in.data() + (4 * i), 1);
  BOOST_TEST(out.fetch(*stream) == at_once);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double x = values[i];
    BOOST_REQUIRE_SMALL(at_once[i] - ((std::log(x) * x) + (std::exp(-x) * std::pow(x, 0.3)) + std::tanh(x)), 1e-5);
  }
}

}  // namespace ferry::detail
