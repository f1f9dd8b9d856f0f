#include "expr/evaluate.hpp"

#include <boost/test/unit_test.hpp>

#include "../refusal.hpp"

namespace ferry::detail {
namespace {

std::string value_of(const std::string& source) {
  return to_string(
      evaluate(parse_expr(source, {"job.yaml", 3, 7}), [](const Expr&, const ExprNode&) { return Integer{10}; }));
}

}  // namespace

// The expected values are Python's.
BOOST_AUTO_TEST_CASE(scalar_arithmetic_is_pythons) {
  // clang-format off
  for (const auto& [source, expected] : {
           std::pair{"1 + 2 * 3", "7"}, {"-2 ** 2", "-4"}, {"2 ** 3 ** 2", "512"}, {"2 ** -1", "0.5"}, {"7 / 2", "3.5"},
           {"-7 // 2", "-4"}, {"-7 % 3", "2"}, {"7 % -3", "-2"}, {"-7.5 // 2", "-4"}, {"-7.5 % 2", "0.5"},
           {"1 << 2 + 1", "8"}, {"6 & 3 | 8 ^ 1", "11"}, {"~5", "-6"}, {"n - 3 - 2", "5"}, {"1 < 2 and not 3 < 2", "1"},
           {"0 and 1 / 0", "0"}, {"min(n, 3, 4) + max(1, 2.5)", "5.5"}, {"ceil(n / 4)", "3"}, {"1e3-1", "999"},
           {"2 ** 64 + 1", "18446744073709551617"}, {"n.total * (2 + 1)", "30"}}) {
    BOOST_TEST(value_of(source) == expected, source);
  }
  // clang-format on
}

// The expected values are NumPy's, and Python's where an integer is too large for that.
BOOST_AUTO_TEST_CASE(scalar_expressions_have_the_functions_of_formulas) {
  // clang-format off
  for (const auto& [source, expected] : {
           std::pair{"hypot(3, 4)", "5"}, {"degrees(atan2(1, 0))", "90"}, {"cbrt(-8)", "-2"}, {"sign(-n)", "-1"},
           {"fmod(-7, 3)", "-1"}, {"mod(-7, 3)", "2"}, {"round(2.5) << 1", "4"}, {"trunc(-2.7) & 3", "2"},
           {"clip(n, 2, 7)", "7"}, {"where(n > 10, 1 / 0, 3)", "3"}, {"logical_xor(n, 0.5)", "0"}, {"logical_and(2, 3)", "1"},
           {"isnan(min(1, sqrt(-1)))", "1"}, {"isnan(max(sqrt(-1), 1))", "1"}, {"fmin(sqrt(-1), 2)", "2"},
           {"square(2 ** 40) - power(2, 80)", "0"}, {"abs(-2 ** 64 - 1)", "18446744073709551617"},
           {"max(1, 2 ** 64 + 1, 3)", "18446744073709551617"}, {"floor(2 ** 64 + 1)", "18446744073709551617"}}) {
    BOOST_TEST(value_of(source) == expected, source);
  }
  // clang-format on
  BOOST_TEST(holds(refusal([] { value_of("fmod(2 ** 64, 3)"); }), "too large for fmod"));
  BOOST_TEST(holds(refusal([] { value_of("min(n)"); }), "min takes 2 arguments or more, not 1"));
  BOOST_TEST(holds(refusal([] { value_of("median(n)"); }), "only elementwise ones"));
}

BOOST_AUTO_TEST_CASE(a_bad_expression_is_refused_with_a_caret) {
  BOOST_TEST(refusal([] { value_of("n // (n - 10)"); }) ==
             "job.yaml:3:7: error: division by zero\n    n // (n - 10)\n      ^");
  BOOST_TEST(holds(refusal([] { value_of("min(n"); }), "needs quotes"));
  BOOST_TEST(holds(refusal([] { value_of("2.5f"); }), "leave out the suffix"));
  BOOST_TEST(holds(refusal([] { value_of("sqr(2)"); }), "did you mean 'sqrt'"));
  BOOST_TEST(holds(refusal([] { value_of("9 ** 9 ** 9"); }), "too large"));
  BOOST_TEST(holds(refusal([] { value_of("1 < n < 3"); }), "cannot be chained"));
}

BOOST_AUTO_TEST_CASE(length_and_nesting_have_limits) {
  std::string chain = "1";
  for (int i = 0; i < 2000; ++i) chain += "+1";
  BOOST_TEST(holds(refusal([&] { value_of(chain); }), "nested more than 200"));
  BOOST_TEST(holds(refusal([] { value_of(std::string(9000, '(')); }), "nested more than 200"));
  BOOST_TEST(holds(refusal([] { value_of(std::string(10001, '1')); }), "at most 10000 characters"));
}

}  // namespace ferry::detail
