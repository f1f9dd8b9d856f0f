// var, std and their forms that leave NaN out.
#include "core/promotion.hpp"
#include "ops/reduction.hpp"

namespace ferry::detail::ops {
namespace {

// Each part of the data keeps its own mean and the squares about it, so nothing cancels and one reading is enough.
// Merging is the pairwise update of Chan, Golub and LeVeque (1979).
// clang-format off
FERRY_REDUCER(Moments,
  struct Total { double count, mean, squares; };
  static Total of(double value, bool counts = true) {
    return {counts ? 1.0 : 0.0, counts ? value : 0.0, counts ? fx::subtract(value, value) : 0.0};
  }
  static Total merge(Total a, Total b) {
    const double count = a.count + b.count;
    const double gap = b.mean - a.mean;
    const double step = gap * (b.count / (count < 1 ? 1 : count));
    return {count, a.mean + step, a.squares + b.squares + (gap * a.count * step)};
  }
);
// clang-format on

TermId variance(const Reduction& r, TermId x, std::optional<TermId> counts) {
  static const Reducer moments = reducer_from<Moments>("variance", DType::kFloat64);
  if (is_complex(r.type_of(x)))
    return r.apply("add", {variance(r, r.apply("real", {x}), counts), variance(r, r.apply("imag", {x}), counts)});
  const TermId totals = r.over(counts ? std::vector{r.widest(x), *counts} : std::vector{r.widest(x)}, moments);
  Value freedom = r.value(counts ? totals : r.count());
  if (const Operand* ddof = r.call().keyword("ddof")) {
    freedom = freedom - r.value(r.call().real_number(*ddof));
    freedom = (freedom > 0).choose(freedom, counts ? NAN : 0.0);
  }
  return r.value(r.field(totals, 2)) / freedom;
}

Operation spread(const std::string& name, bool skips_nans, bool is_root) {
  const auto of = [=](const Reduction& r, TermId x) {
    const DType type = r.type_of(x);
    const TermId squared = variance(
        r, x, skips_nans && is_inexact(type) ? std::optional<TermId>(~r.value(x).call("isnan")) : std::nullopt);
    return r.cast(is_root ? r.apply("sqrt", {squared}) : squared, is_inexact(type) ? real_type(type) : DType::kFloat64);
  };
  return reduction(name, of, {.keywords = {"ddof"}});
}

}  // namespace

void add_variance(Registry& registry) {
  registry.insert(registry.end(), {spread("var", false, false), spread("std", false, true),
                                   spread("nanvar", true, false), spread("nanstd", true, true)});
}

}  // namespace ferry::detail::ops
