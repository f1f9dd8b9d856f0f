// Each firefly moves towards every brighter one, less so from afar, and a little at random.
#include <algorithm>
#include <cmath>

#include "search/strategies/strategies.hpp"

namespace ferry::detail::tune {

void firefly_algorithm(Search& search) {
  constexpr double kAttraction = 0.4;
  constexpr double kWander = 0.4;
  const Space& space = search.space();
  Random& random = search.random();
  std::vector<Point> flies = search.fresh_points(search.population());
  while (true) {
    const std::vector<double> costs = search.costs(flies);
    const std::vector<Point> before = flies;
    for (std::size_t i = 0; i < flies.size(); ++i) {
      std::vector<double> position = space.position(before[i]);
      bool is_brightest = true;
      for (std::size_t j = 0; j < flies.size(); ++j) {
        if (costs[j] >= costs[i]) continue;
        is_brightest = false;
        const std::vector<double> light = space.position(before[j]);
        double squared = 0;
        for (std::size_t dim = 0; dim < position.size(); ++dim) squared += std::pow(light[dim] - position[dim], 2);
        for (std::size_t dim = 0; dim < position.size(); ++dim)
          position[dim] += kAttraction * std::exp(-squared) * (light[dim] - position[dim]);
      }
      if (is_brightest && std::isfinite(costs[i])) continue;
      for (double& x : position) x += kWander * (random.real() - 0.5);
      flies[i] = space.nearest(position, random);
    }
  }
}

}  // namespace ferry::detail::tune
