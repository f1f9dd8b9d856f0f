#pragma once

#include <random>

#include "job/variant.hpp"

namespace ferry::detail::tune {

/// For each param, the position of its value.
using Point = std::vector<int>;

/// The same numbers from one seed with any standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  /// In [0, 1).
  double real() { return static_cast<double>(engine_() >> 11U) * 0x1p-53; }
  template <class Count>
  Count below(Count count) {
    return static_cast<Count>(engine_() % static_cast<std::uint64_t>(count));
  }
  template <class T>
  const T& pick(const std::vector<T>& items) {
    return items[below(items.size())];
  }
  template <class T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

 private:
  std::mt19937_64 engine_;
};

/// The variants that meet the restrictions. They are listed only if they are few. Numbers are put in order, so that
/// neighbouring positions are similar values.
class Space {
 public:
  /// Refuses a space that is empty, or whose defaults are not in it.
  explicit Space(TuneSpec spec);

  [[nodiscard]] std::size_t dims() const { return spec_.params.size(); }
  [[nodiscard]] int length(std::size_t dim) const { return static_cast<int>(spec_.params[dim].second.size()); }
  /// All of its points, or none if there are too many.
  [[nodiscard]] const std::vector<Point>& listed() const { return listed_; }
  /// Unless it is listed, only a bound.
  [[nodiscard]] double size() const;

  [[nodiscard]] const Point& defaults() const { return defaults_; }
  [[nodiscard]] Variant variant(const Point& point) const;
  [[nodiscard]] bool contains(const Point& point) const;
  /// Calls `visit` with each point, until it returns false.
  void for_each(const std::function<bool(const Point&)>& visit) const;
  [[nodiscard]] Point random_point(Random& random) const;
  /// A point near a position, whose coordinates run from 0 to 1.
  [[nodiscard]] Point nearest(const std::vector<double>& position, Random& random) const;
  [[nodiscard]] std::vector<double> position(const Point& point) const;
  /// The points that differ in one param, by up to `reach` positions.
  [[nodiscard]] std::vector<Point> neighbours(const Point& point, int reach) const;

 private:
  /// Whether the restrictions hold whose last param is `dim`.
  [[nodiscard]] bool holds(const Point& point, std::size_t dim) const;
  /// Gives the params from `dim` on each value, starting at those of `from`. False if `visit` or `steps` ended it.
  bool walk(Point& point, std::size_t dim, const Point& from, Index& steps,
            const std::function<bool(const Point&)>& visit) const;
  [[noreturn]] void explain_defaults(const Expr& unmet);

  TuneSpec spec_;
  std::map<std::string, std::size_t> dim_named_;
  std::vector<std::vector<Number>> numbers_;
  std::vector<std::vector<std::size_t>> restrictions_at_;
  Point defaults_;
  std::vector<Point> listed_;  // In order.
};

}  // namespace ferry::detail::tune
