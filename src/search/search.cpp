#include "search/search.hpp"

#include <algorithm>
#include <set>

namespace ferry::detail::tune {

Search::Search(const Space& space, Measure measure, std::size_t budget, std::size_t width, std::uint64_t seed)
    : space_(space),
      measure_(std::move(measure)),
      budget_(static_cast<std::size_t>(std::min(static_cast<double>(budget), space.size()))),
      width_(width),
      random_(seed) {}

void Search::run(Strategy strategy) {
  try {
    cost(space_.defaults());
    for (std::size_t before = 0; std::exchange(before, seen_.size()) < seen_.size();) {
      try {
        strategy(*this);
      } catch (const Stalled&) {
        repeats_ = 0;
      }
    }
  } catch (const Spent&) {
    return;
  }
}

std::vector<double> Search::costs(const std::vector<Point>& points) {
  std::vector<Point> unseen;
  for (const Point& point : points) {
    if (!seen_.contains(point) && seen_.size() + unseen.size() < budget_ &&
        std::count(unseen.begin(), unseen.end(), point) == 0)
      unseen.push_back(point);
  }
  const std::vector<double> measured = unseen.empty() ? std::vector<double>{} : measure_(unseen);
  for (std::size_t i = 0; i < measured.size(); ++i) seen_[unseen[i]] = measured[i];
  if (measured.size() < unseen.size() || seen_.size() == budget_) throw Spent{};
  repeats_ = unseen.empty() ? repeats_ + points.size() + 1 : 0;
  if (repeats_ > 1000) throw Stalled{};
  std::vector<double> all;
  for (const Point& point : points) all.push_back(seen_.at(point));
  return all;
}

std::vector<Point> Search::fresh_points(std::size_t count) {
  std::vector<Point> points;
  const auto consider = [&](const Point& point) {
    if (points.size() < count && !seen_.contains(point) && std::count(points.begin(), points.end(), point) == 0)
      points.push_back(point);
  };
  for (std::size_t attempt = 0; attempt < 100 + (10 * count) && points.size() < count; ++attempt)
    consider(space_.random_point(random_));
  for (std::size_t i = 0; i < space_.listed().size() && points.size() < count; ++i) consider(space_.listed()[i]);
  if (points.empty()) throw Spent{};
  return points;
}

std::size_t Search::population() const { return std::max(width_, std::clamp<std::size_t>(budget_ / 12, 6, 40)); }

}  // namespace ferry::detail::tune
