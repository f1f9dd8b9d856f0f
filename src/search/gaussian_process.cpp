#include "search/gaussian_process.hpp"

#include <cmath>

namespace ferry::detail::tune {

// Neighbouring values can behave quite unlike each other, so any difference counts for a part of the distance.
GaussianProcess::GaussianProcess(const Space& space, const std::vector<Point>& points, const Shape& shape)
    : points_(points), noise_(shape.noise), mean_(points.size()), variance_(points.size(), 1) {
  for (std::size_t dim = 0; dim < space.dims(); ++dim) {
    std::vector<double>& likeness = likeness_.emplace_back(1, 1.0);
    for (int apart = 1; apart < space.length(dim); ++apart) {
      likeness.push_back(std::exp(-shape.rates[dim] * (0.2 + (0.8 * apart / (space.length(dim) - 1)))));
    }
  }
}

void GaussianProcess::choose(std::size_t point) {
  Row row{point, std::sqrt(std::max(variance_[point], 0.0) + noise_), std::vector<double>(points_.size(), 1)};
  for (std::size_t i = 0; i < points_.size(); ++i) {
    for (std::size_t dim = 0; dim < likeness_.size(); ++dim)
      row.weights[i] *= likeness_[dim][std::abs(points_[i][dim] - points_[point][dim])];
  }
  for (const Row& earlier : rows_) {
    const double shared = earlier.weights[point];
    for (std::size_t i = 0; i < points_.size(); ++i) row.weights[i] -= shared * earlier.weights[i];
  }
  for (std::size_t i = 0; i < points_.size(); ++i) variance_[i] -= std::pow(row.weights[i] /= row.pivot, 2);
  rows_.push_back(std::move(row));
}

void GaussianProcess::observe(double value) {
  const Row& row = rows_.at(observed_++);
  const double surprise = (value - mean_[row.point]) / row.pivot;
  for (std::size_t i = 0; i < points_.size(); ++i) mean_[i] += surprise * row.weights[i];
  squares_ += surprise * surprise;
}

double GaussianProcess::amplitude() const {
  return std::max(squares_, 1e-9) / static_cast<double>(std::max<std::size_t>(observed_, 1));
}

double GaussianProcess::deviation(std::size_t point) const {
  return std::sqrt(amplitude() * std::max(variance_[point], 1e-12));
}

GaussianProcess::Shape GaussianProcess::fit(const Space& space, const std::vector<Point>& points,
                                            const std::vector<double>& values, Shape start) {
  // The negative logarithm of the likelihood, with a weak prior that keeps a few points from ruling a param out.
  const auto misfit = [&](const Shape& shape) {
    GaussianProcess model(space, points, shape);
    double sum = std::pow(std::log(shape.noise / 0.01), 2) / 8;
    for (const double rate : shape.rates) sum += std::pow(std::log(rate / 0.5), 2) / 4;
    for (std::size_t i = 0; i < points.size(); ++i) {
      model.choose(i);
      model.observe(values[i]);
      sum += std::log(model.rows_.back().pivot);
    }
    return sum + (static_cast<double>(points.size()) * std::log(model.amplitude()) / 2);
  };
  double least = misfit(start);
  for (std::size_t i = 0; i <= start.rates.size(); ++i) {
    for (const double factor : {0.5, 2.0}) {
      Shape trial = start;
      (i < trial.rates.size() ? trial.rates[i] : trial.noise) *= factor;
      const double tried = misfit(trial);
      if (!(tried < least)) continue;
      least = tried;
      start = trial;
      break;
    }
  }
  return start;
}

}  // namespace ferry::detail::tune
