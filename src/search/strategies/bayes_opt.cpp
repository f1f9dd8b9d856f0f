// Measures where a Gaussian process over the costs expects the most improvement.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "search/gaussian_process.hpp"
#include "search/strategies/strategies.hpp"

namespace ferry::detail::tune {

namespace {

constexpr std::size_t kMaxKnown = 400;  // Fitting takes the cube of this.
constexpr std::size_t kMaxCandidates = 4000;

/// Costs as the model sees them: logarithms, with the slow half squeezed, because only the fast half matters.
class CostScale {
 public:
  explicit CostScale(const std::vector<std::pair<double, Point>>& ranked) {
    std::vector<double> logs;
    for (const auto& entry : ranked) {
      if (std::isfinite(entry.first)) logs.push_back(std::log(std::max(entry.first, 1e-12)));
    }
    if (logs.empty()) logs = {0};
    best_ = logs.front();
    worst_ = logs.back();
    unit_ = std::max(logs[logs.size() / 2] - best_, 0.01);
  }

  [[nodiscard]] double operator()(double cost) const {
    return std::asinh((std::min(std::log(std::max(cost, 1e-12)), worst_) - best_) / unit_) - 1;
  }

 private:
  double best_;
  double worst_;
  double unit_;
};

// A large space is represented by random points, and by the neighbours of the best ones.
std::vector<Point> candidates_in(Search& search, const std::vector<std::pair<double, Point>>& ranked) {
  const Space& space = search.space();
  std::set<Point> points;
  if (space.size() <= kMaxCandidates) points = {space.listed().begin(), space.listed().end()};
  for (std::size_t i = 0; space.size() > kMaxCandidates && i < kMaxCandidates / 4; ++i) {
    points.insert(space.random_point(search.random()));
    std::vector<double> position = space.position(ranked[std::min(i % 8, ranked.size() - 1)].second);
    for (int change = 0; change < 3; ++change) {
      position[search.random().below(position.size())] = search.random().real();
      points.insert(space.nearest(position, search.random()));
    }
  }
  std::erase_if(points, [&](const Point& point) { return search.seen().contains(point); });
  return {points.begin(), points.end()};
}

double expected_gain(double gap, double deviation) {
  const double z = gap / deviation;
  return (gap * std::erfc(-z / std::numbers::sqrt2) / 2) +
         (deviation * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi));
}

}  // namespace

void bayes_opt(Search& search) {
  search.costs(search.fresh_points(std::max(search.width(), std::clamp<std::size_t>(search.budget() / 8, 4, 16))));
  GaussianProcess::Shape shape(search.space().dims());
  while (true) {
    std::vector<std::pair<double, Point>> ranked;
    for (const auto& [point, cost] : search.seen()) ranked.emplace_back(cost, point);
    std::sort(ranked.begin(), ranked.end());
    const CostScale scale(ranked);
    std::vector<Point> points;
    std::vector<double> values;
    for (std::size_t i = 0; i < std::min(ranked.size(), kMaxKnown); ++i) {  // The best, and a thin sample of the rest.
      const std::size_t half = kMaxKnown / 2;
      const auto& [cost, point] =
          ranked[i < half || ranked.size() <= kMaxKnown ? i : half + ((i - half) * (ranked.size() - half) / half)];
      points.push_back(point);
      values.push_back(scale(cost));
    }
    shape = GaussianProcess::fit(search.space(), points, values, shape);

    const std::vector<Point> candidates = candidates_in(search, ranked);
    if (candidates.empty()) return;
    points.insert(points.end(), candidates.begin(), candidates.end());
    GaussianProcess model(search.space(), points, shape);
    for (std::size_t i = 0; i < values.size(); ++i) model.choose(i), model.observe(values[i]);
    std::set<std::size_t> open;
    for (std::size_t i = values.size(); i < points.size(); ++i) open.insert(i);

    // The model is fitted again when it has learnt a fifth more.
    double best = values.front();
    for (std::size_t added = 0; added < std::max<std::size_t>(4, values.size() / 5) && !open.empty();) {
      std::vector<Point> batch;
      for (; batch.size() < search.width() && !open.empty(); ++added) {
        std::pair<double, std::size_t> top{-1, *open.begin()};
        for (const std::size_t i : open)
          top = std::max(top, {expected_gain(best - model.mean(i), model.deviation(i)), i});
        model.choose(top.second);  // The rest of the batch then looks elsewhere.
        open.erase(top.second);
        batch.push_back(points[top.second]);
      }
      for (const double cost : search.costs(batch)) {
        model.observe(scale(cost));
        best = std::min(best, scale(cost));
      }
    }
  }
}

}  // namespace ferry::detail::tune
