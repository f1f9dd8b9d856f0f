// random, normal and poisson.
#include "ops/value.hpp"

#include "core/checked.hpp"

namespace ferry::detail::ops {
namespace {

constexpr std::string_view kRandomFile = "#include \"kernels/random.cuh\"\n";
constexpr Primitive kRandom{"fx::random(_1, _2, _3)", 8, nullptr, kRandomFile};
constexpr Primitive kNormal{"fx::normal(_1, _2, _3)", 8, nullptr, kRandomFile};
constexpr Primitive kPoisson{"fx::poisson(_1, _2, _3, _4)", 8, nullptr, kRandomFile};

// The seed, each element's place, and the round.
std::vector<TermId> counters(const OpCall& call, const Dims& dims) {
  Graph& graph = call.graph;
  const Operand& given = call.required("seed");
  const Value seed(graph, call.value(given));
  if (!is_integer(seed.type()) || !seed.dims().empty()) given.refuse("a seed is one whole number");
  const bool is_constant = seed.term().form == Term::Form::kConstant;
  if (is_constant && !to_element(seed.term().number, DType::kUint64)) given.refuse("a seed is from 0 to 2^64 - 1");
  return {is_constant ? graph.constant(seed.term().number, DType::kUint64, false, false)
                      : cast(graph, seed, DType::kUint64),
          flat_index(graph, dims), graph.assignment().round.value_or(int64_value(graph, 0))};
}

TermId over_new_dims(const OpCall& call, const Primitive& distribution) {
  Dims dims;
  for (const Operand& operand : call.operands) {
    if (contains(dims, call.dim(operand))) operand.refuse(fmt::format("'{}' appears twice", operand.name));
    dims.push_back(checked(operand.dim));
  }
  return call.graph.reordered(call.graph.apply(DType::kFloat64, distribution, counters(call, dims)), dims);
}

TermId poisson(const OpCall& call) {
  call.expect(1, 1);
  const Value mean(call.graph, call.array(call.operands[0]));
  require_real(call.graph, mean, "poisson");
  if (mean.term().form == Term::Form::kConstant && !(to_double(mean.term().number) >= 0))
    call.operands[0].refuse("a mean count is 0 or more");
  std::vector<TermId> operands = counters(call, mean.dims());
  operands.push_back(mean.as(DType::kFloat64));
  return call.graph.reordered(call.graph.apply(DType::kInt64, kPoisson, operands), mean.dims());
}

Operation drawing(const std::string& name, const std::string& operands, std::function<Results(const OpCall&)> build) {
  return {.name = name,
          .usage = fmt::format("{}({}, seed=N)", name, operands),
          .build = std::move(build),
          .keywords = {"seed"},
          .draws_numbers = true};
}

}  // namespace

void add_random(Registry& registry) {
  registry.push_back(drawing("random", "DIM, ...", [](const OpCall& call) { return over_new_dims(call, kRandom); }));
  registry.push_back(drawing("normal", "DIM, ...", [](const OpCall& call) { return over_new_dims(call, kNormal); }));
  registry.push_back(drawing("poisson", "mean", poisson));
}

}  // namespace ferry::detail::ops
