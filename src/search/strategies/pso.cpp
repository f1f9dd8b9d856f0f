// A particle swarm: each particle is pulled towards its own best place and the swarm's.
#include <algorithm>
#include <cmath>

#include "search/strategies/strategies.hpp"

namespace ferry::detail::tune {

void pso(Search& search) {
  constexpr double kInertia = 0.6;
  constexpr double kPull = 1.5;
  struct Particle {
    std::vector<double> position, velocity, best;
    double best_cost = INFINITY;
  };
  const Space& space = search.space();
  Random& random = search.random();
  std::vector<Point> points = search.fresh_points(search.population());
  std::vector<Particle> swarm;
  for (const Point& point : points)
    swarm.push_back({space.position(point), std::vector<double>(space.dims()), space.position(point)});
  while (true) {
    const std::vector<double> costs = search.costs(points);
    for (std::size_t i = 0; i < swarm.size(); ++i) {
      if (costs[i] < swarm[i].best_cost)
        std::tie(swarm[i].best, swarm[i].best_cost) = std::pair(space.position(points[i]), costs[i]);
    }
    const auto leader = std::min_element(swarm.begin(), swarm.end(), [](const auto& a, const auto& b) {
                          return a.best_cost < b.best_cost;
                        })->best;
    for (std::size_t i = 0; i < swarm.size(); ++i) {
      auto& [position, velocity, best, cost] = swarm[i];
      for (std::size_t dim = 0; dim < position.size(); ++dim) {
        velocity[dim] = (kInertia * velocity[dim]) + (kPull * random.real() * (best[dim] - position[dim]));
        velocity[dim] += kPull * random.real() * (leader[dim] - position[dim]);
        position[dim] = std::clamp(position[dim] + velocity[dim], 0.0, 1.0);
      }
      points[i] = space.nearest(position, random);
    }
  }
}

}  // namespace ferry::detail::tune
