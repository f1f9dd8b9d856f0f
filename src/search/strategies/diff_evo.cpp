// Differential evolution: each member is crossed with the best one plus the difference of two others.
#include <algorithm>

#include "search/strategies/strategies.hpp"

namespace ferry::detail::tune {

void diff_evo(Search& search) {
  constexpr double kCrossover = 0.7;
  const Space& space = search.space();
  Random& random = search.random();
  std::vector<Point> members = search.fresh_points(search.population());
  std::vector<double> costs = search.costs(members);
  while (true) {
    const auto best = space.position(members[std::min_element(costs.begin(), costs.end()) - costs.begin()]);
    std::vector<Point> trials;
    for (const Point& member : members) {
      const auto a = space.position(random.pick(members));
      const auto b = space.position(random.pick(members));
      const double weight = 0.5 + (0.5 * random.real());
      const std::size_t always = random.below(space.dims());
      auto trial = space.position(member);
      for (std::size_t dim = 0; dim < trial.size(); ++dim) {
        if (dim == always || random.real() < kCrossover) trial[dim] = best[dim] + (weight * (a[dim] - b[dim]));
        if (trial[dim] < 0 || trial[dim] > 1) trial[dim] = random.real();
      }
      trials.push_back(space.nearest(trial, random));
    }
    const std::vector<double> tried = search.costs(trials);
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (tried[i] > costs[i] || std::count(members.begin(), members.end(), trials[i]) > 0) continue;
      members[i] = trials[i];
      costs[i] = tried[i];
    }
  }
}

}  // namespace ferry::detail::tune
