// A mistake in a job with a user's kernel is refused with its place and its cause.
#include <boost/test/unit_test.hpp>

#include "support/job_fixture.hpp"

namespace ferry::detail {
namespace {

constexpr const char* kSaxpyJob = R"(inputs:
  x: {file: in.h5, dims: [n]}
  y: {file: in.h5, dims: [n]}
outputs:
  z: {file: out.h5, like: x}
steps:
  - kernel: saxpy
    source: saxpy.cu
    args: [z, 2.5, x, y, n]
    threads: n
    split: n
)";

JobFixture saxpy_job(const std::string& yaml) {
  return {yaml,
          {{"x", zeros({100})}, {"y", zeros({100})}, {"short", zeros({7})}},
          {{"saxpy", "float*, float, float const*, float const*, int"}}};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(kernel_refusals)

BOOST_AUTO_TEST_CASE(the_job_without_a_mistake_is_one_pass) {
  BOOST_TEST(saxpy_job(kSaxpyJob).planned().plan.stages.size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_mistake_names_its_place_and_cause) {
  const std::vector<std::array<std::string, 4>> mistakes{
      {"threads:", "thraeds:", "10:5", "unknown key 'thraeds' in a kernel step; did you mean 'threads'?"},
      {"y: {", "y: {dataset: /short, ", "3:44", "the dim 'n' is 7 in 'y', but 100 in 'x'"},
      {"dims: [n]}\n  y", "dims: [n, m]}\n  y", "2:26", "has the shape (100), so 'dims' needs 1 name, not 2"},
      {"y: {", "y: {dtype: float64, ", "9:23", "is 'float const*', but 'y' is float64"},
      {"x, y, n]", "x, y]", "9:11", "takes 5 arguments, but 'args' has 4"},
      {"2.5, x", "x, x", "9:15", "is 'float', a number, but 'x' is an array"},
      {"[z, 2.5", "[n, 2.5", "9:12", "'n' is a number, not an array"},
      {"y, n]", "y, 2147483648]", "9:26", "2147483648 does not fit parameter 5 of saxpy, which is 'int'"},
      {"y, n]", "y, 1.5]", "9:26", "it takes a whole number"},
      {"y, n]", "y, m]", "9:26", "unknown name 'm'"},
      {"    threads: n\n", "", "7:13", "a kernel needs 'threads'"},
      {"threads: n", "threads: n\n    block: [64, 32]", "11:13", "more than the 1024 threads"},
      {"split: n", "split: m", "11:12", "unknown dim 'm'"},
      {"split: n", "split: n\n    writes: x", "12:13", "inputs are never changed"},
      {"like: x", "like: x, dtype: uint8, init: 256", "5:50", "256 does not fit 'z', which is uint8"},
      {"split: n", "split: n\n    tune: {}", "12:11", "'tune' needs from 1 to 64 'params'"},
  };
  for (const auto& [old, replacement, place, cause] : mistakes) {
    const Refusal found = saxpy_job(edited(kSaxpyJob, old, replacement)).refusal();
    BOOST_TEST(found.place == "job.yaml:" + place, found);
    BOOST_TEST(found.says(cause), found);
  }
}

BOOST_AUTO_TEST_CASE(wrap_needs_a_halo) {
  const Refusal found = saxpy_job(edited(kSaxpyJob, "split: n", "split: n\n    wrap: [n]")).refusal();
  BOOST_TEST(found.says("'n' is in 'wrap', so it needs"), found);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail
