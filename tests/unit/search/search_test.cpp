#include "search/search.hpp"
#include "core/checked.hpp"

#include <boost/test/unit_test.hpp>
#include <cmath>
#include <set>

#include "job/load.hpp"

namespace ferry::detail::tune {
namespace {

Space space_of(const std::string& params, const std::string& restrictions) {
  return Space(
      checked(parse_job(fmt::format("steps: {{kernel: k, code: c, tune: {{params: {{{}}}, restrictions: [{}]}}}}",
                                    params, restrictions),
                        "job.yaml")
                  .kernels[0]
                  .tune));
}

// A bowl whose bottom is at 2 in every param, with a plane of points that fail.
double bowl(const Point& point) {
  double sum = 1;
  for (const int x : point) sum += (x - 2) * (x - 2);
  return point[0] == 3 ? INFINITY : sum;
}

std::vector<Point> measured_by(const std::string& strategy, const Space& space, std::size_t budget, std::size_t width,
                               std::uint64_t seed) {
  std::vector<Point> all;
  const auto measure = [&](const std::vector<Point>& points) {
    all.insert(all.end(), points.begin(), points.end());
    std::vector<double> costs(points.size());
    std::transform(points.begin(), points.end(), costs.begin(), bowl);
    return costs;
  };
  Search(space, measure, budget, width, seed).run(strategy_named(strategy));
  return all;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(searching)

BOOST_AUTO_TEST_CASE(a_budget_as_large_as_the_space_measures_each_point_once) {
  const Space space = space_of("a: [1, 4, 0, 2, 3], b: [1, 0, 2, 3], c: [0, 1, 2]", "a + b != 3, 6 // a > c");
  std::set<Point> expected;
  for (int i = 0; i < 60; ++i) {
    const Point p{i / 12, i / 3 % 4, i % 3};
    if (p[0] + p[1] != 3 && p[0] != 0 && 6 / p[0] > p[2]) expected.insert(p);
  }
  for (const std::string& strategy : strategy_names()) {
    for (const std::size_t width : {1, 5}) {
      const std::vector<Point> all = measured_by(strategy, space, 1000, width, 1);
      BOOST_TEST((all.front() == Point{1, 1, 0} && all.size() == expected.size() &&
                  std::set(all.begin(), all.end()) == expected),
                 strategy);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_huge_space_is_searched_without_being_listed) {
  std::string params;
  for (int i = 0; i < 20; ++i) params += fmt::format("p{}: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9], ", i);
  const Space space = space_of(params, "p0 == p1, p2 + p3 <= 4");
  BOOST_TEST(space.listed().empty());
  for (const std::string& strategy : strategy_names()) {
    const std::vector<Point> all = measured_by(strategy, space, 12, 2, 5);
    BOOST_TEST((all.size() == 12 && std::set(all.begin(), all.end()).size() == 12), strategy);
    BOOST_TEST(std::all_of(all.begin(), all.end(), [](const Point& p) { return p[0] == p[1] && p[2] + p[3] <= 4; }),
               strategy);
    BOOST_TEST((all == measured_by(strategy, space, 12, 2, 5)), strategy);
  }
}

BOOST_AUTO_TEST_CASE(every_guided_strategy_beats_chance_on_a_bowl) {
  const std::string values = "[9, 0, 1, 2, 3, 4, 5, 6, 7, 8]";
  const Space space = space_of(fmt::format("a: {0}, b: {0}, c: {0}, d: {0}", values), "");
  const auto total = [&](const std::string& strategy) {
    double sum = 0;
    for (std::uint64_t seed = 0; seed < 5; ++seed) {
      const std::vector<Point> all = measured_by(strategy, space, 120, 1, seed);
      sum += bowl(
          *std::min_element(all.begin(), all.end(), [](const Point& a, const Point& b) { return bowl(a) < bowl(b); }));
    }
    return sum;
  };
  for (const std::string& strategy : strategy_names()) {
    if (strategy != "brute_force" && strategy != "random_sample")
      BOOST_TEST(total(strategy) < total("random_sample"), strategy);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail::tune
