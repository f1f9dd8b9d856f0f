#include "resume/resumption.hpp"

#include <boost/test/unit_test.hpp>

#include "resume/plan_record.hpp"
#include "store/finished_boxes.hpp"
#include "support/job_fixture.hpp"

namespace ferry::detail::resumption_test {
namespace {

using Kept = Resumption::Kept;

constexpr std::string_view kNoise = "{kernel: noise, code: c, args: [z, x], threads: w, split: [h, w]}";

// Each step assigns `z`, or an output `y`.
PlannedJob job_of(const Strings& steps, Index rows = 4, const Machine& machine = cpu_machine()) {
  std::string text = "inputs: {x: {file: in.h5, dims: [h, w]}}\noutputs:\n  z: {file: out.h5, like: x}\n";
  if (join(steps).find("y =") != std::string::npos) text += "  y: {file: out.h5}\n";
  text += fmt::format("tile: {{h: {}}}\nsteps:", rows);
  for (const std::string& step : steps) text += "\n  - " + step;
  return JobFixture{text, {{"x", zeros({24, 20})}}, {{"noise", "float*, float const*"}}, machine}.planned();
}

// After the first three tiles of the pass that writes `z`.
Checkpoint half_way(const PlannedJob& job) {
  const ArrayId z = job.program.array_named({"z"});
  Checkpoint last;
  last.plan = record_of(job.program, job.plan);
  last.position = {0};
  while (std::ranges::count(pass_at(job.plan, last.position)->results, z, &Result::array) == 0) ++last.position[0];
  const Pass& pass = *pass_at(job.plan, last.position);
  last.first_step = pass.steps[0];
  last.tiling = pass.tiling;
  last.done.add(TileRange{0, 3});
  last.boxes[z].add({{{0, 0}, {12, 20}}});
  last.arrays[0] = {"saved", pass.tiling};
  return last;
}

Checkpoint of_another_ferry(Checkpoint last) {
  last.plan.digest = "another";
  return last;
}

Resumption resumed(const Checkpoint& last, const PlannedJob& job, const std::string& settings = "") {
  std::vector<KernelSpec> kernels;
  for (const Step& step : job.program.steps) {
    if (step.spec() != nullptr) kernels.push_back(*step.spec());
  }
  return resumption_of(last, job.program, job.plan, settings, kernels);
}

std::string digest_of(const PlannedJob& job) { return record_of(job.program, job.plan).digest; }

}  // namespace

BOOST_AUTO_TEST_SUITE(resumption)

BOOST_AUTO_TEST_CASE(the_digest_covers_code_and_numbers_but_no_labels_tiles_or_ranks) {
  const Strings steps{"compute: z = x - sum(x * 2)"};
  PlannedJob job = job_of(steps);
  const std::string original = digest_of(job);
  BOOST_TEST(digest_of(job_of(steps, 5, cpu_machine(1024 * kMebibyte, 7, 3))) == original);
  for (const char* other : {"z = x + sum(x * 2)", "z = x - sum(x * 3)", "z = x - prod(x * 2)"})
    BOOST_TEST(digest_of(job_of({std::string("compute: ") + other})) != original, other);
  for (Step& step : job.program.steps) step.label = "another";
  for (Array& array : job.program.arrays) array.spec.name.value += array.temporary_of ? "'" : "";
  BOOST_TEST(digest_of(job) == original);
}

BOOST_AUTO_TEST_CASE(other_tiles_keep_earlier_passes_and_skip_the_tiles_within_the_boxes) {
  const Strings steps{"compute: z = x - max(x)"};
  const Checkpoint last = half_way(job_of(steps));
  BOOST_TEST((resumed(last, job_of(steps)).kept == Kept::kTiles));

  const PlannedJob job = job_of(steps, 5);
  const Resumption next = resumed(last, job, "--tile h=5");
  BOOST_TEST((next.kept == Kept::kPasses && next.start.position == last.position && next.start.arrays.size() == 1));
  const SkippedWork skipped(job.program, job.plan, next.start);
  BOOST_TEST((skipped.tiles_of(*pass_at(job.plan, last.position)).ranges == std::vector<TileRange>{{0, 2}}));
}

BOOST_AUTO_TEST_CASE(other_passes_keep_the_boxes_and_leave_the_old_files_until_a_checkpoint) {
  const PlannedJob job = job_of({"compute: z = x - max(x)"});
  const Resumption next = resumed(of_another_ferry(half_way(job)), job);
  BOOST_TEST((next.kept == Kept::kBoxes && next.start.position == Shape{0} && next.start.arrays.empty()));
  BOOST_TEST(next.start.scratch_files().contains("saved"));
  BOOST_TEST(SkippedWork(job.program, job.plan, next.start).tile_count() == 3);
}

BOOST_AUTO_TEST_CASE(passes_that_only_finished_outputs_need_are_skipped) {
  const PlannedJob job = job_of({"compute: y = x - max(x)", "{repeat: 2, steps: [compute: z = z + x]}"});
  const auto skips_the_first = [&](const char* finished) {
    const RunState start{.position = {0}, .finished = {job.program.array_named({finished})}};
    return SkippedWork(job.program, job.plan, start).has(job.plan.stages[0]);
  };
  BOOST_TEST(skips_the_first("y"));
  BOOST_TEST(!skips_the_first("z"));
}

BOOST_AUTO_TEST_CASE(a_users_values_are_not_mixed_with_a_total_of_other_ones) {
  const auto kept_of = [](const Strings& steps) {
    const Checkpoint last = half_way(job_of(steps));
    return std::pair(resumed(last, job_of(steps, 5), "--tile h=5").kept,
                     resumed(of_another_ferry(last), job_of(steps)).kept);
  };
  const std::string noise(kNoise);
  BOOST_TEST((kept_of({noise, "compute: y = 2 * z"}) == std::pair(Kept::kPasses, Kept::kBoxes)));
  BOOST_TEST((kept_of({noise, "compute: y = sum(z)"}) == std::pair(Kept::kNothing, Kept::kNothing)));
  BOOST_TEST((kept_of({"compute: z = x", "compute: y = sum(z)"}) == std::pair(Kept::kPasses, Kept::kBoxes)));
}

BOOST_AUTO_TEST_CASE(a_total_that_only_the_old_tiles_shared_couples_the_outputs_too) {
  const Strings steps{std::string(kNoise), "compute: y = max(z, w)"};
  const PlannedJob job = job_of(steps, 5);
  Checkpoint last = half_way(job_of(steps));
  BOOST_TEST((resumed(last, job, "--tile h=5").kept == Kept::kPasses));
  last.results[job.program.array_named({"y"})] = "the tiles' shares";
  BOOST_TEST((resumed(last, job, "--tile h=5").kept == Kept::kNothing));
}

BOOST_AUTO_TEST_CASE(a_step_that_may_depend_on_its_tile_never_has_two_kinds) {
  const Strings steps{"{kernel: noise, code: c, args: [z, x], threads: w, split: [h, w], verify: false}"};
  Checkpoint last = half_way(job_of(steps));
  const PlannedJob job = job_of(steps, 5);
  BOOST_TEST((resumed(last, job, "--tile h=5").kept == Kept::kNothing));
  BOOST_TEST((resumed(of_another_ferry(last), job).kept == Kept::kNothing));

  const Resumption next = resumed(last, job, "--memory 100000000");
  BOOST_TEST((next.plan && pass_at(*next.plan, last.position)->tiling == last.tiling && next.start.done.count() == 3));
  PlannedJob small = job;
  small.plan.machine.host_bytes = 1;
  BOOST_TEST((resumed(last, small, "--memory 1").kept == Kept::kNothing));

  last.done = {};
  last.boxes.clear();
  BOOST_TEST((resumed(last, job, "--tile h=5").kept == Kept::kPasses));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail::resumption_test
