#include <boost/test/unit_test.hpp>
#include <cmath>

#include "ops/algorithms/sorting.hpp"
#include "support/graph_fixture.hpp"

namespace ferry::detail {

BOOST_FIXTURE_TEST_SUITE(graph_of_nodes, GraphFixture)

BOOST_AUTO_TEST_CASE(equal_terms_and_nodes_are_one) {
  const DimId h = dim("h", 5);
  const DimId w = dim("w", 7);
  const ops::Value x = input("x", DType::kFloat32, {h, w});
  const auto build = [&](DimId line) { return TermId{along("cumsum", along("sort", x * 2 + 1, line), h)}; };
  const TermId first = build(w);
  const std::size_t size = graph.size();
  BOOST_TEST(build(w) == first);
  BOOST_TEST(graph.size() == size);
  BOOST_TEST(build(h) != first);
}

BOOST_AUTO_TEST_CASE(constants_are_compared_by_their_bits) {
  const auto real = [&](double value) { return graph.constant(value, DType::kFloat64); };
  BOOST_TEST(real(0.0) != real(-0.0));
  const TermId nan = real(NAN);
  BOOST_TEST(real(NAN) == nan);
  BOOST_TEST(real(1) != graph.constant(1.0, DType::kFloat64, false, false));
  BOOST_TEST(graph.constant(Integer{1}, DType::kInt64) != graph.constant((Integer{1} << 64U) + 1, DType::kInt64));
}

BOOST_AUTO_TEST_CASE(a_heavy_operation_is_one_node_and_stores_nothing) {
  const DimId n = dim("n", Index{1} << 40U);
  const ops::Value keys = input("keys", DType::kUint32, {n});
  const ops::Sorted both = ops::sorted_pairs(graph, keys, graph.index(n), {n}, n);
  BOOST_TEST(graph[both.keys].node == graph[both.items].node);
  BOOST_TEST((graph[both.keys].type == DType::kUint32 && graph[both.items].type == DType::kInt64));
  BOOST_TEST(graph.sibling(both.keys, 1) == both.items);
  static_cast<void>(along("median", keys, n));
  BOOST_TEST(program.arrays.size() == 1U);
  BOOST_TEST(program.dims.size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_result_with_unnamed_axes_lines_up_from_the_right) {
  const DimId h = dim("h", 5);
  const DimId w = dim("w", 7);
  const DimId unnamed = dim("the last axis", 7);
  program.dims[unnamed].kind = Dim::Kind::kUnnamed;
  const ops::Value profile = along("sum", input("a", DType::kFloat64, {h, unnamed}), h);
  const ops::Value both = input("b", DType::kFloat64, {h, w}) - profile;
  BOOST_TEST(both.dims() == (Dims{h, w}));
  const std::vector<Follower> expected{{unnamed, w}};
  BOOST_TEST((steps_for({both}).back().followers == expected));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail
