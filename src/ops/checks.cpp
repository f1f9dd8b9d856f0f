#include "ops/checks.hpp"

#include "core/checked.hpp"
#include "ops/algorithms/totals.hpp"
#include "ops/algorithms/views.hpp"
#include "ops/inference.hpp"
#include "ops/reducers.hpp"

namespace ferry::detail::ops {
namespace {

// The value of 0 is always allowed, so it can stand for all that are.
void require(const Value& value, const Value& is_allowed, Check check) {
  Graph& graph = value.graph();
  const Value offenders = is_allowed.choose(0, value);
  graph.check(reduced(graph, {offenders}, first_nonzero_reducer(), offenders.dims()), std::move(check));
}

// Nothing if the value is known to be within them.
std::optional<Value> is_within(const Value& value, const Bounds& allowed) {
  const Bounds known = checked(bounds_of(value.graph(), value));
  std::optional<Value> test;
  if (known.least < allowed.least) test = value >= allowed.least;
  if (known.most <= allowed.most) return test;
  const Value most(value.graph(), value.graph().constant(allowed.most, value.type(), false, false));
  return test ? *test & (value <= most) : value <= most;
}

// Of a real value whose type the rule is needed for.
std::optional<Value> is_held(const Value& value, const Narrowing& rule) {
  if (is_inexact(rule.type)) return ~(value.as(real_type(rule.type)).call("isinf") & value.call("isfinite"));
  const Bounds bounds = bounds_of(rule.type);
  if (!is_inexact(value.type())) return is_within(value, bounds);
  if (const auto known = bounds_of(value.graph(), value); known && bounds.includes(*known)) return std::nullopt;
  const Value is_nan = value.call("isnan");
  if (rule.type == DType::kBool && rule.like.empty()) return ~is_nan;
  // Both limits are powers of two, or 0, so a float has them exactly.
  const Value whole = value.call("trunc");
  Value test = (whole >= static_cast<double>(bounds.least)) & (whole < static_cast<double>(bounds.most + 1));
  if (!rule.like.empty()) test = test & whole.equals(value);
  return rule.fill ? test | is_nan : test;
}

// A Python number, whose own type says little.
void require_constant(const Term& term, const Narrowing& rule) {
  const DType type = std::holds_alternative<double>(term.number) ? DType::kFloat64
                     : to_double(term.number) < 0                ? DType::kInt64
                                                                 : DType::kUint64;
  const auto given = to_element(term.number, type);
  if (!given) return;
  try {
    rule.convert(Element().bytes.data(), given->bytes.data(), type, 1);
  } catch (const Error& error) {
    fail("{}", error.message());
  }
}

void require_held(const Value& value, const Narrowing& rule) {
  Graph& graph = value.graph();
  if (value.term().weak && value.term().form == Term::Form::kConstant) return require_constant(value.term(), rule);
  if (graph.size_of(value.dims()) == 0) return;
  const Strings parts = is_complex(value.type()) ? Strings{"real", "imag"} : Strings{"real"};
  for (const std::string& name : parts) {
    Value part = is_complex(value.type()) ? value.call(name) : value;
    part = part.as(part.type() == DType::kFloat16 ? DType::kFloat32 : part.type());
    const auto test = is_held(part, rule);
    if (!test) continue;
    if (rule.corrects(value.type())) graph.program().corrections.insert(Correction::kCheckedConversion);
    require(part, *test,
            {rule.place, [rule, type = part.type()](const Number& bad) { return rule.complaint(bad, type); }});
  }
}

}  // namespace

TermId narrowed_value(Graph& graph, TermId id, const Narrowing& rule) {
  const Value value(graph, id);
  if (!rule.is_needed_for(value.type()) || !graph.has_checks()) return value.as(rule.type);
  require_held(value, rule);
  if (!rule.fill || !is_inexact(value.type())) return value.as(rule.type);
  return value.call("isnan").choose(Value(graph, graph.constant(*rule.fill, rule.type)), value.as(rule.type));
}

void require_none(const Value& condition, const std::string& complaint) {
  Graph& graph = condition.graph();
  if (!graph.has_checks() || graph.size_of(condition.dims()) == 0) return;
  require(condition.as(DType::kInt32), ~condition,
          {graph.assignment().place, [complaint](const Number& /*value*/) { return complaint; }});
}

void require_within(const Value& positions, DimId dim, const Operand& operand) {
  Graph& graph = positions.graph();
  const Index size = graph.size_of({dim});
  if (!graph.has_checks() || size == 0 || graph.size_of(positions.dims()) == 0) return;
  const auto complaint = [size, name = graph.program().dims[dim].shown_name()](const Number& position) {
    const std::string hint =
        to_double(position) < 0 ? fmt::format(". To count from the end, write {}.total - 1", name) : "";
    return fmt::format(
        "take has the position {} along '{}', which runs from 0 to {}; say what lies beyond the edge with "
        "mode=\"edge\", \"wrap\" or \"constant\"{}",
        to_string(position), name, size - 1, hint);
  };
  const auto test = is_within(positions, {0, size - 1});
  if (!test) return;
  // With a trial length, a position may be right after all.
  Program& program = graph.program();
  if (program.is_outline) program.corrections.insert(Correction::kTakeBeyondEdge);
  const bool are_known = !program.has_trial_length(joined({dim}, positions.dims()));
  if (const auto stride = are_known ? stride_of(graph, positions) : std::nullopt) {
    const Integer first = stride->start;
    for (const Integer end : {first, first + (Integer{stride->step} * (graph.size_of(stride->dims) - 1))}) {
      if (end < 0 || end >= size) operand.refuse(complaint(end));
    }
    return;
  }
  program.corrections.insert(Correction::kTakeBeyondEdge);
  require(positions, *test, {graph.assignment().place, complaint});
}

}  // namespace ferry::detail::ops
