#include "plan/traffic.hpp"

#include <boost/test/unit_test.hpp>
#include <nlohmann/json.hpp>
#include <random>

#include "plan/job_cost.hpp"
#include "plan/tile_sums.hpp"
#include "support/job_fixture.hpp"

namespace ferry::detail {
namespace traffic_tests {

JobFixture job_of(const std::string& steps, const Shape& shape, const Machine& machine, const std::string& more = "") {
  return {fmt::format("inputs: {{x: {{file: in.h5, dims: [a, b]}}}}\noutputs: {{z: {{file: out.h5}}}}\nsteps: [{}]\n{}",
                      steps, more),
          {{"x", zeros(shape)}},
          {},
          machine};
}

nlohmann::ordered_json cost_of(const JobFixture& job, int threads = 16) {
  const PlannedJob planned = job.planned();
  JobCost cost(threads);
  cost.add(planned.program, planned.plan);
  nlohmann::ordered_json json;
  cost.write_json(json);
  return json;
}

BOOST_AUTO_TEST_SUITE(traffic)

BOOST_AUTO_TEST_CASE(sums_over_tiles_are_those_of_going_through_every_tile) {
  std::mt19937 random(1);
  const auto between = [&](Index least, Index most) { return std::uniform_int_distribution(least, most)(random); };
  for (int draw = 0; draw < 300; ++draw) {
    // The third dim follows the first, and the array may have either, both or neither.
    Shape sizes{between(2, 60), between(2, 12), 0, between(1, 3)};
    const Follower follower{2, 0, between(1, 3), between(0, 2)};
    sizes[2] = (sizes[0] * follower.scale) + follower.extra + between(0, 2);
    const Tiling tiling = tiling_along(sizes,
                                       {{0, between(1, std::min<Index>(sizes[0] - 1, 7)), between(0, 9)},
                                        {1, between(1, sizes[1] - 1), between(0, 2)}},
                                       {follower});
    Array array;
    Box within;
    for (DimId dim = 0; dim < sizes.size(); ++dim) {
      if (between(0, 2) == 0) continue;
      array.dims.push_back(dim);
      array.shape.push_back(sizes[dim]);
      within.start.push_back(between(0, sizes[dim] - 1));
      within.size.push_back(between(1, sizes[dim] - within.start.back()));
    }
    const Index first = between(0, tiling.count() - 1);
    const TileRange tiles{first, between(first, tiling.count())};
    for (const Extent extent : {Extent::kCore, Extent::kWithHalo, Extent::kWhole}) {
      Index all = 0;
      Index part = 0;
      for (Index tile = 0; tile < tiling.count(); ++tile) {
        const Box box = array.box_in(tiling.region(tile, extent));
        all += volume(box.size);
        if (tile >= tiles.first && tile < tiles.last) part += volume(intersect(box, within).size);
      }
      const TileSums sums(array, tiling, extent);
      BOOST_TEST(sums.elements() == all, "draw " << draw);
      BOOST_TEST(sums.elements(tiles, within) == part, "draw " << draw);
    }
  }
}

BOOST_AUTO_TEST_CASE(halos_count_but_for_those_beyond_the_edges_however_many_tiles_there_are) {
  constexpr Index kRows = Index{1} << 40U;
  const auto cost = cost_of(job_of("compute: 'z = shift(x, a, 1) + shift(x, a, -1)'", {kRows, 4},
                                   cpu_machine(1024 * kMebibyte, 1000), "tile: {a: 2}"));
  BOOST_TEST(cost["traffic"]["read"] == 16 * ((2 * kRows) - 2));
  BOOST_TEST(cost["traffic"]["written"] == 16 * kRows);
  BOOST_TEST(cost["traffic"]["to_device"] == 0);
}

BOOST_AUTO_TEST_CASE(threads_and_ranks_divide_the_time_of_the_kernels) {
  const auto kernels = [](int ranks, int threads) {
    const JobFixture job = job_of("compute: z = exp(sin(x))", {16384, 16384}, cpu_machine(1024 * kMebibyte, ranks));
    return cost_of(job, threads)["estimate"]["stages"]["kernels"].get<double>();
  };
  BOOST_TEST(kernels(1, 2) == 8 * kernels(4, 4), boost::test_tools::tolerance(0.01));
}

BOOST_AUTO_TEST_CASE(a_large_product_is_limited_by_its_arithmetic_and_a_sum_by_storage) {
  constexpr Index kSide = 16384;
  for (const DType type : {DType::kFloat32, DType::kFloat64}) {
    const Machine machine = cpu_machine(16384 * kMebibyte);
    const JobFixture product{
        "inputs: {x: {file: in.h5, dims: [i, k]}, y: {file: in.h5, dims: [k, j]}}\n"
        "outputs: {z: {file: out.h5}}\nsteps: [compute: 'z = matmul(x, y, k)']",
        {{"x", zeros({kSide, kSide}, type)}, {"y", zeros({kSide, kSide}, type)}},
        {},
        machine};
    const auto estimate = cost_of(product, 1)["estimate"];
    const MachineProfile::Device& core = cpu_profile().device;
    const double seconds =
        2.0 * kSide * kSide * kSide / (type == DType::kFloat32 ? core.float32_rate : core.float64_rate);
    BOOST_TEST(estimate["limit"] == "kernels");
    BOOST_TEST(estimate["seconds"].get<double>() == seconds, boost::test_tools::tolerance(0.1));
  }
  const auto sum = cost_of(job_of("compute: z = sum(x)", {kSide, kSide}, gpu_machine()))["estimate"];
  BOOST_TEST(sum["limit"] == "storage");
  BOOST_TEST(sum["gpu_idle"].get<double>() > 0.9);
}

BOOST_AUTO_TEST_CASE(a_users_kernel_is_named_as_unknown_work) {
  JobFixture job = job_of("{kernel: own, source: own.cu, args: [t, x], threads: a, split: a}, compute: z = t", {64, 64},
                          gpu_machine(), "scratch: {t: {like: x}}");
  job.kernels = {{"own", "float*, float const*"}};
  BOOST_TEST(cost_of(job)["estimate"]["unknown_steps"].get<Strings>() == Strings{"step 1 (own)"},
             boost::test_tools::per_element());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace traffic_tests
}  // namespace ferry::detail
