#pragma once

#include "search/space.hpp"

namespace ferry::detail::tune {

/// Predicts a value at each of a fixed list of points. Each observation costs one row of a Cholesky factor.
class GaussianProcess {
 public:
  /// How quickly the likeness of two points falls with their distance in each param, and how noisy a value is.
  struct Shape {
    explicit Shape(std::size_t dims) : rates(dims, 0.5) {}
    std::vector<double> rates;
    double noise = 0.01;
  };

  GaussianProcess(const Space& space, const std::vector<Point>& points, const Shape& shape);
  /// A shape near `start` under which the values are more likely.
  static Shape fit(const Space& space, const std::vector<Point>& points, const std::vector<double>& values,
                   Shape start);

  /// The value at a point will be observed. That alone lowers the deviation around it.
  void choose(std::size_t point);
  /// The value at the first chosen point that has none yet.
  void observe(double value);

  [[nodiscard]] double mean(std::size_t point) const { return mean_[point]; }
  [[nodiscard]] double deviation(std::size_t point) const;

 private:
  struct Row {
    std::size_t point;
    double pivot;
    std::vector<double> weights;  // For each point.
  };

  [[nodiscard]] double amplitude() const;

  const std::vector<Point>& points_;
  double noise_;
  std::vector<std::vector<double>> likeness_;  // By param, and by the difference of two positions.
  std::vector<Row> rows_;
  std::size_t observed_ = 0;
  double squares_ = 0;  // Of the observations, whitened.
  std::vector<double> mean_;
  std::vector<double> variance_;
};

}  // namespace ferry::detail::tune
