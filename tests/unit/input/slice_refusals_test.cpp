// Slices that could be taken for something else are refused.
#include <boost/test/unit_test.hpp>

#include "support/job_fixture.hpp"

namespace ferry::detail {

BOOST_AUTO_TEST_SUITE(slice_refusals)
namespace {

Refusal refusal_of(const std::string& slice, const std::string& dim, Index size) {
  const std::string text = R"(
inputs:
  k: {file: in.h5, dims: DIM}
  x: {file: in.h5, dims: DIM, slice: {DIM: "SLICE"}}
outputs: {z: {file: out.h5, like: x, init: x}})";
  const FoundDataset column = zeros({size}, DType::kInt64);
  return JobFixture{edited(edited(text, "DIM", dim), "SLICE", slice), {{"k", column}, {"x", column}}}.refusal();
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_condition_that_cannot_be_meant_or_planned_is_refused) {
  const std::vector<std::pair<std::string, std::string>> conditions{
      {"max(k, 2) < 3", "use maximum"},
      {"min(k, n, 1) > 0", "a dim is needed here"},
      {"max(k)", "a value for each index of 'n'"},
      {"k > median(k)", "use compress"},
      {"max(k, n, window=3) > 0", "use compress"},
      {"n > 2", "index(n) to count along it, or n.total"},
      {"k > n", "'n' is a dim, and no number"},
  };
  for (const auto& [condition, words] : conditions) {
    const Refusal found = refusal_of(condition, "n", 5);
    BOOST_TEST(found.says(words), condition << ": " << found);
  }
}

BOOST_AUTO_TEST_CASE(a_date_in_a_slice_is_refused) {
  const std::vector<std::pair<std::string, std::string>> dates{
      {"1999-06-01:2004-01-01", "n"}, {"1999-12-31", "n"},         {"1999-06:", "n"},
      {"2000/01/01:", "n"},           {":31-12-2004", "n"},        {"1999-06-01T12:00", "n"},
      {"k > 2000-01-01", "n"},        {"1999-12:2004-10", "time"}, {"1999-6-1:", "time"},
      {"19990601:20040101", "time"},
  };
  for (const auto& [slice, dim] : dates) {
    const Refusal found = refusal_of(slice, dim, 3000);
    BOOST_TEST(found.says("looks like a date"), slice << ": " << found);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail
