// A random walk that takes worse steps less and less readily as the budget runs out.
#include <algorithm>
#include <cmath>

#include "search/strategies/strategies.hpp"

namespace ferry::detail::tune {

void simulated_annealing(Search& search) {
  constexpr double kHottest = 0.3;  // Of the cost's logarithm.
  constexpr double kCoolest = 0.01;
  const Space& space = search.space();
  Random& random = search.random();
  Point point = search.fresh_points(1).front();
  double cost = search.cost(point);
  while (true) {
    std::vector<Point> steps;
    while (steps.size() < search.width()) {
      std::vector<double> position = space.position(point);
      do {
        position[random.below(position.size())] = random.real();
      } while (random.real() < 0.3);
      steps.push_back(space.nearest(position, random));
    }
    const std::vector<double> costs = search.costs(steps);
    const double spent = static_cast<double>(search.seen().size()) / static_cast<double>(search.budget());
    const double temperature = kHottest * std::pow(kCoolest / kHottest, spent);
    const auto best = std::min_element(costs.begin(), costs.end());
    if (std::log(*best / cost) > -temperature * std::log(random.real())) continue;
    point = steps[best - costs.begin()];
    cost = *best;
  }
}

}  // namespace ferry::detail::tune
