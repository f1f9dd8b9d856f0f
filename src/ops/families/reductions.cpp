// The reductions that sums, products and extremes give.
#include <cmath>

#include "core/promotion.hpp"
#include "ops/reduction.hpp"

namespace ferry::detail::ops {
namespace {

TermId accumulate(const Reduction& r, TermId x, const Reducer& reducer) {
  const DType type = r.type_of(x);
  if (is_inexact(type)) return r.cast(r.over({r.widest(x)}, reducer), type);
  return r.over({r.cast(x, kind_of(type) == Kind::kUnsigned ? DType::kUint64 : DType::kInt64)}, reducer);
}

TermId sum(const Reduction& r, TermId x) { return accumulate(r, x, sum_reducer()); }
TermId prod(const Reduction& r, TermId x) { return accumulate(r, x, product_reducer()); }
TermId any(const Reduction& r, TermId x) { return r.over({r.cast(x, DType::kBool)}, max_reducer()); }
TermId all(const Reduction& r, TermId x) { return r.over({r.cast(x, DType::kBool)}, min_reducer()); }

TermId mean(const Reduction& r, TermId x) {
  const DType type = is_inexact(r.type_of(x)) ? r.type_of(x) : DType::kFloat64;
  return r.cast(r.apply("divide", {r.over({r.widest(x)}, sum_reducer()), r.count()}), type);
}

TermId extreme(const Reduction& r, TermId x, const Reducer& reducer) {
  const DType type = r.type_of(x);
  require_real(r.call().graph, x, reducer.name);
  r.require_elements(reducer.name);
  const Value found = r.value(r.over({type == DType::kFloat16 ? r.cast(x, DType::kFloat32) : x}, reducer)).as(type);
  if (r.span().size()) return found;
  const Value none = r.value(r.number(is_inexact(type) ? NAN : 0)).as(type);
  return (r.value(r.count()) > 0).choose(found, none);
}

TermId is_number(const Reduction& r, TermId x) { return r.apply("logical_not", {r.apply("isnan", {x})}); }

TermId without_nans(const Reduction& r, TermId x, double neutral) {
  return r.apply("where", {is_number(r, x), x, r.number(neutral)});
}

TermId nansum(const Reduction& r, TermId x) { return sum(r, is_inexact(r.type_of(x)) ? without_nans(r, x, 0) : x); }

TermId nanmean(const Reduction& r, TermId x) {
  if (!is_inexact(r.type_of(x))) return mean(r, x);
  return r.cast(r.apply("divide", {r.over({r.widest(without_nans(r, x, 0))}, sum_reducer()), sum(r, is_number(r, x))}),
                r.type_of(x));
}

TermId count(const Reduction& r, TermId x) {
  return is_inexact(r.type_of(x)) ? sum(r, is_number(r, x)) : r.span().count(r.call().graph);
}

TermId nan_extreme(const Reduction& r, TermId x, const Reducer& reducer, double neutral) {
  if (!is_inexact(r.type_of(x))) return extreme(r, x, reducer);
  const TermId cleaned = without_nans(r, x, neutral);
  return r.apply("where", {any(r, is_number(r, x)), extreme(r, cleaned, reducer), r.number(NAN)});
}

}  // namespace

void add_reductions(Registry& registry) {
  registry.insert(
      registry.end(),
      {
          reduction("sum", sum),
          reduction("prod", prod),
          reduction("mean", mean),
          reduction("any", any),
          reduction("all", all),
          reduction("min", [](const Reduction& r, TermId x) { return extreme(r, x, min_reducer()); }),
          reduction("max", [](const Reduction& r, TermId x) { return extreme(r, x, max_reducer()); }),
          reduction("count", count),
          reduction("nansum", nansum),
          reduction("nanmean", nanmean),
          reduction("nanmin", [](const Reduction& r, TermId x) { return nan_extreme(r, x, min_reducer(), HUGE_VAL); }),
          reduction("nanmax", [](const Reduction& r, TermId x) { return nan_extreme(r, x, max_reducer(), -HUGE_VAL); }),
      });
}

}  // namespace ferry::detail::ops
