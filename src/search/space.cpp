#include "search/space.hpp"

#include <algorithm>
#include <cmath>

#include "expr/evaluate.hpp"

namespace ferry::detail::tune {
namespace {

constexpr std::size_t kMaxListed = 100'000;
constexpr Index kMaxListingSteps = 2'000'000;

}  // namespace

Space::Space(TuneSpec spec) : spec_(std::move(spec)), restrictions_at_(dims()) {
  const Variant first = default_variant(spec_);
  for (auto& [name, values] : spec_.params) {
    if (std::all_of(values.begin(), values.end(),
                    [](const std::string& value) { return parse_number(value) && value != "nan"; })) {
      std::stable_sort(values.begin(), values.end(), [](const auto& a, const auto& b) {
        return to_double(*parse_number(a)) < to_double(*parse_number(b));
      });
    }
    dim_named_[name.value] = numbers_.size();
    numbers_.emplace_back();
    for (const std::string& value : values) numbers_.back().push_back(parse_number(value).value_or(0.0));
    defaults_.push_back(
        static_cast<int>(std::find(values.begin(), values.end(), first.at(name.value)) - values.begin()));
  }
  for (std::size_t i = 0; i < spec_.restrictions.size(); ++i) {
    std::size_t last = 0;
    for_each_name(spec_.restrictions[i].root, [&](const ExprNode& node) {
      if (dim_named_.contains(node.text)) last = std::max(last, dim_named_.at(node.text));
    });
    restrictions_at_[last].push_back(i);
  }
  if (const Expr* unmet = unmet_restriction(spec_, first)) explain_defaults(*unmet);

  std::vector<Point> all;
  Point point(dims());
  Index steps = kMaxListingSteps;
  if (walk(point, 0, Point(dims()), steps,
           [&](const Point& found) { return all.push_back(found), all.size() <= kMaxListed; }))
    listed_ = std::move(all);
}

// Adds the restrictions one by one, to find the one that leaves nothing.
void Space::explain_defaults(const Expr& unmet) {
  const auto all = restrictions_at_;
  Random random(0);
  for (std::size_t count = 1; count <= spec_.restrictions.size(); ++count) {
    restrictions_at_ = all;
    for (auto& restrictions : restrictions_at_) std::erase_if(restrictions, [&](std::size_t i) { return i >= count; });
    Point point(dims());
    Index steps = kMaxListingSteps;
    const bool is_empty = walk(point, 0, Point(dims()), steps, [](const Point&) { return false; });
    if (!is_empty && (steps >= 0 || contains(random_point(random)))) continue;
    const Expr& last = spec_.restrictions[count - 1];
    refuse(last.place, "no variant {} the restriction '{}'{}", is_empty ? "meets" : "was found that meets", last.source,
           count > 1 ? " and those before it" : "");
  }
  refuse(unmet.place, "the defaults ({}) do not meet the restriction '{}'; put values that do first",
         describe(spec_, variant(defaults_)), unmet.source);
}

double Space::size() const {
  double product = 1;
  for (std::size_t dim = 0; dim < dims(); ++dim) product *= length(dim);
  return listed_.empty() ? product : static_cast<double>(listed_.size());
}

Variant Space::variant(const Point& point) const {
  Variant values;
  for (std::size_t dim = 0; dim < dims(); ++dim)
    values[spec_.params[dim].first.value] = spec_.params[dim].second.at(point[dim]);
  return values;
}

bool Space::holds(const Point& point, std::size_t dim) const {
  const Lookup lookup = [&](const Expr&, const ExprNode& node) {
    const auto found = dim_named_.find(node.text);
    return found == dim_named_.end() ? *builtin_constant(node.text) : numbers_[found->second][point[found->second]];
  };
  return std::all_of(restrictions_at_[dim].begin(), restrictions_at_[dim].end(),
                     [&](std::size_t i) { return is_true(spec_.restrictions[i], lookup); });
}

bool Space::contains(const Point& point) const {
  if (!listed_.empty()) return std::binary_search(listed_.begin(), listed_.end(), point);
  for (std::size_t dim = 0; dim < dims(); ++dim) {
    if (!holds(point, dim)) return false;
  }
  return true;
}

bool Space::walk(Point& point, std::size_t dim, const Point& from, Index& steps,
                 const std::function<bool(const Point&)>& visit) const {
  if (dim == dims()) return visit(point);
  for (int i = 0; i < length(dim); ++i) {
    point[dim] = (from[dim] + i) % length(dim);
    --steps;
    if (steps < 0 || (holds(point, dim) && !walk(point, dim + 1, from, steps, visit))) return false;
  }
  return true;
}

void Space::for_each(const std::function<bool(const Point&)>& visit) const {
  Point point(dims());
  Index steps = std::numeric_limits<Index>::max();
  walk(point, 0, Point(dims()), steps, visit);
}

// Short walks from random starts find points also where the restrictions leave a tiny part.
Point Space::random_point(Random& random) const {
  if (!listed_.empty()) return random.pick(listed_);
  for (int attempt = 0; attempt < 1000; ++attempt) {
    Point from(dims());
    for (std::size_t dim = 0; dim < dims(); ++dim) from[dim] = random.below(length(dim));
    Point point(dims());
    Index steps = 2000;
    if (!walk(point, 0, from, steps, [](const Point&) { return false; }) && steps >= 0) return point;
  }
  return defaults_;
}

Point Space::nearest(const std::vector<double>& position, Random& random) const {
  Point point(dims());
  for (int attempt = 0; attempt < 500; ++attempt) {
    for (std::size_t dim = 0; dim < dims(); ++dim) {
      const double blurred = position[dim] + (attempt * 0.01 * (random.real() - 0.5));
      point[dim] = static_cast<int>(std::clamp(blurred * length(dim), 0.0, length(dim) - 1.0));
    }
    if (contains(point)) return point;
  }
  return random_point(random);
}

std::vector<double> Space::position(const Point& point) const {
  std::vector<double> centre(dims());
  for (std::size_t dim = 0; dim < dims(); ++dim) centre[dim] = (point[dim] + 0.5) / length(dim);
  return centre;
}

std::vector<Point> Space::neighbours(const Point& point, int reach) const {
  std::vector<Point> found;
  for (std::size_t dim = 0; dim < dims(); ++dim) {
    Point other = point;
    for (other[dim] = std::max(0, point[dim] - reach); other[dim] < std::min(length(dim), point[dim] + reach + 1);
         ++other[dim]) {
      if (other != point && contains(other)) found.push_back(other);
    }
  }
  return found;
}

}  // namespace ferry::detail::tune
