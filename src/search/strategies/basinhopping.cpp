// Descends, jumps from the minimum, and descends again. A slightly worse minimum may become the next start.
#include <cmath>

#include "search/strategies/strategies.hpp"

namespace ferry::detail::tune {

void basinhopping(Search& search) {
  constexpr double kTemperature = 0.05;  // Of the cost's logarithm.
  Random& random = search.random();
  Point basin = descend(search, search.fresh_points(1).front());
  while (true) {
    std::vector<double> position = search.space().position(basin);
    for (int jump = 0; jump < 3; ++jump) position[random.below(position.size())] = random.real();
    const Point next = descend(search, search.space().nearest(position, random));
    if (!(std::log(search.cost(next) / search.cost(basin)) > -kTemperature * std::log(random.real()))) basin = next;
  }
}

}  // namespace ferry::detail::tune
