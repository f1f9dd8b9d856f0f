#include "plan/estimate.hpp"

#include <boost/test/unit_test.hpp>

#include "support/job_fixture.hpp"

namespace ferry::detail {
namespace estimate_tests {

JobFixture job_with(const std::string& steps, FoundDataset x, const Machine& machine, const std::string& output = "") {
  return {
      fmt::format("inputs: {{x: {{file: in.h5, dims: [a, b, c]}}}}\noutputs: {{z: {{file: out.h5, {}}}}}\nsteps: [{}]",
                  output, steps),
      {{"x", std::move(x)}},
      {},
      machine};
}

Work work_of(const JobFixture& job) {
  const PlannedJob planned = job.planned();
  return estimate_of(planned.program, planned.plan).work;
}

const Pass& pass_at(const PlannedJob& job, std::size_t i) { return std::get<Pass>(job.plan.stages.at(i)); }

Index length_along(const PlannedJob& job, std::size_t pass, const std::string& name) {
  const DimId dim = job.program.dim_named({name, {}});
  return pass_at(job, pass).tiling.largest_region(Extent::kCore).length(dim, job.program.dims[dim].size);
}

Machine without_a_limit(const MachineProfile& profile) {
  constexpr std::size_t kFree = 65536 * kMebibyte;
  return {.nominal = {profile, std::nullopt}, .workers = 5, .host_bytes = kFree, .device_bytes = kFree};
}

BOOST_AUTO_TEST_SUITE(estimates)

BOOST_AUTO_TEST_CASE(a_stream_is_read_decoded_sent_and_written_once) {
  const FoundDataset x = zeros({256, 512, 512}, DType::kFloat32, {1, 512, 512});
  const double bytes = 256 * kMebibyte;
  for (const Machine& machine : {cpu_machine(), gpu_machine()}) {
    const Work work = work_of(job_with("compute: z = x + 1", x, machine));
    BOOST_TEST(work.read_bytes == bytes);
    BOOST_TEST(work.chunks == 256);
    BOOST_TEST(work.decoded_bytes == bytes);
    BOOST_TEST(work.written_bytes == bytes);
    BOOST_TEST(work.launches == work.tiles);
    BOOST_TEST(work.to_device_bytes == (machine.is_gpu ? bytes : 0), boost::test_tools::tolerance(0.05));
    BOOST_TEST(work.from_device_bytes == work.to_device_bytes);
    BOOST_TEST(work.network_bytes == 0);
  }
}

BOOST_AUTO_TEST_CASE(a_change_of_cut_sends_what_other_ranks_hold) {
  const auto sent = [](int ranks) {
    JobFixture job{R"(
inputs: {x: {file: in.h5, dims: [a, b]}}
scratch: {t: {like: x}}
outputs: {z: {file: out.h5, like: x}}
x-k: &k {kernel: k, code: c, threads: 1}
steps: [{<<: *k, args: [t, x], split: a}, {<<: *k, args: [z, t], split: b}])",
                   {{"x", zeros({4096, 4096})}},
                   {{"k", "float*, float const*"}},
                   cpu_machine(1024 * kMebibyte, ranks)};
    job.yaml += "\ntile: {a: 256, b: 256}";
    return work_of(job).network_bytes;
  };
  BOOST_TEST(sent(1) == 0);
  BOOST_TEST(sent(4) >= 48.0 * kMebibyte);
}

BOOST_AUTO_TEST_CASE(a_transposed_output_gets_a_pass_of_its_own_unless_short_writes_are_cheap) {
  MachineProfile quick = cpu_profile();
  quick.storage.write_time = quick.storage.read_time = quick.host.run_time = quick.host.element_time = 0;
  const auto passes = [](const MachineProfile& profile) {
    Machine machine = cpu_machine(kMebibyte, 1, 1);
    machine.nominal.profile = &profile;
    const FoundDataset x = zeros({150, 60, 130}, DType::kFloat32, {1, 60, 130});
    return job_with("compute: z = x + 1", x, machine, "dims: [b, c, a]").planned().plan.stages.size();
  };
  BOOST_TEST(passes(cpu_profile()) == 2U);
  BOOST_TEST(passes(quick) == 1U);
}

BOOST_AUTO_TEST_CASE(steps_that_share_little_are_joined_only_if_a_narrower_cut_costs_nothing) {
  MachineProfile flat = cpu_profile();
  flat.device.memory_rate = flat.device.cache_rate;
  const auto passes = [](const MachineProfile& profile) {
    JobFixture job{R"(
inputs: {x: {file: in.h5, dims: [a, b]}, g: {file: in.h5, dims: [a]}}
scratch: {t: {like: g}}
outputs: {z: {file: out.h5, like: x}}
x-k: &k {kernel: k, code: c, threads: 1}
steps: [{<<: *k, args: [t, g, g], split: a}, {<<: *k, args: [z, x, t], split: [a, b]}])",
                   {{"x", zeros({64, 64})}, {"g", zeros({64})}},
                   {{"k", "float*, float const*, float const*"}}};
    job.machine.nominal.profile = &profile;
    return job.planned().plan.stages.size();
  };
  BOOST_TEST(passes(cpu_profile()) == 2U);
  BOOST_TEST(passes(flat) == 1U);
}

BOOST_AUTO_TEST_CASE(a_pass_that_decodes_for_another_keeps_its_tiles_large) {
  const FoundDataset x = zeros({300, 40, 2796}, DType::kFloat32, {300, 40, 1});
  const PlannedJob job =
      job_with("compute: 'z = x + roll(x, c, 1)'", x, cpu_machine(128 * kMebibyte), "dims: [b, c, a]").planned();
  BOOST_REQUIRE(pass_at(job, 0).steps.size() == 1U);
  BOOST_TEST(job.program.steps[pass_at(job, 0).steps[0]].label == "decoding 'x'");
  BOOST_TEST(length_along(job, 0, "c") >= 16);
}

BOOST_AUTO_TEST_CASE(a_filters_weights_do_not_cut_the_pass_over_the_frames) {
  for (const Machine& machine : {cpu_machine(), gpu_machine()}) {
    JobFixture job = job_with(
        "compute: 'z = irfft(rfft(x, (b, c), (kb, kc)) * exp(-fftfreq(kb)**2 - rfftfreq(kc, c)**2), (kb, kc), (b, c))'",
        zeros({150, 60, 130}), machine);
    job.yaml += "\nsizes: {kb: 60, kc: 66}";
    const PlannedJob planned = job.planned();
    int with_transforms = 0;
    for_each_pass(planned.plan.stages, [&](const Pass& pass, Index /*rounds*/) {
      const auto is_transform = [&](StepId id) { return planned.program.steps[id].as<LibraryCall>() != nullptr; };
      with_transforms += std::ranges::any_of(pass.steps, is_transform) ? 1 : 0;
    });
    BOOST_TEST(with_transforms == 1);
  }
}

BOOST_AUTO_TEST_CASE(a_gpu_sums_large_frames_across_tiles_unless_memory_is_short) {
  const FoundDataset x = zeros({2000, 2048, 2048}, DType::kFloat32, {1, 2048, 2048});
  const auto is_across_tiles = [&](const Machine& machine) {
    bool found = false;
    for_each_pass(job_with("compute: 'z = sum(x, a)'", x, machine).planned().plan.stages,
                  [&](const Pass& pass, Index /*rounds*/) {
                    found = found || std::ranges::any_of(pass.results, &Result::across_tiles);
                    BOOST_TEST(pass.memory.fits(machine));
                  });
    return found;
  };
  BOOST_TEST(is_across_tiles(without_a_limit(gpu_profile("", 90))));
  BOOST_TEST(!is_across_tiles(gpu_machine(256 * kMebibyte)));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace estimate_tests
}  // namespace ferry::detail
