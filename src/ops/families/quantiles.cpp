// median, quantile and their forms that leave NaN out.
#include <cmath>

#include "ops/algorithms/keys.hpp"
#include "ops/reduction.hpp"

namespace ferry::detail::ops {
namespace {

/// The two elements around a fraction of the way through the sorted ones.
struct Bracket {
  Value low;
  Value high;
  Value weight;    ///< Of the higher.
  Value is_valid;  ///< False where the result is NaN.
  bool is_one = false;
};

Bracket bracket(const Reduction& r, const Value& x, const Value& q, bool skips_nans, bool is_median) {
  Graph& graph = x.graph();
  const bool has_nans = is_inexact(x.type());
  const auto size = skips_nans && has_nans ? std::nullopt : r.span().size();
  const Value count = r.value(skips_nans && has_nans ? r.over({(~x.call("isnan")).as(DType::kInt64)}, sum_reducer())
                                                     : r.span().count(graph));
  Value is_valid = count > 0;
  if (has_nans && !skips_nans) is_valid = is_valid & ~r.value(r.over({x.call("isnan")}, max_reducer()));

  std::vector<TermId> ranks;
  std::optional<Value> weight;
  if (size && q.term().form == Term::Form::kConstant) {
    const double place = static_cast<double>(*size - 1) * to_double(q.term().number);
    const auto low = static_cast<Index>(place);
    for (const Index rank : {low, std::min(low + 1, *size - 1)})
      ranks.push_back(graph.constant(Integer{rank}, DType::kInt64, false, false));
    weight = r.value(graph.constant(place - std::floor(place), DType::kFloat64, false, false));
  } else {
    const Value last = (count - 1).call("maximum", 0);
    const Value fraction = q.as(DType::kFloat64);
    const Value is_fraction = (fraction >= 0) & (fraction <= 1);
    const Value place = rounded_product(last.as(DType::kFloat64), is_fraction.choose(fraction, 0.0));
    const Value low = place.as(DType::kInt64);
    ranks = {low, (low + 1).call("minimum", last)};
    weight = place - low;
    is_valid = is_valid & is_fraction;
  }
  const bool is_one = is_median && size && *size % 2 == 1;
  if (is_one) ranks.pop_back();
  const std::vector<TermId> keys = r.span().ranked(key_of(x), ranks);
  return {value_of(r.value(keys.front()), x.type()), value_of(r.value(keys.back()), x.type()), *weight, is_valid,
          is_one};
}

DType type_of_mean(DType type) { return is_inexact(type) ? type : DType::kFloat64; }

Value nan_of(const Reduction& r, DType type) { return r.value(r.number(NAN)).as(type); }

TermId median(const Reduction& r, const Value& x, bool skips_nans) {
  const DType type = type_of_mean(x.type());
  if (r.span().size() == 0) return nan_of(r, type);
  const Bracket two = bracket(r, x, r.value(r.number(0.5)), skips_nans, true);
  const Value low = two.low.as(type);
  const Value middle =
      two.is_one ? low : two.weight.equals(0).choose(low, ((two.low.as(DType::kFloat64) + two.high) / 2.0).as(type));
  return is_inexact(x.type()) || !r.span().size() ? two.is_valid.choose(middle, NAN) : middle;
}

Value fraction_of(const Reduction& r, const Value& x) {
  const Operand& operand = r.call().operands[1];
  const Program& program = x.graph().program();
  if (operand.dim && !program.find_array(operand.name))
    operand.refuse("q comes before the dims, as in " + r.call().operation.usage);
  const Value q = r.value(r.call().value(operand));
  if (q.dims().size() > 1 || is_complex(q.type()) || !among(q.dims(), x.dims()).empty())
    operand.refuse("q is a number, or an array with one dim of its own");
  std::vector<Number> known;
  if (q.term().form == Term::Form::kConstant) known.push_back(q.term().number);
  for (const Element& element :
       q.term().form == Term::Form::kLoad ? program.arrays[q.term().array].values : std::vector<Element>{})
    known.push_back(to_number(element, q.type()));
  for (const Number& number : known) {
    if (!(to_double(number) >= 0 && to_double(number) <= 1))
      operand.refuse(fmt::format("q is from 0 to 1, not {}; the 90th percentile is 0.9", to_string(number)));
  }
  return q;
}

// From the nearer end, as NumPy does it.
TermId quantile(const Reduction& r, const Value& x, bool skips_nans) {
  const Value q = fraction_of(r, x);
  const DType type = is_inexact(x.type()) ? common_type(x.graph(), {x, q}) : DType::kFloat64;
  if (r.span().size() == 0) return x.graph().broadcast(nan_of(r, type), q.dims());
  const Bracket two = bracket(r, x, q, skips_nans, false);
  const Value low = two.low.as(DType::kFloat64);
  if (!is_inexact(q.type())) return two.is_valid.choose(low, NAN).as(type);
  const Value high = two.high.as(DType::kFloat64);
  const Value between =
      (two.weight < 0.5).choose(low + ((high - low) * two.weight), high + ((high - low) * (two.weight - 1)));
  return two.is_valid.choose(between, NAN).as(type);
}

Operation ranking(const std::string& name, TermId (*rule)(const Reduction&, const Value&, bool), bool skips_nans,
                  const std::string& parameter) {
  const auto of = [=](const Reduction& r, TermId x) {
    require_real(r.call().graph, x, name);
    return rule(r, r.value(x), skips_nans);
  };
  return reduction(name, of, {.parameter = parameter, .is_ranked = true});
}

}  // namespace

void add_quantiles(Registry& registry) {
  registry.insert(registry.end(),
                  {ranking("median", median, false, ""), ranking("nanmedian", median, true, ""),
                   ranking("quantile", quantile, false, "q"), ranking("nanquantile", quantile, true, "q")});
}

}  // namespace ferry::detail::ops
