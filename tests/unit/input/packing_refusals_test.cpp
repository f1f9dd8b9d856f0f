// A job that may have packed its output by hand must say whether it has.
#include <boost/test/unit_test.hpp>

#include "support/job_fixture.hpp"

namespace ferry::detail {

BOOST_AUTO_TEST_SUITE(packing_refusals)
namespace {

Refusal refusal_of(const std::string& formulas) {
  std::string text = R"(
inputs:
  x: {file: in.h5, dims: [n]}
  bits: {values: 4}
outputs:
  y: {file: out.nc, dtype: int32, attrs: {scale_factor: 0.25}}
steps:)";
  for (const std::string& formula : split(formulas, ";")) text += "\n  - compute: " + formula;
  return JobFixture{text, {{"x", zeros({10})}}}.refusal();
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_scale_that_the_job_computes_is_a_sign_of_packing) {
  for (const char* formulas :
       {"y = x * sqrt(16)", "step = 1 / sqrt(2 ** bits); y = x / step", "y = x / max(abs(x)) * 32767",
        "low = min(x); step = (max(x) - low) / (2 ** 16 - 2); y = (x - low) / step",
        "gain = 255 / (nanmax(x) - nanmin(x)); y = clip(gain * (x - nanmin(x)), 0, 255)",
        "y = 65535 * (x - min(x)) / (max(x) - min(x) + 1e-9) - 32768"}) {
    const Refusal found = refusal_of(formulas);
    BOOST_TEST(found.says("may be packed already"), formulas << ": " << found);
  }
}

BOOST_AUTO_TEST_CASE(ratios_and_percentages_are_packed) {
  for (const char* formulas :
       {"y = x * sqrt(2)", "y = x / max(x)", "y = 100 * (x - min(x)) / (max(x) - min(x))",
        "y = 1000 * (x - mean(x)) / std(x)", "y = 1000 * (x - min(x))", "y = 1000 * x / max(x, n, window=3)"}) {
    const Refusal found = refusal_of(formulas);
    BOOST_TEST(found.message.empty(), formulas << ": " << found);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail
