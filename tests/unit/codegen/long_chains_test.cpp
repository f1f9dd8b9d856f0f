#include <boost/test/unit_test.hpp>

#include "support/graph_fixture.hpp"

namespace ferry::detail {
namespace long_chains_test {

std::set<std::string> sources_of(const std::vector<Step>& steps) {
  std::set<std::string> sources;
  for (const Step& step : steps) {
    if (const auto* kernel = step.as<GeneratedKernel>()) sources.insert(kernel->code);
  }
  return sources;
}

// Before CUDA 12.1, a kernel's parameters have 4 KiB.
void check_parameters(const std::vector<Step>& steps) {
  for (const Step& step : steps) {
    std::size_t bytes = 0;
    for (const Argument& argument : step.args) bytes += argument.parameter.is_pointer ? 8 : argument.parameter.bytes;
    BOOST_REQUIRE(bytes <= 4096U);
  }
}

/// The different kernels of so many rounds, and the program's dims.
template <class Round>
std::pair<std::set<std::string>, std::size_t> after_rounds(int rounds, const Round& round) {
  GraphFixture fixture;
  const DimId h = fixture.dim("h", 200);
  const ops::Value x = fixture.input("x", DType::kFloat64, {h, fixture.dim("w", 30)});
  ops::Value y = x;
  for (int i = 0; i < rounds; ++i) y = round(fixture, x, y, h);
  return {sources_of(fixture.steps_for({y}, {gpu_profile("", 90), std::nullopt})), fixture.program.dims.size()};
}

}  // namespace long_chains_test

BOOST_FIXTURE_TEST_SUITE(long_chains, GraphFixture)

BOOST_AUTO_TEST_CASE(a_chain_is_cut_into_kernels_that_are_alike) {
  ops::Value y = input("x", DType::kFloat64, {dim("n", 1000)});
  for (int i = 0; i < 12000; ++i) y = y * y + ops::Value(graph, ops::python_number(graph, 1.0 / (i + 2), false));
  const std::vector<Step> steps = steps_for({y});
  long_chains_test::check_parameters(steps);
  BOOST_TEST(steps.size() > 20U);
  BOOST_TEST(long_chains_test::sources_of(steps).size() <= 3U);
}

BOOST_AUTO_TEST_CASE(one_kernel_serves_every_far_shift) {
  const DimId n = dim("n", 10000);
  const ops::Value x = input("x", DType::kFloat64, {n});
  const auto sources = [&](Index lag) {
    return long_chains_test::sources_of(steps_for({along("shift", x, n, {ops::int64_value(graph, lag)}) - x}));
  };
  BOOST_TEST((sources(100) == sources(365)));
  BOOST_TEST((sources(1) != sources(2)));
}

BOOST_AUTO_TEST_CASE(a_wide_tree_is_cut_by_its_parameters_and_reads_each_input_once) {
  const DimId n = dim("n", 1000);
  std::deque<ops::Value> parts;
  for (int i = 0; i < 2000; ++i) parts.push_back(input(fmt::format("x{}", i), DType::kFloat32, {n}));
  for (; parts.size() > 1; parts.erase(parts.begin(), parts.begin() + 2)) parts.push_back(parts[0] + parts[1]);
  const std::vector<Step> steps = steps_for({parts[0]});
  long_chains_test::check_parameters(steps);
  std::size_t reads = 0;
  for (const Step& step : steps)
    reads += static_cast<std::size_t>(std::ranges::count_if(step.tiled, [](ArrayId id) { return id < 2000; }));
  BOOST_TEST(reads == 2000U);
}

BOOST_AUTO_TEST_CASE(rounds_share_their_kernels_and_their_dims) {
  using ops::Value;
  const auto scaled = [](GraphFixture& f, Value x, Value y, DimId h) { return (y / f.along("max", y, h)) + x; };
  const auto scanned = [](GraphFixture& f, Value x, Value y, DimId h) {
    return f.along("cumsum", y, h) + f.along("shift", y * x, h, {ops::int64_value(f.graph, 1)});
  };
  BOOST_TEST((long_chains_test::after_rounds(30, scaled) == long_chains_test::after_rounds(270, scaled)));
  BOOST_TEST((long_chains_test::after_rounds(30, scanned) == long_chains_test::after_rounds(270, scanned)));
}

BOOST_AUTO_TEST_CASE(a_kernel_does_not_show_what_else_the_graph_has) {
  const auto source_of = [](bool has_more) {
    GraphFixture f;
    if (has_more) f.dim("other", 3);
    const Dims dims{f.dim("h", has_more ? 50 : 60), f.dim("w", 70)};
    const ArrayId a = f.array("a", Role::kInput, DType::kFloat32, dims);
    const ArrayId b = f.array("b", Role::kInput, DType::kFloat32, dims);
    if (has_more) static_cast<void>(ops::Value(f.graph, f.graph.load(b)) * 2);
    const ops::Value sum = ops::Value(f.graph, f.graph.load(a)) + 1;
    return long_chains_test::sources_of(f.steps_for({(sum - ops::Value(f.graph, f.graph.load(b))) * 2}));
  };
  BOOST_TEST((source_of(false) == source_of(true)));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail
