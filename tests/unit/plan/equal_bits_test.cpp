// Whatever can change a result's bits is the same on every machine with one model of device and one --memory.
#include <boost/test/unit_test.hpp>
#include <random>

#include "plan/group.hpp"
#include "support/job_fixture.hpp"

namespace ferry::detail {
namespace equal_bits_tests {

class Draw {
 public:
  explicit Draw(unsigned seed) : engine_(seed) {}
  template <class T>
  T operator()(std::initializer_list<T> choices) {
    return *(choices.begin() + (engine_() % choices.size()));
  }

 private:
  std::mt19937 engine_;
};

JobFixture random_job(Draw& draw) {
  const Shape shape{draw({40, 300, 2000}), draw({64, 500}), draw({128, 1000})};
  const Shape chunk = draw({Shape{}, Shape{1, shape[1], shape[2]}, Shape{shape[0], 16, 16}});
  const auto step = [&] {
    const char* formula =
        draw({"z + 1", "z - sum(z, {0})", "z / sum(z)", "z * max(z, {0})", "cumsum(z, {0})", "z - mean(z, a, b)",
              "z + shift(z, {0}, 1)", "(z - mean(z, {0})) / std(z, {0})", "z * cumsum(v / sum(v), c)",
              "z * matmul(z, v, c)", "z + abs(ifft(fft(z, c, k), k, c))"});
    return fmt::format("{{compute: 'z = {}'}}", fmt::format(fmt::runtime(formula), draw({"a", "b", "c"})));
  };
  Strings steps{"{compute: z = x}"};
  for (int count = draw({1, 2, 3}); count > 0; --count) {
    const std::string one = step();
    const char* until = draw({"", "until: sum(z) < 0, "});
    steps.push_back(draw({true, true, false}) ? one
                                              : fmt::format("{{repeat: 3, {}steps: [{}, {}]}}", until, one, step()));
  }
  return {
      fmt::format("inputs: {{x: {{file: in.h5, dims: [a, b, c]}}, v: {{file: in.h5, dims: [c]}}}}\nsizes: {{k: c}}\n"
                  "outputs: {{z: {{file: out.h5, dims: {}, dtype: float32}}}}\nsteps: [{}]",
                  draw({"[a, b, c]", "[b, c, a]"}), join(steps)),
      {{"x", zeros(shape, DType::kFloat32, chunk)}, {"v", zeros({shape[2]})}}};
}

Machine random_machine(Draw& draw, const NominalMachine& nominal) {
  const auto free = [&] { return draw({150, 400, 1500, 8000, 200000}) * kMebibyte; };
  Machine machine{.nominal = nominal, .ranks = draw({1, 2, 7, 64}), .workers = draw({1, 2, 16, 96})};
  machine.host_bytes = nominal.budget.is_given() ? nominal.budget.bytes() : free();
  machine.device_bytes = std::min(free(), nominal.budget.is_given() ? nominal.budget.bytes() : SIZE_MAX);
  machine.decodes_on_device = draw({false, true});
  return machine;
}

// The steps in their order; the tiles of each sum, which sees no halo; and the tiles that each library sees. Where a
// pass ends changes nothing else, and a busy card may end it early.
std::string what_bits_depend_on(const Program& program, const Plan& plan) {
  std::string text;
  for_each_pass(plan.stages, [&](const Pass& pass, Index /*rounds*/) {
    for (const StepId id : pass.steps) {
      const Step& step = program.steps[id];
      const auto* call = step.as<LibraryCall>();
      const bool is_library = call != nullptr && (call->name == "matmul" || plan.machine.is_gpu);
      const bool is_sum = std::ranges::any_of(step.reduce, [&](const auto& entry) {
        return entry.second->needs_fixed_order(program.arrays[entry.first].type);
      });
      text += fmt::format(" {}", id);
      if (!is_library && !is_sum) continue;
      for (const Tiling::Axis& axis : pass.tiling.axes)
        text += fmt::format("({}={}+{})", program.dims[axis.dim].name, axis.length, is_library ? axis.halo : 0);
    }
  });
  return text;
}

BOOST_AUTO_TEST_SUITE(equal_bits)

BOOST_AUTO_TEST_CASE(random_jobs_round_alike_on_random_machines) {
  constexpr unsigned kSeeds = 40;
  constexpr int kMachines = 4;
  int compared = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Draw draw(seed);
    JobFixture job = random_job(draw);
    const MachineProfile& profile = draw({false, true}) ? gpu_profile("", draw({75, 90})) : cpu_profile();
    const std::size_t mebibytes = draw({0, 0, 256, 4096});
    const NominalMachine nominal(profile, mebibytes == 0 ? std::nullopt : std::optional(mebibytes * kMebibyte));
    job.machine = {.nominal = nominal, .host_bytes = nominal.budget.is_given() ? nominal.budget.bytes() : SIZE_MAX / 8};
    job.machine.device_bytes = job.machine.host_bytes;
    BOOST_TEST_CONTEXT("seed " << seed << "\n" << job.yaml) {
      const auto [program, first] = job.planned();
      for (int i = 0; i < kMachines; ++i) {
        try {
          const Plan other = make_plan(program, random_machine(draw, nominal));
          BOOST_TEST(what_bits_depend_on(program, other) == what_bits_depend_on(program, first));
          ++compared;
        } catch (const Error& error) {  // A machine may be too small, but must not then round otherwise.
          BOOST_TEST(error.message().find("--memory") != std::string::npos, error.message());
        }
      }
    }
  }
  BOOST_TEST(compared > kSeeds * kMachines * 3 / 4);
}

BOOST_AUTO_TEST_CASE(a_sums_tiles_do_not_depend_on_those_of_earlier_passes) {
  JobFixture job{R"(
inputs: {x: {file: in.h5, dims: [a, b, c]}}
scratch: {t: {dims: [c, b, a], dtype: float32}}
outputs: {z: {file: out.h5}}
steps: [compute: 't = sort(x, a)', compute: 'z = sum(cumsum(t, c) / float64(max(t)), a, b)'])",
                 {{"x", zeros({100000, 3, 100})}}};
  std::set<std::string> found;
  for (const auto& [ranks, workers] : {std::pair{1, 2}, {1, 8}, {4, 2}}) {
    job.machine = cpu_machine(64 * kMebibyte, ranks, workers);
    const PlannedJob planned = job.planned();
    found.insert(what_bits_depend_on(planned.program, planned.plan));
  }
  BOOST_TEST(found.size() == 1U);
}

BOOST_AUTO_TEST_CASE(too_little_free_memory_is_refused_with_a_remedy_that_works) {
  JobFixture job{
      "inputs: {x: {file: in.h5, dims: [a, b, c]}}\noutputs: {z: {file: out.h5}}\nsteps: [compute: 'z = sum(x, a)']",
      {{"x", zeros({500, 1024, 1024}, DType::kFloat32, {1, 1024, 1024})}},
      {},
      gpu_machine(32 * kMebibyte)};
  BOOST_TEST(job.refusal().message.empty(), job.refusal());
  job.machine.nominal.budget = MemoryBudget(std::nullopt, true);
  BOOST_TEST(job.refusal().says("Give a --memory that a rank has"), job.refusal());
}

BOOST_AUTO_TEST_CASE(a_memory_larger_than_the_card_gives_tiles_that_fit_the_card) {
  JobFixture job{R"(
inputs: {x: {file: in.h5, dims: [a, b, c]}}
outputs: {z: {file: out.h5, dims: [], dtype: float32}}
steps: {kernel: k, code: c, threads: 1, args: [z, x], split: a, reduce: {z: sum}})",
                 {{"x", zeros({4000, 2048, 2048}, DType::kFloat32, {4000, 16, 16})}},
                 {{"k", "float*, float const*"}}};
  constexpr std::size_t kMemory = 400'000 * kMebibyte;
  job.machine = {
      .nominal = {gpu_profile("Tesla T4", 75), kMemory}, .host_bytes = kMemory, .device_bytes = 12'000 * kMebibyte};
  BOOST_TEST(job.refusal().message.empty(), job.refusal());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace equal_bits_tests
}  // namespace ferry::detail
