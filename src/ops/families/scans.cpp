// cumsum and cumprod.
#include "ops/algorithms/running.hpp"
#include "ops/reducers.hpp"
#include "ops/value.hpp"

namespace ferry::detail::ops {
namespace {

constexpr std::string_view kScaledProduct = "#include \"kernels/scaled_product.cuh\"\n";

// Otherwise the product of one block could overflow where the running one does not.
TermId running_product(const Value& x, DimId dim) {
  static constexpr Primitive kScale{"fx::ScaledProduct::of(_1)", 1, nullptr, kScaledProduct};
  static constexpr Primitive kValue{"fx::ScaledProduct::value(_1)", 1, nullptr, kScaledProduct};
  static const Reducer reducer{.name = "scaled product",
                               .type = DType::kComplex128,
                               .struct_name = "fx::ScaledProduct",
                               .definition = std::string(kScaledProduct),
                               .identity = product_reducer().identity};
  Graph& graph = x.graph();
  const TermId scaled = graph.apply(DType::kComplex128, kScale, {x.as(DType::kFloat64)});
  const TermId products = scanned(graph, scaled, dim, reducer, DType::kComplex128, DType::kComplex128);
  return cast(graph, graph.apply(DType::kFloat64, kValue, {products}), x.type());
}

TermId scan(const OpCall& call, bool is_sum) {
  const auto [x, dim] = call.along_one_dim();
  const DType type = call.graph[x].type;
  if (!is_sum && kind_of(type) == Kind::kFloat) return running_product({call.graph, x}, dim);
  const DType wide = is_inexact(type)                   ? promote(type, DType::kFloat64)
                     : kind_of(type) == Kind::kUnsigned ? DType::kUint64
                                                        : DType::kInt64;
  return scanned(call.graph, x, dim, is_sum ? sum_reducer() : product_reducer(), wide, is_inexact(type) ? type : wide);
}

}  // namespace

void add_scans(Registry& registry) {
  registry.push_back({"cumsum", "cumsum(x, DIM)", [](const OpCall& call) { return scan(call, true); }});
  registry.push_back({"cumprod", "cumprod(x, DIM)", [](const OpCall& call) { return scan(call, false); }});
}

}  // namespace ferry::detail::ops
