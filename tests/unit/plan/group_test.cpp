// Which steps share a pass.
#include "plan/group.hpp"

#include <boost/test/unit_test.hpp>

#include "support/job_fixture.hpp"

namespace ferry::detail {
namespace group_tests {

constexpr std::size_t kGibibyte = 1024 * kMebibyte;

Machine plain_cpu() { return {.nominal = {cpu_profile(), std::nullopt}, .workers = 4, .host_bytes = 64 * kGibibyte}; }

// `free` is what other processes leave of it.
Machine card_of(std::size_t total, std::size_t free = SIZE_MAX) {
  return {.nominal = {gpu_profile("", 90), std::nullopt, total},
          .workers = 5,
          .host_bytes = 64 * kGibibyte,
          .device_bytes = std::min(free, card_share(total))};
}

JobFixture formula_job(const std::string& formula, FoundDataset x, const Machine& machine) {
  return {fmt::format("inputs: {{x: {{file: in.h5, dims: [t, h, w]}}}}\noutputs: {{z: {{file: out.h5}}}}\n"
                      "steps: [compute: 'z = {}']",
                      formula),
          {{"x", std::move(x)}},
          {},
          machine};
}

std::vector<Pass> passes_of(const PlannedJob& job) {
  std::vector<Pass> passes;
  for_each_pass(job.plan.stages, [&](const Pass& pass, Index /*rounds*/) {
    if (!pass.steps.empty()) passes.push_back(pass);
  });
  return passes;
}

// The numbers of the job's steps in each pass, as in `1 3 | 2`.
std::string numbers_in_passes(const JobFixture& job) {
  const PlannedJob planned = job.planned();
  Strings passes;
  for (const Pass& pass : passes_of(planned)) {
    Strings numbers;
    for (const StepId id : pass.steps) numbers.push_back(split(planned.program.steps[id].label, " ").at(1));
    passes.push_back(join(numbers, " "));
  }
  return join(passes, " | ");
}

// `k` writes its first array, and reads the other two. `big` ones have the dims of x, and the others one dim or none.
JobFixture kernel_job(const std::string& steps, const Machine& machine = plain_cpu()) {
  return {R"(
inputs: {x: {file: in.h5, dims: [t, h, w]}, g: {file: in.h5, dims: [n]}}
scratch: {big: {like: x, init: 0}, other: {like: x, init: 0}, table: {like: g, init: 1}}
outputs:
  z: {file: out.h5, like: x, init: 0}
  plane: {file: out.h5, dims: [h, w], dtype: float32, init: 0}
  y: {file: out.h5, like: g, init: 0}
x-k: &k {kernel: k, code: c, threads: 1}
steps:
)" + steps,
          {{"x", zeros({16, 4096, 1024}, DType::kFloat32, {16, 8, 1024})}, {"g", zeros({100})}},
          {{"k", "float*, float const*, float const*"}},
          machine};
}

BOOST_AUTO_TEST_SUITE(groups)

BOOST_AUTO_TEST_CASE(a_reduction_and_its_use_are_one_pass_that_loads_the_input_once) {
  for (const Machine& machine : {plain_cpu(), card_of(16 * kGibibyte)}) {
    for (const char* formula : {"x - mean(x, t)", "x / max(x, h, w)", "(x - mean(x, t)) / std(x, t)",
                                "exp(x - max(x, w)) / sum(exp(x - max(x, w)), w)"}) {
      const std::vector<Pass> passes = passes_of(formula_job(formula, zeros({40, 256, 512}), machine).planned());
      BOOST_REQUIRE_MESSAGE(passes.size() == 1U, formula << " on " << machine.nominal.profile->name);
      const auto is_load = [](const Op& op) { return std::holds_alternative<op::Load>(op); };
      BOOST_TEST(std::ranges::count_if(passes[0].ops, is_load) == 1);
      BOOST_TEST(passes[0].results.size() == 1U);
      BOOST_TEST(passes[0].tiling.count() > 1);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_reduction_ends_its_pass_where_a_whole_dim_would_cost_more) {
  for (const Machine& machine : {plain_cpu(), card_of(80 * kGibibyte)}) {
    const auto has_total_across_tiles = [](const JobFixture& job) {
      return std::ranges::any_of(passes_of(job.planned()).front().results, &Result::across_tiles);
    };
    const FoundDataset frames = zeros({4000, 256, 256}, DType::kFloat32, {1, 256, 256});
    BOOST_TEST(has_total_across_tiles(formula_job("x - mean(x, t)", frames, machine)), "it would cut through chunks");
    BOOST_TEST(has_total_across_tiles(formula_job("x / max(x, h, w)", zeros({2, 8192, 4096}), machine)),
               "it would leave two tiles");
    JobFixture cut_by_the_user = formula_job("x - mean(x, t)", zeros({100, 512, 512}), machine);
    cut_by_the_user.yaml += "\ntile: {t: 10}";
    BOOST_TEST(has_total_across_tiles(cut_by_the_user));
  }
}

BOOST_AUTO_TEST_CASE(short_writes_outweigh_a_second_read_on_the_cpu_but_not_on_a_gpu) {
  const auto count = [](const Machine& machine, const Shape& chunk) {
    return passes_of(formula_job("x - mean(x, t)", zeros({200, 512, 512}, DType::kFloat32, chunk), machine).planned())
        .size();
  };
  BOOST_TEST(count(plain_cpu(), {}) > 1U);
  BOOST_TEST(count(card_of(80 * kGibibyte), {}) == 1U);
  BOOST_TEST(count(plain_cpu(), {200, 8, 512}) == 1U, "the second read would decode again");
}

BOOST_AUTO_TEST_CASE(a_users_total_is_used_in_its_pass_only_if_it_starts_from_nothing) {
  JobFixture job = kernel_job(R"(
  - {<<: *k, args: [plane, x, x], split: [t, h], reduce: {plane: sum}}
  - {<<: *k, args: [z, x, plane], split: [t, h]})");
  BOOST_TEST(numbers_in_passes(job) == "1 2");
  job.yaml = edited(job.yaml, "init: 0", "init: 1");
  BOOST_TEST(numbers_in_passes(job) == "1 | 2");
  BOOST_TEST(numbers_in_passes(kernel_job(R"(
  - repeat: 2
    steps:
      - {<<: *k, args: [plane, x, x], split: [t, h], reduce: {plane: sum}}
      - {<<: *k, args: [z, x, plane], split: [t, h]})")) == "1 | 2");
}

BOOST_AUTO_TEST_CASE(a_loop_gives_up_no_dim_that_its_passes_have_in_common) {
  const JobFixture job{R"(
inputs: {x: {file: in.h5, dims: [a, b]}}
outputs: {z: {file: out.h5, like: x, init: x}}
steps: [{repeat: 5, steps: [compute: 'z = z / max(z, a)', compute: 'z = z / max(z, b)']}])",
                       {{"x", zeros({1024, 65536})}},
                       {},
                       card_of(16 * kGibibyte)};
  BOOST_TEST(std::get<Loop>(job.planned().plan.stages.at(0)).residence.has_value());
}

BOOST_AUTO_TEST_CASE(small_steps_share_an_uncut_pass_whatever_their_dims) {
  const JobFixture job{R"(
inputs: {g: {file: in.h5, dims: [n]}}
sizes: {m: 300, k: 51}
outputs: {y: {file: out.h5}, z: {file: out.h5}}
steps: [compute: 'y = abs(rfft(g - mean(g), n, k))', compute: 'z = cumsum(index(m) * max(y), m)'])",
                       {{"g", zeros({100})}}};
  const std::vector<Pass> passes = passes_of(job.planned());
  BOOST_REQUIRE(passes.size() == 1U);
  BOOST_TEST(passes[0].tiling.count() == 1);
}

BOOST_AUTO_TEST_CASE(a_small_step_moves_out_of_a_large_pass) {
  const std::string first = "  - {<<: *k, args: [big, x, table], split: t}\n";
  const auto last = [](const char* table) {
    return fmt::format("  - {{<<: *k, args: [z, big, {}], split: t}}\n", table);
  };
  BOOST_TEST(numbers_in_passes(kernel_job(first + "  - compute: y = g + 1\n" + last("g"))) == "1 3 | 2");
  BOOST_TEST(numbers_in_passes(kernel_job(first + "  - compute: y = g + 1\n" + last("y"))) == "2 | 1 3");
  // It must not overwrite what the first has yet to read, nor what the last is to see.
  BOOST_TEST(numbers_in_passes(kernel_job(first + "  - compute: table = g + 1\n" + last("g"))) == "1 3 | 2");
  BOOST_TEST(numbers_in_passes(kernel_job(first + "  - compute: table = g + 1\n" + last("table"))) == "1 | 2 | 3");
  // Users' steps may have effects that no argument shows.
  BOOST_TEST(numbers_in_passes(kernel_job(first + "  - {<<: *k, args: [y, g, g]}\n" + last("g"))) == "1 | 2 | 3");
}

BOOST_AUTO_TEST_CASE(an_array_is_kept_for_the_step_that_now_reads_it_last) {
  const JobFixture job = kernel_job(R"(
  - {<<: *k, args: [table, g, g]}
  - {<<: *k, args: [z, x, table], split: t}
  - compute: y = table + 1)");
  BOOST_TEST(numbers_in_passes(job) == "1 3 | 2");
  const PlannedJob planned = job.planned();
  const ArrayId table = planned.program.array_named({"table", {}});
  const Pass first = passes_of(planned).front();
  BOOST_TEST(std::ranges::count(first.results, table, &Result::array) == 1);
  BOOST_TEST(!first.last_use.contains(table));
}

// A tile of one `t` has 256 MiB of each array.
JobFixture wide_job(const Machine& machine) {
  JobFixture job = kernel_job(R"(
  - {<<: *k, args: [big, x, x], split: t}
  - {<<: *k, args: [other, big, x], split: t}
  - {<<: *k, args: [plane, other, big], split: t, reduce: {plane: sum}})",
                              machine);
  job.yaml = edited(job.yaml, "dims: [h, w], dtype", "dims: [w], dtype");
  job.datasets["x"] = zeros({16, 8192, 8192});
  return job;
}

BOOST_AUTO_TEST_CASE(a_wide_tile_ends_a_pass_only_on_a_small_card) {
  BOOST_TEST(numbers_in_passes(wide_job(card_of(16 * kGibibyte))) == "1 2 3");
  BOOST_TEST(numbers_in_passes(wide_job(card_of(2 * kGibibyte - kGibibyte / 2))) != "1 2 3");
}

BOOST_AUTO_TEST_CASE(a_busy_card_divides_a_pass_and_keeps_the_tiles_of_its_sum) {
  const auto job_on = [](const Machine& machine) {
    JobFixture job = wide_job(machine);
    job.yaml = edited(job.yaml, "[other, big, x]", "[other, big, big]");
    job.yaml = edited(job.yaml, "[plane, other, big]", "[plane, other, x]");
    return passes_of(job.planned());
  };
  const std::vector<Pass> idle = job_on(card_of(80 * kGibibyte));
  const std::vector<Pass> busy = job_on(card_of(80 * kGibibyte, 700 * kMebibyte));
  BOOST_REQUIRE(idle.size() == 1U);
  BOOST_REQUIRE(busy.size() > 1U);
  BOOST_TEST((busy.back().tiling == idle.back().tiling));
  for (const Pass& pass : busy) BOOST_TEST(pass.memory.device <= 700 * kMebibyte);
}

BOOST_AUTO_TEST_CASE(frames_are_decoded_once_for_a_users_tile_of_sinograms) {
  JobFixture job =
      formula_job("sort(x, t)", zeros({2048, 2048, 2048}, DType::kUint16, {1, 2048, 2048}), card_of(80 * kGibibyte));
  job.yaml += "\ntile: {h: 8}";
  const PlannedJob planned = job.planned();
  const std::vector<Pass> passes = passes_of(planned);
  BOOST_REQUIRE(passes.size() >= 2U);
  BOOST_TEST(planned.program.steps[passes[0].steps[0]].label == "decoding 'x'");
  BOOST_TEST(describe_tile(planned.program, passes[0].tiling, 0).find("h=") == std::string::npos);
  BOOST_TEST(describe_tile(planned.program, passes[1].tiling, 0).starts_with("h=0:8"));
}

BOOST_AUTO_TEST_CASE(halos_add_little_to_what_crosses_the_bus) {
  for (const Shape& shape : {Shape{256, 256, 256}, Shape{2048, 2048, 2048}}) {
    JobFixture job = kernel_job("  - {<<: *k, args: [z, x, x], split: [t, h], halo: 2}", card_of(80 * kGibibyte));
    job.datasets["x"] = zeros(shape);
    const PlannedJob planned = job.planned();
    const Tiling tiling = passes_of(planned).front().tiling;
    const Array& x = planned.program.arrays[planned.program.array_named({"x", {}})];
    std::size_t elements = 0;
    for (Index tile = 0; tile < tiling.count(); ++tile)
      elements += x.box_in(tiling.region(tile, Extent::kWithHalo)).count();
    BOOST_TEST(tiling.count() > 1);
    BOOST_TEST(static_cast<double>(elements) < 1.07 * static_cast<double>(volume(shape)));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace group_tests
}  // namespace ferry::detail
