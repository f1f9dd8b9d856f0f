#include <boost/test/unit_test.hpp>

#include "lower/lowering.hpp"
#include "support/graph_fixture.hpp"
#include "support/job_fixture.hpp"

namespace ferry::detail {
namespace implementation_test {

Terms twice_and_negated(const Site& site) {
  const ops::Value x(site.graph, site.operands[0]);
  return {x + x, x.call("negative")};
}

template <int kBytes>
Work reading(const Site& /*site*/) {
  return {.memory_bytes = kBytes};
}

TileNeeds whole_line(const Site& site) { return {.elements = site.graph.size_of(site.attributes.dims)}; }

const HeavyPrimitive& trial() {
  static const HeavyPrimitive primitive{
      "trial",
      {{.name = "slow", .work = reading<9>, .lower = twice_and_negated},
       {.name = "in a tile", .needs = whole_line, .work = reading<5>, .lower = twice_and_negated},
       {.name = "on a GPU", .devices = Devices::kGpu, .work = reading<3>, .lower = twice_and_negated},
       {.name = "short",
        .suits = [](const Site& site) { return whole_line(site).elements < 10; },
        .work = reading<1>,
        .lower = twice_and_negated}}};
  return primitive;
}

std::string chosen_for(Index length, const NominalMachine& machine, DType declared = DType::kFloat32) {
  GraphFixture fixture;
  const DimId n = fixture.dim("n", length);
  const Terms results = fixture.graph.add_node(
      {&trial(), {fixture.input("x", DType::kFloat32, {n})}, {.dims = {n}}, {{DType::kFloat32, {n}}, {declared, {n}}}});
  const std::vector<Step> steps = fixture.steps_for(results, machine);
  BOOST_REQUIRE(steps.size() == 1U);
  BOOST_TEST(steps[0].writes.size() == 2U);
  return join(steps[0].implementations);
}

struct Case {
  const char* formula;
  Index length;  // Of w.
  const char* on_cpu;
  const char* on_gpu;
};

std::set<std::string> implementations_of(const Case& given, const Machine& machine) {
  const JobFixture job{
      fmt::format(
          "inputs: {{x: {{file: in.h5, dims: [h, w]}}, i: {{file: in.h5, dims: [w]}}}}\n"
          "sizes: {{g: 4, many: 100000, k: w}}\noutputs: {{y: {{file: out.h5}}}}\nsteps:\n  - compute: y = {}\n",
          given.formula),
      {{"x", zeros({16, given.length})}, {"i", zeros({given.length}, DType::kInt32)}},
      {},
      machine};
  std::set<std::string> all;
  for (const Step& step : job.program().steps) all.insert(step.implementations.begin(), step.implementations.end());
  return all;
}

}  // namespace implementation_test

BOOST_AUTO_TEST_SUITE(implementations)

BOOST_AUTO_TEST_CASE(the_quickest_candidate_that_fits_is_taken) {
  using implementation_test::chosen_for;
  const NominalMachine cpu(cpu_profile(), kMebibyte);
  BOOST_TEST(chosen_for(5, cpu) == "trial by short");
  BOOST_TEST(chosen_for(1000, cpu) == "trial by in a tile");
  BOOST_TEST(chosen_for(1000000, cpu) == "trial by slow");
  BOOST_TEST(chosen_for(1000000, {cpu_profile(), SIZE_MAX}) == "trial by in a tile");
  BOOST_TEST(chosen_for(1000, {gpu_profile("", 90), kMebibyte}) == "trial by on a GPU");
}

BOOST_AUTO_TEST_CASE(an_implementation_must_give_what_its_node_declares) {
  BOOST_CHECK_THROW(implementation_test::chosen_for(5, {}, DType::kFloat64), Error);
}

BOOST_AUTO_TEST_CASE(operations_go_by_the_device_and_by_what_a_tile_holds) {
  constexpr Index kShort = 4096;
  constexpr Index kLong = Index{1} << 26U;
  constexpr const char* kRuns = "sort by merging sorted runs through storage";
  for (const implementation_test::Case& given : std::initializer_list<implementation_test::Case>{
           {"sort(x, w)", kShort, "sort by radix sort", "sort by merging by ranks"},
           {"argsort(x, w)", kLong, kRuns, kRuns},
           {"median(x, w)", kShort, "selection by radix selection", "selection by sorting"},
           {"median(x, w)", kLong, "selection by passes that count bits", "selection by passes that count bits"},
           {"cumsum(x, w)", kShort, "scan by each line in turn", "scan by two sweeps of blocks"},
           {"cumsum(x, w)", kLong, "scan by two sweeps of blocks", "scan by two sweeps of blocks"},
           {"x + shift(x, w, 1)", kLong, "shift by a halo", "shift by a halo"},
           {"x + shift(x, w, 30000000)", kLong, "shift by a view", "shift by a view"},
           {"take(x, w=i)", kShort, "gather by indexing within a tile", "gather by indexing within a tile"},
           {"take(x, w=i)", kLong, "gather by a view of stored places", "gather by a view of stored places"},
           {"flip(x, w)", kLong, "gather by a strided view", "gather by a strided view"},
           {"sum(x, w, window=5)", kShort, "window totals by a term for each element",
            "window totals by a term for each element"},
           {"sum(x, w, window=99)", kShort, "window totals by van Herk's blocks", "window totals by van Herk's blocks"},
           {"sum(x, w, by=i, into=g)", kShort, "group totals by a fused loop", "group totals by sparse rows"},
           {"sum(x, h, w, by=i, into=g)", kShort, "group totals by a fused loop", "group totals by a fused loop"},
           {"sum(sum(x, h), w, by=i, into=many)", 1 << 22, "group totals by a fused loop",
            "group totals by sparse rows"},
           {"fft(x, w, k)", kShort, "FFT by lines through a small buffer", "FFT by cuFFT"},
           {"matmul(x, x, w)", kShort, "matmul by BLAS", "matmul by cuBLAS"}}) {
    BOOST_TEST_CONTEXT(given.formula << " along " << given.length) {
      BOOST_TEST(implementation_test::implementations_of(given, cpu_machine()).contains(given.on_cpu));
      for (const int capability : {75, 90}) {
        Machine machine = gpu_machine();
        machine.nominal.profile = &gpu_profile("", capability);
        BOOST_TEST(implementation_test::implementations_of(given, machine).contains(given.on_gpu));
      }
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail
