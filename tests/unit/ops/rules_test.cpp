#include <boost/test/unit_test.hpp>

#include "ops/inference.hpp"
#include "support/graph_fixture.hpp"
#include "support/job_fixture.hpp"

namespace ferry::detail {
namespace rules_test {

JobFixture job_with(const std::string& formula, const std::string& outputs = "y: {file: out.h5}") {
  return {"inputs: {x: {file: in.h5, dims: [h, w]}, lab: {file: in.h5, dims: [w, h]}}\nsizes: {g: 3}\noutputs: {" +
              outputs + "}\nsteps:\n  - compute: " + formula + "\n",
          {{"x", zeros({4, 6})}, {"lab", zeros({6, 4}, DType::kInt32)}}};
}

bool has_new_order(const std::string& formula, const std::string& outputs = "y: {file: out.h5}") {
  return job_with(formula, outputs).program().corrections.contains(Correction::kDimOrder);
}

}  // namespace rules_test

BOOST_FIXTURE_TEST_SUITE(rules, GraphFixture)

// NumPy gives (int16, int16) for divmod of an int8 and a uint8.
BOOST_AUTO_TEST_CASE(a_call_gives_all_its_results_without_a_job) {
  const DimId h = dim("h", 5);
  const DimId w = dim("w", 7);
  const Terms results =
      ops::build(graph, "divmod",
                 {ops::Operand::of(input("a", DType::kInt8, {h})), ops::Operand::of(input("b", DType::kUint8, {w}))})
          .values;
  BOOST_REQUIRE(results.size() == 2U);
  for (const TermId id : results) BOOST_TEST((graph[id].type == DType::kInt16 && graph[id].dims == Dims{h, w}));
}

BOOST_AUTO_TEST_CASE(the_names_on_the_left_must_match_the_results) {
  for (const auto& [formula, message] :
       {std::pair{"y = divmod(x, 2)", "divmod gives 2 results, and there is one name on the left; write q, r = divmod"},
        {"y, a, b = divmod(x, 2)", "divmod gives 2 results, and there are 3 names on the left"},
        {"y = 1 + divmod(x, 2)", "one value is needed here; write q, r = divmod(x, y) as a step of its own"},
        {"y = sum(divmod(x, 2))", "one value is needed here"},
        {"y, a = sum(x, h)", "this is one value, and there are 2 names on the left"}}) {
    const Refusal refusal = rules_test::job_with(formula).refusal();
    BOOST_TEST(refusal.says(message), refusal);
    BOOST_TEST(refusal.place.starts_with("job.yaml:5:"));
  }
}

BOOST_AUTO_TEST_CASE(bounds_pass_through_nodes_that_move_elements) {
  const DimId n = dim("n", 100);
  const ops::Value digits = input("x", DType::kInt64, {n}) % 10;
  const auto moved = ops::bounds_of(graph, along("shift", digits * 2, n, {ops::int64_value(graph, 3)}) + 1);
  BOOST_TEST((moved && moved->least == 1 && moved->most == 19));
  const auto totals = ops::bounds_of(graph, along("cumsum", digits, n));
  BOOST_TEST((totals && totals->most >= 900));
}

BOOST_AUTO_TEST_CASE(a_value_is_broadcast_against_its_labels) {
  for (const auto& [formula, dims] : {std::pair{"y = mean(index(h), h, w, by=lab, into=g)", "[g]"},
                                      {"y = sum(1, by=lab, into=g)", "[g]"},
                                      {"y = median(index(h), h, by=lab, into=g)", "[w, g]"}}) {
    const Program bound = rules_test::job_with(formula).program();
    BOOST_TEST(bound.names_of(bound.arrays[bound.array_named({"y"})].dims) == dims);
  }
}

// Release 0.1 gave `index(w) + x` the dims [w, h].
BOOST_AUTO_TEST_CASE(an_order_of_dims_that_the_release_did_not_have_is_noted_where_it_shows) {
  BOOST_TEST(rules_test::has_new_order("y = index(w) + x"));
  BOOST_TEST(rules_test::has_new_order("t = index(w) + x\n  - compute: y = cumsum(t, h) * 2"));
  BOOST_TEST(!rules_test::has_new_order("y = x + index(w)"));
  BOOST_TEST(!rules_test::has_new_order("y = x * (index(w) + x)"));
  BOOST_TEST(!rules_test::has_new_order("y = sum(index(w) + x, h)"));
  BOOST_TEST(!rules_test::has_new_order("y = index(w) + x", "y: {file: out.h5, dims: [w, h]}"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail
