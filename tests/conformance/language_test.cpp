// CUDA's types, intrinsics and headers.
#include "bench.hpp"

namespace ferry::detail {
namespace {

// Evaluates each expression on the device. `one` is 1, unknown to the compiler.
void check(const std::string& preamble, const std::vector<std::pair<std::string, double>>& cases) {
  std::string source = preamble + "\nextern \"C\" __global__ void test(double* out) {\n const int one = out[0];\n";
  for (std::size_t i = 0; i < cases.size(); ++i) source += fmt::format("out[{}] = double({});\n", i, cases[i].first);
  const auto seen = run_kernel(source + "}", blocks_of(1, {1, 1, 1}), std::vector<double>(cases.size(), 1));
  for (std::size_t i = 0; i < cases.size(); ++i) {
    BOOST_TEST(std::abs(seen[i] - cases[i].second) <= 1e-6 * std::abs(cases[i].second),
               cases[i].first << " is " << seen[i]);
  }
}

}  // namespace

// clang-format off
BOOST_AUTO_TEST_CASE(vector_types_have_cudas_layout) {
  check("", {{"sizeof(float3)", 12}, {"alignof(float3)", 4}, {"alignof(float2)", 8}, {"alignof(float4)", 16},
             {"alignof(uchar4)", 4}, {"alignof(short4)", 8}, {"alignof(double2)", 16}, {"make_int3(1, 2, 3).z", 3},
             {"dim3(4).y", 1}, {"__ldg(out + 9) * warpSize", 32}});
}

BOOST_AUTO_TEST_CASE(intrinsics_and_maths_give_their_documented_values) {
  check("", {{"__popc(255 * one)", 8}, {"__clz(one)", 31}, {"__clz(one - 1)", 32}, {"__ffs(8 * one)", 4},
             {"__brev(one)", 2147483648.0}, {"__mul24(-3 * one, 5)", -15}, {"__umulhi(1u << 31, 6 * one)", 3},
             {"__byte_perm(0x03020100, 0x07060504, 0x0157 * one) - 0x00010507", 0}, {"__sad(one, 5, 2)", 6},
             {"__float_as_int(one) - 0x3f800000", 0}, {"__float2int_rn(2.5f * one)", 2}, {"__float2int_rd(-0.5f * one)", -1},
             {"__float2uint_rz(-3.0f * one)", 0}, {"__float2int_ru(1e20f * one)", 2147483647}, {"__saturatef(3 * one)", 1},
             {"min(3u, 2u * one)", 2}, {"max(1.5f, 2.5 * one)", 2.5}, {"fminf(NAN, one)", 1}, {"fmax(double(one), double(NAN))", 1},
             {"rsqrtf(4 * one)", 0.5}, {"sinpif(2.5f * one)", 1}, {"cospi(100.5 * one)", 0}, {"norm3df(2 * one, 3, 6)", 7},
             {"__expf(one)", 2.718281828459045}, {"__fdividef(one, 4)", 0.25}, {"erfinv(0.5 * one)", 0.4769362762044699},
             {"normcdf(1.0 * one)", 0.8413447460685429}, {"normcdfinv(1e-10 * one)", -6.361340902404056},
             {"__fmaf_rn(one, 2, 3)", 5}, {"abs(-2.5f * one)", 2.5}, {"isinf(INFINITY * one)", 1}});
}

BOOST_AUTO_TEST_CASE(half_and_complex_numbers_work) {
  check("#include <cuda_fp16.h>\n#include <cuComplex.h>\n#include <math_constants.h>",
        {{"__half2float(__float2half(2049.0f * one))", 2048}, {"__half_as_ushort(__hadd(half(1.0f), __int2half_rn(one)))", 0x4000},
         {"float(half(3.0f) * half(0.5f * one))", 1.5}, {"__high2float(__hfma2(__float2half2_rn(2), __floats2half2_rn(one, 3), __float2half2_rn(1)))", 7},
         {"float(hsqrt(half(9.0f * one)))", 3}, {"cuCimagf(cuCmulf(make_cuComplex(one, 2), make_cuComplex(3, 4)))", 10},
         {"cuCreal(cuCdiv(make_cuDoubleComplex(-5, 10), make_cuDoubleComplex(3 * one, 4)))", 1},
         {"cuCabsf(cuConjf(make_cuComplex(3, 4 * one)))", 5}, {"CUDART_PI_F", 3.141592653589793}});
}

BOOST_AUTO_TEST_CASE(the_usual_headers_and_plain_helpers_compile) {
  check(R"(
    #include <assert.h>
    #include <cuda.h>
    #include <cuda_runtime.h>
    #include <device_launch_parameters.h>
    #include <float.h>
    #include <math.h>
    #include <stdint.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <algorithm>
    #include <cmath>
    #include <complex>
    #include <cstdint>
    #include <iostream>
    #include <limits>
    #include <type_traits>
    #include <vector>
    using namespace std;
    static int twice(int x) { assert(x > 0); if (x > 5) printf("%d\n", x); return 2 * x; })",
        {{"twice(one)", 2}, {"uint8_t(257 * one)", 1}, {"std::int64_t(one) << 40", 0x1p40}, {"FLT_MAX", 3.4028234663852886e38},
         {"M_PI", 3.141592653589793}, {"std::sqrt(16.0f * one)", 4}, {"std::max(one, 4) + min(one, 4)", 5},
         {"std::numeric_limits<short>::max()", 32767}, {"std::is_same<uint32_t, unsigned>::value", 1},
         {"std::abs(std::complex<float>(3 * one, 4))", 5}, {"INT_MIN", -2147483648.0}});
}
// clang-format on

}  // namespace ferry::detail
