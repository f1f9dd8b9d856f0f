// Every point, in order.
#include "search/strategies/strategies.hpp"

namespace ferry::detail::tune {

void brute_force(Search& search) {
  std::vector<Point> batch;
  search.space().for_each([&](const Point& point) {
    if (!search.seen().contains(point)) batch.push_back(point);
    if (batch.size() == 256) search.costs(std::exchange(batch, {}));
    return true;
  });
  search.costs(batch);
}

}  // namespace ferry::detail::tune
