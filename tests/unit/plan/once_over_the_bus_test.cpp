// Each family of operations, at sizes that no tile holds, takes its inputs up once and its output down once.
#include <boost/test/unit_test.hpp>
#include <regex>

#include "plan/traffic.hpp"
#include "support/job_fixture.hpp"

namespace ferry::detail::once_over_the_bus_test {

struct Input {
  std::string name;
  std::string keys;
  Shape shape;
  DType type = DType::kFloat32;
  Shape chunk;
};

struct Formula {
  std::string text;
  std::string sizes;
};

const std::vector<Input>& inputs() {
  using enum DType;
  const Shape frames{400, 1024, 1024};
  static const std::vector<Input> all{{"x", "dims: [t, h, w]", frames},
                                      {"u", "dims: [t, h, w]", frames, kUint16, {1, 1024, 1024}},
                                      {"uf", "dims: [t, h, w], dtype: float32", frames, kUint16, {1, 1024, 1024}},
                                      {"c", "dims: [t, h, w]", frames, kFloat32, {32, 64, 64}},
                                      {"vl", "dims: [t, h, w]", frames, kInt32},
                                      {"tl", "dims: [t]", {400}, kInt32},
                                      {"pl", "dims: [h, w]", {1024, 1024}, kInt32},
                                      {"v", "dims: [n]", {400'000'000}},
                                      {"lab", "dims: [n]", {400'000'000}, kInt32},
                                      {"idx", "dims: [m]", {100'000'000}, kInt64},
                                      {"a", "dims: [i, k]", {16384, 8192}},
                                      {"b", "dims: [k, j]", {8192, 16384}},
                                      {"big", "dims: [y, s]", {20000, 20000}},
                                      {"k2", "dims: [q, r]", {5, 5}},
                                      {"k3", "dims: [o, q, r]", {7, 7, 7}},
                                      {"edges", "dims: [e]", {1000}}};
  return all;
}

// With no flags.
Machine h100(std::size_t free_bytes = 72'000'000'000) {
  Machine machine{.nominal = {gpu_profile("H100", 90), std::nullopt}};
  machine.workers = 11;
  machine.host_bytes = 80'000'000'000;
  machine.device_bytes = free_bytes;
  return machine;
}

struct Forecast {
  PlannedJob job;
  double over_the_least = 0;
};

Forecast forecast_of(const Formula& formula, const Machine& machine = h100()) {
  JobFixture fixture{.yaml = "inputs:\n", .machine = machine};
  std::size_t least = 0;
  for (const Input& input : inputs()) {
    if (!std::regex_search(formula.text, std::regex("\\b" + input.name + "\\b"))) continue;
    fixture.yaml += fmt::format("  {}: {{file: in.h5, {}}}\n", input.name, input.keys);
    fixture.datasets[input.name] = zeros(input.shape, input.type, input.chunk);
    least += volume(input.shape) * size_of(input.type);
  }
  fixture.yaml += fmt::format("sizes: {{{}}}\noutputs: {{z: {{file: out.h5}}}}\nsteps:\n  compute: z = {}\n",
                              formula.sizes, formula.text);
  PlannedJob job = fixture.planned();
  least += job.program.arrays[job.program.array_named({"z"})].bytes();
  TrafficForecast forecast;
  forecast.add(job.program, job.plan);
  const Index bus = forecast.total().to_device + forecast.total().from_device;
  return {std::move(job), static_cast<double>(bus) / static_cast<double>(least)};
}

BOOST_AUTO_TEST_SUITE(once_over_the_bus)

BOOST_AUTO_TEST_CASE(every_family_crosses_once_if_its_data_fits) {
  const std::vector<Formula> formulas{
      {"sum(x, t)"},
      {"var(c, t)"},
      {"var(uf, t)"},
      {"argmax(u, t)"},
      {"x - mean(x, t)"},
      {"x / max(x)"},
      {"sum(c, h)"},
      {"nanmean(x, t, by=tl, into=g)", "g: 12"},
      {"mean(x, t, by=tl, into=g)", "g: 100"},
      {"mean(x, h, w, by=pl, into=g)", "g: 500"},
      {"mean(x, t, h, w, by=vl, into=g)", "g: 2000000"},
      {"sum(v, n, by=lab, into=g)", "g: 30000000"},
      {"median(x, t, by=tl, into=g)", "g: 12"},
      {"median(v, n, by=lab, into=g)", "g: 12"},
      {"histogram(u, range=(0, 65536), into=g)", "g: 65536"},
      {"histogram(x, t, range=(0, 1), into=g)", "g: 32"},
      {"median(x, t)"},
      {"median(u)"},
      {"quantile(v, 0.9)"},
      {"median(big, y)"},
      {"sort(x, t)"},
      {"argsort(u, w)"},
      {"sort(v, n)"},
      {"argsort(v, n)"},
      {"cumsum(x, t)"},
      {"cumsum(v, n)"},
      {"cumprod(c, w)"},
      {"x - shift(x, t, 1)"},
      {"x - shift(x, t, 100)"},
      {"x - roll(x, t, 1)"},
      {"roll(roll(uf, t, 7), h, 9)"},
      {"flip(x - mean(x), t)"},
      {"v - roll(v, n, 1000)"},
      {"v - shift(v, n, 100000000)"},
      {"mean(x, t, window=31)"},
      {"mean(u, t, h, w, window=3)"},
      {"max(u, h, w, window=51)"},
      {"std(x, t, h, w, window=9)"},
      {"mean(v, n, window=100001)"},
      {"median(u, t, h, w, window=3)"},
      {"median(u, h, w, window=9)"},
      {"median(x, t, window=51)"},
      {"median(u, t, h, w, window=5)"},
      {"x - quantile(x, 0.9, t, window=365)"},
      {R"(nanmedian(uf, t, h, w, window=(3, 7, 7), mode="constant", fill=nan))"},
      {"median(big, y, s, window=21)"},
      {"median(v, n, window=101)"},
      {"convolve(x, k3, t, h, w)"},
      {"mean(u, t, h, w, block=2, into=(tt, hh, ww))"},
      {"mean(x, t, block=10, into=tt)"},
      {"median(v, n, block=100, into=tt)"},
      {"convolve(x, k2, h, w)"},
      {"take(v, n=idx)"},
      {"take(x, t=tl)"},
      {"take(x, t=pl)"},
      {R"(take(u, w=index(p) - 500, mode="reflect"))", "p: 2048"},
      {R"(take(uf, t=index(p) - 200, mode="edge"))", "p: 800"},
      {"take(v, n=index(p) * 20000 + index(q))", "p: 20000, q: 20000"},
      {"take(v, n=index(p) + index(q) * 20000)", "p: 20000, q: 20000"},
      {"interp(big, y=index(p) * 0.7 + index(q) * 0.3, s=index(q) * 0.9)", "p: 20000, q: 20000"},
      {"interp(x, t=index(p) / 2)", "p: 799"},
      {"searchsorted(edges, v)"},
      {"searchsorted(v, idx)"},
      {"x + normal(t, h, w, seed=1)"},
      {"poisson(u, seed=1)"},
      {"matmul(a, b, k)"},
      {"matmul(x, x, w)"},
      {"rfft(x, t, f)", "f: 201"},
      {"abs(fft(x, (t, h, w), (f, g, o)))", "f: 400, g: 1024, o: 1024"},
      {"abs(rfft(big, (y, s), (f, g)))", "f: 20000, g: 10001"},
      {"uint8(x) + pl"},
      {"broadcast(pl, t, h, w) + tl"},
  };
  for (const Formula& formula : formulas) {
    const double ratio = forecast_of(formula).over_the_least;
    BOOST_TEST(ratio <= 1.1, formula.text << " moves " << ratio << " times the least");
  }
}

BOOST_AUTO_TEST_CASE(one_pass_crosses_once_on_a_card_that_cannot_hold_its_input) {
  const std::vector<Formula> formulas{{"sum(x, t)"},
                                      {"var(uf, t)"},
                                      {"median(u, h, w, window=9)"},
                                      {"roll(roll(uf, t, 7), h, 9)"},
                                      {R"(take(uf, t=index(p) - 20, mode="edge"))", "p: 440"}};
  for (const Formula& formula : formulas) {
    const double ratio = forecast_of(formula, h100(700'000'000)).over_the_least;
    BOOST_TEST(ratio <= 1.1, formula.text << " moves " << ratio << " times the least");
  }
}

BOOST_AUTO_TEST_CASE(the_host_merges_in_the_same_tiles_where_the_card_has_no_room) {
  const auto first_pass = [](std::size_t free_bytes) {
    return std::get<Pass>(forecast_of({"sum(uf, t)"}, h100(free_bytes)).job.plan.stages.at(0));
  };
  const Pass roomy = first_pass(72'000'000'000);
  BOOST_TEST(roomy.results.at(0).merges_on_card);
  bool has_merged_on_host = false;
  for (std::size_t room = 4 * roomy.slots.at(0).bytes + (200U << 20U); !has_merged_on_host; room -= 8U << 20U) {
    const Pass pass = first_pass(room);
    BOOST_TEST((pass.tiling == roomy.tiling));
    BOOST_TEST(pass.memory.device <= room);
    has_merged_on_host = !pass.results.at(0).merges_on_card;
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail::once_over_the_bus_test
