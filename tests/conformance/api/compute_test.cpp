// Formulas in text.
#include "fixture.hpp"

namespace ferry {

BOOST_FIXTURE_TEST_SUITE(formulas, OnDevice)

BOOST_AUTO_TEST_CASE(each_family_gives_numpys_values) {
  const Ints values{5, 1, 4, 1, 9, 2, 6, 3};
  const Ints labels{7, 3, 7, 7};
  const std::map<std::string, NamedArray> arrays{{"x", {Array::borrow(values.data(), {2, 4}), {"h", "w"}}},
                                                 {"label", {Array::borrow(labels.data(), {4}), {"w"}}}};
  const std::map<std::string, std::vector<double>> expected{
      {"median(x, w)", {2.5, 4.5}},
      {"quantile(x, 0.25)", {1.75}},
      {"argmin(x, w)", {1, 1}},
      {"argsort(x, w)", {1, 3, 2, 0, 1, 3, 2, 0}},
      {"sort(x, w)", {1, 1, 4, 5, 2, 3, 6, 9}},
      {"cumsum(x, h)", {5, 1, 4, 1, 14, 3, 10, 4}},
      {"median(x, w, window=3)", {5, 4, 1, 1, 9, 6, 3, 3}},
      {"sum(x, w, window=32, mode='wrap')", {88, 88, 88, 88, 160, 160, 160, 160}},
      {"max(x, h, w, block=2, into=(a, b))", {9, 6}},
      {"sum(x, w, by=label, into=g)", {1, 10, 2, 18}},
      {"histogram(x, range=(0, 9), into=three)", {3, 3, 2}},
      {"roll(flip(x, h), w, 1)", {3, 9, 2, 6, 1, 5, 1, 4}},
      {"convolve(x, index(three), w)", {15, 11, 6, 9, 27, 20, 10, 15}},
      {"interp(take(x, h=1), w=index(three) + 0.5)", {5.5, 4, 4.5}},
      {"compress(x, where=x > 4, into=kept)", {5, 9, 6}},
      {"compress(x, where=x > 9, into=kept)", {}},
      {"searchsorted(2 * index(three), take(x, h=0))", {3, 1, 2, 1}},
      {"floor(random(three, seed=1))", {0, 0, 0}}};
  for (const auto& [formula, result] : expected)
    BOOST_TEST(stream.read<double>(stream.compute(formula, arrays, {{"three", 3}}).array) == result, formula);
}

BOOST_AUTO_TEST_CASE(a_result_has_dims_and_can_be_an_operand) {
  const NamedArray x{counting({2, 3}, Order::kFortran), {"h", "w"}};
  const NamedArray kept = stream.compute("compress(x, w, where=index(w) != 1, into=kept)", {{"x", x}});
  BOOST_TEST(kept.dims == (std::vector<std::string>{"h", "kept"}));
  BOOST_TEST(stream.read<int>(stream.compute("sum(y, kept)", {{"y", kept}}).array) == (Ints{2, 8}));
}

BOOST_AUTO_TEST_CASE(a_wrong_formula_is_refused) {
  const NamedArray x{counting({2, 3}), {"h", "w"}};
  REFUSED("a dim is needed here", stream.compute("sort(x, y)", {{"x", x}}));
  REFUSED("needs 2 names", stream.compute("x", {{"x", {x.array, {"h"}}}}));
  REFUSED("twice", stream.compute("x", {{"x", {counting({2, 2}), {"h", "h"}}}}));
  REFUSED("one name has one size", stream.compute("x", {{"x", x}}, {{"w", 4}}));
}

BOOST_AUTO_TEST_CASE(take_throws_beyond_an_edge) {
  const NamedArray x{counting({2, 3}), {"h", "w"}};
  BOOST_TEST(stream.read<int>(stream.compute("take(x, w=x // 2, h=1)", {{"x", x}}).array) == (Ints{3, 3, 4, 4, 5, 5}));
  const auto beyond = [&] { static_cast<void>(stream.compute("take(x, w=x - 1, h=1)", {{"x", x}})); };
  expect_error("take has the position", beyond, Status::kFailed);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry
