#include "plan/plan.hpp"
#include "core/checked.hpp"

#include <boost/test/unit_test.hpp>

#include "../refusal.hpp"
#include "bind/bind.hpp"
#include "compile/probe.hpp"
#include "job/load.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20U;

// Steps over a stored x[a, h, w], each a kernel of (float*, const float*, int).
Program program_of(const Strings& steps, const DatasetInfo& x = {{4096, 1024, 1024}, DType::kFloat32, {}}) {
  std::string text = R"(
inputs: {x: {file: in.h5, dims: [a, h, w]}}
scratch: {t: {like: x}, u: {like: x}}
outputs: {z: {file: out.h5, like: x, init: 0}, total: {file: out.h5, dims: [], dtype: float32, init: 0}}
x-k: &k {kernel: k, code: c, threads: w}
steps:)";
  for (const std::string& step : steps) text += "\n  - " + step;
  Program program = bind_job(parse_job(text, "job.yaml"), {{"x", x}});
  const Callee callee{
      {describe_parameter("float*", 4), describe_parameter("float const*", 4), describe_parameter("int", 4)}};
  bind_steps(program, std::vector(program.steps.size(), callee));
  return program;
}

Machine machine_of(int ranks, int workers, std::size_t memory, bool is_gpu = false) {
  return {{is_gpu ? gpu_profile("", 90) : cpu_profile(), memory}, is_gpu, ranks, workers, memory, memory};
}
const Pass& pass_of(const Plan& plan, std::size_t i) { return std::get<Pass>(plan.stages.at(i)); }

}  // namespace

BOOST_AUTO_TEST_CASE(steps_with_a_common_cut_share_a_pass_and_their_halos_add_up) {
  const Program program = program_of(
      {"{<<: *k, args: [t, x, w], split: [a, h], halo: {h: 2}}", "{<<: *k, args: [z, t, w], split: [h, w], halo: 3}"});
  const Plan plan = make_plan(program, machine_of(1, 2, 8192 * kMiB));
  BOOST_REQUIRE(plan.stages.size() == 1);
  BOOST_REQUIRE(pass_of(plan, 0).tiling.axes.size() == 1);
  BOOST_TEST(pass_of(plan, 0).tiling.axes[0].dim == checked(program.find_dim("h")));
  BOOST_TEST(pass_of(plan, 0).tiling.axes[0].halo == 5);
  BOOST_TEST(pass_of(plan, 0).results.size() == 1U, "t never leaves the device");
}

BOOST_AUTO_TEST_CASE(a_change_of_cut_goes_through_memory_only_if_the_ranks_can_hold_it) {
  const Program program = program_of({"{<<: *k, args: [t, x, w], split: a}", "{<<: *k, args: [z, t, w], split: h}"});
  const auto storage = [&](int ranks) {
    return pass_of(make_plan(program, machine_of(ranks, 2, 1024 * kMiB)), 0).results.at(0).storages.at(0);
  };
  BOOST_TEST((storage(8) == Storage::kScratch));
  BOOST_TEST((storage(64) == Storage::kMemory));
}

BOOST_AUTO_TEST_CASE(tiles_hold_whole_chunks) {
  const Program program = program_of({"{<<: *k, args: [z, x, w], split: [a, h, w]}"},
                                     {{1000, 1000, 1000}, DType::kFloat32, {24, 50, 1000}});
  const Plan plan = make_plan(program, machine_of(3, 4, 1024 * kMiB));
  BOOST_TEST(pass_of(plan, 0).tiling.count() > 12);
  for (const Tiling::Axis& axis : pass_of(plan, 0).tiling.axes)
    BOOST_TEST(axis.length % (Shape{24, 50, 1000}[axis.dim]) == 0);
}

BOOST_AUTO_TEST_CASE(a_plan_stays_within_its_memory) {
  const Program program =
      program_of({"{<<: *k, args: [t, x, w], split: [a, h], halo: 4}", "{<<: *k, args: [z, t, w], split: [w, h]}",
                  "{<<: *k, args: [total, z, w], split: [a, w], reduce: {total: sum}}"},
                 {{300, 500, 700}, DType::kFloat32, {10, 50, 70}});
  for (const bool is_gpu : {false, true}) {
    for (std::size_t memory = 4 * kMiB; memory < 4096 * kMiB; memory *= 3) {
      for_each_pass(make_plan(program, machine_of(3, 5, memory, is_gpu)).stages, [&](const Pass& pass, Index) {
        BOOST_TEST(pass.memory.host + pass.held_bytes <= memory);
        BOOST_TEST(pass.memory.device <= memory);
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(the_tiles_of_a_floating_point_sum_do_not_depend_on_ranks_or_workers) {
  const Program program = program_of({"{<<: *k, args: [total, x, w], split: [a, h], reduce: {total: sum}}"},
                                     {{50, 300, 300}, DType::kFloat32, {}});
  const Tiling alone = pass_of(make_plan(program, machine_of(1, 1, 64 * kMiB)), 0).tiling;
  BOOST_TEST(alone.count() >= 32);
  for (const int ranks : {2, 7, 1000})
    BOOST_TEST((pass_of(make_plan(program, machine_of(ranks, ranks, 64 * kMiB)), 0).tiling == alone));
}

BOOST_AUTO_TEST_CASE(a_loop_is_resident_once_the_ranks_can_hold_it) {
  const Program program = program_of(
      {"{repeat: 9, steps: [{<<: *k, args: [t, z, w], split: a, halo: 1}, {<<: *k, args: [z, t, w], split: a, "
       "halo: 1}]}"});
  BOOST_TEST(!std::get<Loop>(make_plan(program, machine_of(2, 4, 8192 * kMiB, true)).stages.at(0)).residence);
  const Loop loop = std::get<Loop>(make_plan(program, machine_of(16, 4, 16384 * kMiB, true)).stages.at(0));
  BOOST_TEST(checked(loop.residence).tiling.count() == 16 * 4);
  BOOST_TEST(std::get<Pass>(loop.body.at(0)).results.empty());
}

BOOST_AUTO_TEST_CASE(tiles_shrink_until_their_lengths_fit_the_parameters) {
  const Program program = program_of({"{<<: *k, args: [z, x, x.size * 100000], split: [a, h]}"});
  const Tiling tiling = pass_of(make_plan(program, machine_of(1, 1, 8192 * kMiB, true)), 0).tiling;
  BOOST_TEST(volume(program.box_of(tiling.largest_region(Extent::kWithHalo)).size) * 100000 <= INT32_MAX);
}

BOOST_AUTO_TEST_CASE(what_cannot_be_cut_is_refused_with_sizes_and_a_remedy) {
  const std::string unsplit =
      refusal([] { make_plan(program_of({"{<<: *k, args: [z, x, w]}"}), machine_of(4, 1, 1024 * kMiB)); });
  for (const char* part : {"32.0 GiB", "'x' 16.0 GiB", "1.0 GiB", "Give it a 'split'"})
    BOOST_TEST(holds(unsplit, part), unsplit);
  const std::string shared = refusal([] { program_of({"{<<: *k, args: [total, x, w], split: a}"}); });
  for (const char* part : {"lack the split dim 'a' (size 4096)", "reduce: {total: sum}"})
    BOOST_TEST(holds(shared, part), shared);
}

}  // namespace ferry::detail
