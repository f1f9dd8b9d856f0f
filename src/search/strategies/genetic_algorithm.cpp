// Children take each param from one of two good parents, and mutate until they are new. The best of both survive.
#include <algorithm>
#include <set>

#include "search/strategies/strategies.hpp"

namespace ferry::detail::tune {

void genetic_algorithm(Search& search) {
  const Space& space = search.space();
  Random& random = search.random();
  const std::size_t size = search.population();
  std::set<std::pair<double, Point>> members;
  for (std::vector<Point> children = search.fresh_points(size);;) {
    const std::vector<double> costs = search.costs(children);
    for (std::size_t i = 0; i < children.size(); ++i) members.emplace(costs[i], children[i]);
    while (members.size() > size) members.erase(std::prev(members.end()));

    const auto parent = [&] {  // The better of two.
      const std::size_t first = random.below(members.size());
      return space.position(
          std::next(members.begin(), static_cast<Index>(std::min(first, random.below(members.size()))))->second);
    };
    for (children.clear(); children.size() < size;) {
      std::vector<double> genes = parent();
      const std::vector<double> other = parent();
      for (std::size_t dim = 0; dim < genes.size(); ++dim) genes[dim] = random.real() < 0.5 ? genes[dim] : other[dim];
      Point child = space.nearest(genes, random);
      for (int attempt = 0; attempt < 10 && (search.seen().contains(child) || random.real() < 0.1); ++attempt) {
        genes[random.below(genes.size())] = random.real();
        child = space.nearest(genes, random);
      }
      children.push_back(child);
    }
  }
}

}  // namespace ferry::detail::tune
