#include "job/load.hpp"
#include "core/checked.hpp"

#include <boost/test/unit_test.hpp>
#include <cstdlib>

#include "../refusal.hpp"

namespace ferry::detail {
namespace {

Job load(const std::string& text, const Params& overrides = {}) { return parse_job(text, "dir/job.yaml", overrides); }
std::string error_in(const std::string& text, const Params& overrides = {}) {
  return refusal([&] { load(text, overrides); });
}

}  // namespace

BOOST_AUTO_TEST_CASE(n_and_y_are_names_and_one_item_is_a_list) {
  const Job job = load("inputs: {y: {file: a.h5, dims: n}}\nsteps: {kernel: k, code: c, args: y, split: n}");
  BOOST_TEST(job.name == "job");
  BOOST_TEST(job.arrays.at(0).dataset.value == "/y");
  BOOST_TEST(checked(job.arrays.at(0).dims).value.at(0).value == "n");
  BOOST_TEST(job.kernels.at(0).args.value.at(0).source == "y");
}

BOOST_AUTO_TEST_CASE(merged_keys_give_way_to_own_ones_and_to_earlier_merges) {
  const Job job = load(R"(
x-a: &a {file: a.h5, dtype: int8}
x-b: &b {file: b.h5, dataset: /b, dtype: int16}
inputs: {x: {<<: [*a, *b], dtype: int32}})");
  BOOST_TEST(job.arrays.at(0).file.value == "a.h5");
  BOOST_TEST(job.arrays.at(0).dataset.value == "/b");
  BOOST_TEST((job.arrays.at(0).type == DType::kInt32));
}

BOOST_AUTO_TEST_CASE(params_and_the_environment_fill_in_strings_once) {
  ::setenv("FERRY_TEST_ROOT", "/data/$raw", 1);
  const std::string text = R"(
params: {out: "${scan.dir}/${scan.stem}_$gain$$.h5", scan: $FERRY_TEST_ROOT/a.b.h5, gain: 2}
outputs: {z: {file: $out}})";
  BOOST_TEST(load(text).arrays.at(0).file.value == "/data/$raw/a.b_2$.h5");
  BOOST_TEST(load(text, {{"scan", "$gain, {x}.h5"}}).arrays.at(0).file.value == "./$gain, {x}_2$.h5");
}

BOOST_AUTO_TEST_CASE(a_bom_crlf_and_comments_change_nothing) {
  const Job clean = load("steps:\n  - kernel: k\n    code: |\n      a\n      b\n");
  const Job saved = load("\xEF\xBB\xBF# caf\xE9\r\nsteps:\r\n  - kernel: k\r\n    code: |\r\n      a\r\n      b\r\n");
  BOOST_TEST(saved.resolved == clean.resolved);
  BOOST_TEST(saved.kernels.at(0).code.place.line == 5);
}

BOOST_AUTO_TEST_CASE(each_mistake_is_refused_at_its_place) {
  // clang-format off
  for (const auto& [text, expected] : {
           std::pair{"inputs: {}\nstpes: []", "dir/job.yaml:2:1: error: unknown key 'stpes' in the job; did you mean 'steps'?"},
           {"name: a\nname: b", "2:1: error: the key 'name' appears twice"},
           {"version: 2\nnovelty: 1", "1:10: error: this job has version 2, and this ferry reads version 1; upgrade"},
           {"params: {a: }", "the param 'a' has no value; add --set a=VALUE"},
           {"params: {a: $b, b: $a}", "depends on itself"},
           {"name: $no_such_name", "1:7: error: 'no_such_name' is neither a param nor an environment variable"},
           {"outputs: {z: {file: ${a}.h5}}", "needs quotes"},
           {"inputs: {x: {file: a,b.h5}}", "needs quotes"},
           {"inputs: {x: {file: a.h5, dims: [n, n]}}", "1:36: error: 'n' appears twice"},
           {"inputs: {x: {values: [[1, 2], [3]]}}", "must all have one length"},
           {"inputs: {x: {file: a.h5, dtype: double}}", "write float64"},
           {"steps: [{kernel: k, code: c, source: k.cu}]", "exactly one of"},
           {"steps: [{kernel: k, code: c, tune: {}}]", "'tune' needs from 1 to 64 'params'"},
           {",name: a", "does not start with a key"},
           {"name: a\n---\nname: b", "3:1: error: a job file holds one YAML document"},
           {"# nothing", "the job file is empty"},
           {"name: &a [*a]", "nested more than 64"}}) {
    BOOST_TEST(holds(error_in(text), expected), text << " gave " << error_in(text));
  }
  // clang-format on
  BOOST_TEST(holds(error_in("params: {gain: 1}", {{"gian", "2"}}),
                   "--set gian: the job has no such param; did you mean 'gain'?"));
}

BOOST_AUTO_TEST_CASE(aliases_cannot_blow_a_job_up) {
  std::string text = "x-0: &a0 [1, 1, 1, 1]\n";
  for (int i = 1; i < 30; ++i) text += fmt::format("x-{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  BOOST_TEST(holds(error_in(text + "inputs: {x: {values: *a29}}"), "more than 200000 values"));
}

}  // namespace ferry::detail
