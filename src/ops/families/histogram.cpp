// histogram, with NumPy's even bins.
#include <cmath>

#include "ops/algorithms/span.hpp"
#include "ops/reducers.hpp"

namespace ferry::detail::ops {
namespace {

std::pair<Value, Value> range_of(const OpCall& call, const Value& x, const Dims& removed) {
  Graph& graph = call.graph;
  const Operand* range = call.keyword("range");
  if (range == nullptr) {
    const Value wide = x.as(DType::kFloat64);
    return {{graph, reduced(graph, {wide}, min_reducer(), removed)},
            {graph, reduced(graph, {wide}, max_reducer(), removed)}};
  }
  if (range->items.size() != 2) range->refuse("range= takes two ends, as in range=(0, 1)");
  const std::pair<Value, Value> ends{{graph, call.value(range->items[0])}, {graph, call.value(range->items[1])}};
  for (const Value& end : {ends.first, ends.second}) {
    require_real(graph, end, "range=");
    if (!without(end.dims(), without(x.dims(), removed)).empty())
      range->refuse("an end of the range is one number for each histogram");
    if (end.term().form == Term::Form::kConstant && !std::isfinite(to_double(end.term().number)))
      range->refuse("the ends of the range must be finite");
  }
  const auto is_known = [](const Value& end) { return end.term().form == Term::Form::kConstant; };
  if (is_known(ends.first) && is_known(ends.second) &&
      to_double(ends.first.term().number) > to_double(ends.second.term().number))
    range->refuse("the lower end of the range comes first");
  return ends;
}

// NumPy's edges are a linspace, rounded to the data's type. A first guess at the bin is corrected against those.
Value bin_of(const Value& x, const Value& given_low, const Value& given_high, DimId bins) {
  Graph& graph = x.graph();
  const DType common = common_type(graph, {x, given_low, given_high});
  const DType type = is_inexact(common) ? common : DType::kFloat64;
  const Value margin = given_low.equals(given_high).choose(0.5, 0.0);
  const Value low = given_low.as(DType::kFloat64) - margin;
  const Value high = given_high.as(DType::kFloat64) + margin;
  const Value count = size_value(graph, {bins});
  const auto edge = [&](const Value& number) {
    return (rounded_product(number.as(DType::kFloat64), (high - low) / count) + low).as(type);
  };
  const Value value = x.as(type);
  const Value guess = ((value - low) / (high - low) * count).as(DType::kInt64).call("clip", 0, count - 1);
  const Value lowered = guess - (value < edge(guess));
  const Value bin = lowered + ((value >= edge(lowered + 1)) & (lowered < count - 1));
  return ((value >= low.as(type)) & (value <= high.as(type))).choose(bin, -1);
}

TermId histogram(const OpCall& call) {
  call.expect(1, SIZE_MAX);
  Graph& graph = call.graph;
  const Value x(graph, call.array(call.operands[0]));
  require_real(graph, x, "histogram");
  const Dims removed = call.operands.size() == 1 ? x.dims() : call.dims_of(x, 1);
  static_cast<void>(call.dim(call.required("into")));
  const DimId bins = call.new_dim(x, call.required("into"));
  const auto [low, high] = range_of(call, x, removed);
  const Operand* given = call.keyword("weights");
  const Value weights = given == nullptr ? int64_value(graph, 1) : Value(graph, call.array_beside(x, *given));
  const DType type = weights.type() == DType::kBool ? DType::kInt64 : weights.type();
  const TermId totals = grouped(graph, {weights.as(is_inexact(type) ? promote(type, DType::kFloat64) : DType::kInt64)},
                                sum_reducer(), removed, bin_of(x, low, high, bins), bins);
  return graph.reordered(cast(graph, totals,
                              is_inexact(type)                   ? type
                              : kind_of(type) == Kind::kUnsigned ? DType::kUint64
                                                                 : DType::kInt64),
                         replaced(joined(x.dims(), weights.dims()), removed, {bins}));
}

}  // namespace

void add_histogram(Registry& registry) {
  registry.push_back({"histogram",
                      "histogram(x, DIM, ..., range=(LOW, HIGH), into=BINS)",
                      histogram,
                      false,
                      {"range", "into", "weights"}});
}

}  // namespace ferry::detail::ops
