// Local descent from a random point. It tries the next values of each param first, and then all of them.
#include <algorithm>

#include "search/strategies/strategies.hpp"

namespace ferry::detail::tune {

namespace {

std::optional<Point> better_neighbour(Search& search, const Point& point, int reach) {
  const double cost = search.cost(point);
  std::vector<Point> left = search.space().neighbours(point, reach);
  search.random().shuffle(left);
  while (!left.empty()) {
    const std::vector<Point> batch(left.end() - static_cast<Index>(std::min(left.size(), search.width())), left.end());
    left.resize(left.size() - batch.size());
    const std::vector<double> costs = search.costs(batch);
    if (const auto best = std::min_element(costs.begin(), costs.end()); *best < cost)
      return batch[best - costs.begin()];
  }
  return std::nullopt;
}

}  // namespace

Point descend(Search& search, Point point) {
  while (true) {
    auto better = better_neighbour(search, point, 1);
    if (!better) better = better_neighbour(search, point, kAnyValue);
    if (!better) return point;
    point = *better;
  }
}

void minimize(Search& search) {
  const std::vector<Point> starts = search.fresh_points(std::max<std::size_t>(search.width(), 4));
  const std::vector<double> costs = search.costs(starts);
  descend(search, starts[std::min_element(costs.begin(), costs.end()) - costs.begin()]);
}

}  // namespace ferry::detail::tune
