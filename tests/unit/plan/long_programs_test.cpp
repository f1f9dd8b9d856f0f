#include <boost/test/unit_test.hpp>

#include "support/job_fixture.hpp"

namespace ferry::detail {
namespace long_program_tests {

// Step i makes the array i + 1 from the array i. Each array has the dims 0 and 1, and there is one more dim for each.
Program chain_of(std::size_t count, const std::function<std::set<DimId>(std::size_t)>& split_of) {
  Program program;
  program.dims = {{"a", 64}, {"b", 1024}};
  for (std::size_t i = 0; i <= count; ++i) {
    program.dims.push_back({fmt::format("d{}", i), 2});
    Array& array = program.arrays.emplace_back();
    array.spec.name.value = fmt::format("t{}", i);
    array.spec.role = i == count ? Role::kOutput : Role::kScratch;
    array.dims = {0, 1};
    array.shape = {64, 1024};
    if (i == 0) continue;
    Step step{fmt::format("step {}", i),
              {},
              GeneratedKernel{},
              {array_argument(i, Intent::kOut), array_argument(i - 1, Intent::kIn)}};
    step.split = split_of(i);
    step.summarise(program.arrays);
    program.statements.emplace_back(program.steps.size());
    program.steps.push_back(std::move(step));
  }
  return program;
}

BOOST_AUTO_TEST_SUITE(long_programs)

BOOST_AUTO_TEST_CASE(each_of_many_passes_knows_only_its_own_arrays_and_dims) {
  const Program program = chain_of(500, [](std::size_t i) { return std::set<DimId>{i % 2}; });
  const Plan plan = make_plan(program, cpu_machine(4 * kMebibyte));
  BOOST_REQUIRE(plan.stages.size() == 500U);
  for (std::size_t i = 0; i + 1 < plan.stages.size(); ++i) {
    const Pass& pass = std::get<Pass>(plan.stages[i]);
    BOOST_TEST((pass.last_use == std::set<ArrayId>{i}));
    BOOST_TEST(pass.left.size() <= 1U);
    BOOST_TEST(pass.tiling.sizes.size() <= 1U);
    BOOST_TEST(pass.held_bytes < 3 * program.arrays[0].bytes());
  }
}

BOOST_AUTO_TEST_CASE(a_long_chain_is_few_passes_in_two_buffers) {
  const Plan plan = make_plan(chain_of(2000, [](std::size_t) { return std::set<DimId>{0, 1}; }), cpu_machine());
  BOOST_REQUIRE(plan.stages.size() == 2U);
  const std::vector<Slot>& slots = std::get<Pass>(plan.stages[0]).slots;
  BOOST_TEST(std::ranges::count_if(slots, [](const Slot& slot) { return !slot.within; }) == 2);
}

BOOST_AUTO_TEST_CASE(a_pass_ends_at_the_first_step_that_would_not_fit) {
  // Half of the memory holds 128 rows: one for each step, one that the first reads or the last reuses, and one copy.
  const Plan plan = make_plan(chain_of(300, [](std::size_t) { return std::set<DimId>{0}; }), cpu_machine(kMebibyte));
  BOOST_REQUIRE(plan.stages.size() == 3U);
  const Pass& first = std::get<Pass>(plan.stages[0]);
  BOOST_TEST(first.steps.size() == 127U);
  BOOST_TEST(first.why_it_ends == "a tile would not fit in memory with step 128 too");
}

BOOST_AUTO_TEST_CASE(what_a_loop_reads_is_kept_through_its_rounds_and_freed_after_it) {
  Program program = chain_of(4, [](std::size_t i) { return std::set<DimId>{i % 2}; });
  program.statements = {StepId{0}, Repeat{3, {StepId{1}, StepId{2}}}, StepId{3}};
  const Plan plan = make_plan(program, cpu_machine(4 * kMebibyte));
  const Loop& loop = std::get<Loop>(plan.stages.at(1));
  BOOST_REQUIRE(!loop.residence);
  for (const Stage& stage : loop.body) BOOST_TEST(!std::get<Pass>(stage).last_use.contains(1));
  BOOST_TEST(std::get<Pass>(loop.body.at(1)).last_use.contains(2));
  BOOST_TEST(!std::get<Pass>(loop.body.at(1)).last_use.contains(3));
  BOOST_TEST(std::get<Pass>(plan.stages.at(2)).last_use.contains(1));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace long_program_tests
}  // namespace ferry::detail
