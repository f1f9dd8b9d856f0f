#include "plan/read_ahead.hpp"

#include <boost/test/unit_test.hpp>

#include "core/checked.hpp"
#include "support/job_fixture.hpp"

namespace ferry::detail {
namespace {

Plan plan_of_two_steps(std::string_view steps, const Shape& shape, const Machine& machine) {
  const std::string yaml = fmt::format(R"(
inputs: {{x: {{file: in.h5, dims: [a, h, w]}}}}
scratch: {{t: {{like: x}}}}
outputs: {{z: {{file: out.h5, like: x, init: x}}}}
x-k: &k {{kernel: k, code: c, threads: w}}
steps: {})",
                                       steps);
  return JobFixture{yaml, {{"x", zeros(shape)}}, {{"k", "float*, float const*"}}, machine}.planned().plan;
}

constexpr std::string_view kRecutSteps = "[{<<: *k, args: [t, x], split: a}, {<<: *k, args: [z, t], split: h}]";
constexpr std::string_view kSweepSteps =
    "{repeat: 9, steps: [{<<: *k, args: [t, z], split: a, halo: 1}, {<<: *k, args: [z, t], split: a, halo: 1}]}";

}  // namespace

BOOST_AUTO_TEST_SUITE(read_ahead)

BOOST_AUTO_TEST_CASE(messages_stay_long_as_the_ranks_grow) {
  for (const int ranks : {4, 64, 1000}) {
    const Plan plan = plan_of_two_steps(kRecutSteps, {8192, 65536, 64}, cpu_machine(65536 * kMebibyte, ranks, 1));
    const ReadAhead& ahead = std::get<Pass>(plan.stages.at(1)).read_ahead;
    BOOST_TEST(std::get<Pass>(plan.stages.at(0)).read_ahead.slots.empty());
    BOOST_TEST(ahead.bytes / static_cast<std::size_t>(ranks) >= 60'000U);
    BOOST_TEST(ahead.batches >= 3);
  }
}

BOOST_AUTO_TEST_CASE(batches_are_counted_and_stay_within_the_memory) {
  for (const int ranks : {1, 3, 16}) {
    for (std::size_t memory = 8 * kMebibyte; memory < 4096 * kMebibyte; memory *= 2) {
      const Plan plan = plan_of_two_steps(kRecutSteps, {512, 512, 256}, cpu_machine(memory, ranks));
      const Pass& pass = std::get<Pass>(plan.stages.back());
      BOOST_TEST(peak_host_bytes(plan) <= memory);
      BOOST_TEST(pass.memory.host > static_cast<std::size_t>(pass.read_ahead.batches) * pass.read_ahead.bytes);
      if (ranks > 1 && memory >= 1024 * kMebibyte) BOOST_TEST(pass.read_ahead.batches >= 2);
    }
  }
}

BOOST_AUTO_TEST_CASE(one_rank_does_not_fetch_from_its_own_memory) {
  const Plan plan = plan_of_two_steps(kRecutSteps, {256, 256, 256}, cpu_machine());
  BOOST_TEST(std::get<Pass>(plan.stages.at(1)).read_ahead.slots.empty());
}

BOOST_AUTO_TEST_CASE(a_batch_fills_a_box) {
  const Tiling tiling = tiling_along(Shape{3, 4, 5}, {{0, 1}, {1, 1}, {2, 1}});
  const auto point = [](Index tile) { return Box{position_in(Box::whole({3, 4, 5}), tile), {1, 1, 1}}; };
  for (Index first = 0; first < 60; ++first) {
    for (Index most = 1; most < 70; ++most) {
      const Index end = end_of_batch(tiling, first, most);
      BOOST_REQUIRE(end > first && end <= std::min<Index>(60, first + most));
      Box around = point(first);
      for (Index tile = first; tile < end; ++tile) around = enclose(around, point(tile));
      BOOST_REQUIRE(volume(around.size) == end - first);
    }
  }
  BOOST_TEST(end_of_batch(tiling, 20, 47) == 60);
}

BOOST_AUTO_TEST_CASE(a_resident_rank_gets_an_interior_unless_that_is_mostly_halo) {
  const auto tiles = [](Index length, const Machine& machine) {
    return checked(std::get<Loop>(plan_of_two_steps(kSweepSteps, {length, 8, 8}, machine).stages.back()).residence)
        .tiling.count();
  };
  BOOST_TEST(tiles(4096, gpu_machine(1024 * kMebibyte, 1)) == 1);
  BOOST_TEST(tiles(4096, gpu_machine(1024 * kMebibyte, 4)) == 16);
  BOOST_TEST(tiles(4096, cpu_machine(1024 * kMebibyte, 4, 1)) == 16);
  BOOST_TEST(tiles(4096, cpu_machine(1024 * kMebibyte, 4, 8)) == 64);
  BOOST_TEST(tiles(128, gpu_machine(1024 * kMebibyte, 4)) == 4);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail
