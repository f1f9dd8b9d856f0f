#pragma once

#include "search/space.hpp"

namespace ferry::detail::tune {

/// A reach at which a neighbour may have any value of its param, unless that has very many.
inline constexpr int kAnyValue = 32;

/// What a strategy sees. It remembers every cost, so that no point is measured twice, and ends the strategy with an
/// exception when the budget or the space is spent.
class Search {
 public:
  /// Gives the costs of points in order, infinite for those that fail. Fewer costs than points end the search.
  using Measure = std::function<std::vector<double>(const std::vector<Point>&)>;
  /// It may return when it has no more ideas, and is then started again.
  using Strategy = void (*)(Search&);

  /// `width` is how many points can be measured at once.
  Search(const Space& space, Measure measure, std::size_t budget, std::size_t width, std::uint64_t seed);

  /// Measures the defaults, and then whatever the strategy asks for.
  void run(Strategy strategy);

  [[nodiscard]] const Space& space() const { return space_; }
  [[nodiscard]] Random& random() { return random_; }
  [[nodiscard]] std::size_t budget() const { return budget_; }
  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] const std::map<Point, double>& seen() const { return seen_; }

  std::vector<double> costs(const std::vector<Point>& points);
  double cost(const Point& point) { return costs({point}).front(); }
  /// At least one and at most `count` random points that have not been measured.
  std::vector<Point> fresh_points(std::size_t count);
  /// A size for a population that leaves the budget enough generations.
  [[nodiscard]] std::size_t population() const;

 private:
  struct Spent {};
  struct Stalled {};

  const Space& space_;
  Measure measure_;
  std::size_t budget_;
  std::size_t width_;
  Random random_;
  std::map<Point, double> seen_;
  std::size_t repeats_ = 0;  // Points asked for since the last new one.
};

/// In the order of the manual.
Strings strategy_names();
/// Refuses an unknown name.
Search::Strategy strategy_named(const std::string& name);
/// For a space that the budget does not cover.
inline constexpr std::string_view kBestStrategy = "bayes_opt";

}  // namespace ferry::detail::tune
