// Jobs that find lengths, taken from segment to segment by a runner that makes their findings up.
#include "bind/segments.hpp"

#include <boost/test/unit_test.hpp>

#include "job/load.hpp"
#include "support/job_fixture.hpp"

namespace ferry::detail::segments_test {

std::string job_with(const std::string& steps) {
  return "inputs: {x: {file: in.h5, dims: [n]}}\noutputs: {z: {file: out.h5}}\nsteps:\n" + steps;
}

/// Each search finds the next of `lengths`, and no `until` holds.
struct Walk {
  Walk(const std::string& steps, Shape given)
      : job(parse_job(job_with(steps), "job.yaml")),
        lengths(std::move(given)),
        binder(program, job, {{"x", {{1000}, DType::kFloat64}}}, {}, trial) {}

  // All that the condition keeps are in the first slab, which is the only one.
  [[nodiscard]] SourcePtr contents(ArrayId id) const {
    const Array& array = program.arrays.at(id);
    if (array.type != DType::kInt64) return constant(array.info(), {});
    return in_memory(array.info(), std::vector<Number>{Integer{lengths.at(searches - 1)}});
  }

  void run() {
    const auto note = [&] {
      segments.push_back(program);
      paths.push_back(binder.path());
      if (program.segment.find) ++searches;
    };
    binder.run_to_last({.run = note, .contents = [&](ArrayId id) { return contents(id); }});
    note();
  }

  [[nodiscard]] Index length_of(const std::string& dim) const { return program.dims[program.dim_named({dim})].size; }

  Job job;
  Shape lengths;
  Program program;
  TrialLength trial;
  SegmentBinder binder;
  std::size_t searches = 0;
  std::vector<Program> segments;
  std::vector<Shape> paths;
};

bool reads(const Program& segment, const std::string& name) {
  const ArrayId id = segment.array_named({name});
  return std::ranges::any_of(segment.steps, [&](const Step& step) {
    return step.tiled.contains(id) || step.whole.contains(id) || step.gathered.contains(id);
  });
}

std::size_t kept_bytes(const Program& segment) {
  std::size_t bytes = 0;
  for (const Step& step : segment.steps) {
    for (const ArrayId id : step.writes) bytes += segment.segment.kept.contains(id) ? segment.arrays[id].bytes() : 0;
  }
  return bytes;
}

const std::string kLoop =
    "  - compute: t = float64(0)\n"
    "  - repeat: 3\n"
    "    steps:\n"
    "      - compute: z = compress(x, where=x > t, into=k)\n"
    "      - compute: t = t + sum(z)\n";

BOOST_AUTO_TEST_SUITE(segments)

BOOST_AUTO_TEST_CASE(a_job_that_finds_nothing_is_one_segment) {
  const Walk walk("  - repeat: 2\n    steps: [{compute: 'z = sum(x, by=index(n) % 3, into=g)'}]\n", {});
  BOOST_TEST(walk.program.segment.is_last);
  BOOST_TEST(walk.length_of("g") == 3);
}

BOOST_AUTO_TEST_CASE(what_follows_a_search_is_bound_for_the_true_length) {
  Walk walk("  - compute: c = compress(x, where=x > 0, into=k)\n  - compute: z = sum(c, k, block=7, into=b)\n", {21});
  BOOST_TEST(walk.program.segment.find.value_or(Segment::Find{}).bound == 1000);
  walk.run();
  BOOST_TEST(walk.segments.size() == 2U);
  BOOST_TEST(walk.length_of("b") == 3);
  BOOST_TEST(!walk.program.is_outline);
}

BOOST_AUTO_TEST_CASE(a_heavy_value_is_kept_and_an_elementwise_one_is_not) {
  constexpr std::size_t kMaskAndCount = 1000 + 8;
  const auto walk_with = [](const std::string& value) {
    Walk walk("  - compute: y = " + value + "\n  - compute: z = compress(y, where=y > 0, into=k)\n", {5});
    walk.run();
    return std::pair(kept_bytes(walk.segments[0]) - kMaskAndCount, reads(walk.segments[1], "x"));
  };
  BOOST_TEST((walk_with("2 * x") == std::pair(std::size_t{0}, true)));
  BOOST_TEST((walk_with("x - max(x)") == std::pair(std::size_t{8}, true)));
  BOOST_TEST((walk_with("cumsum(x) + sort(x)") == std::pair(std::size_t{8000}, false)));
  BOOST_TEST((walk_with("float32(sort(x))") == std::pair(std::size_t{4000}, false)));
}

BOOST_AUTO_TEST_CASE(rounds_have_their_own_lengths_and_the_program_does_not_grow) {
  Walk walk(kLoop, {500, 0, 700});
  walk.run();
  BOOST_REQUIRE(walk.segments.size() == 8U);
  BOOST_TEST(walk.length_of("k") == 700);
  BOOST_TEST(walk.segments[6].arrays.size() == walk.segments[2].arrays.size());
  BOOST_TEST(std::ranges::is_sorted(walk.paths));
  const Segment& second_round = walk.segments[3].segment;
  BOOST_TEST((second_round.stale == std::set{walk.program.array_named({"z"})}));
  BOOST_TEST(second_round.inherited.contains(walk.program.array_named({"t"})));
}

BOOST_AUTO_TEST_CASE(a_path_leads_back_to_its_segment) {
  Walk first(kLoop, {500, 0, 700});
  first.run();
  Walk again(kLoop, {700});
  again.searches = 1;
  again.binder.skip_to(first.paths[6], [&](ArrayId id) { return again.contents(id); });
  BOOST_TEST(again.binder.path() == first.paths[6]);
  BOOST_TEST(again.length_of("k") == 700);
  BOOST_TEST(again.program.steps.size() == first.segments[6].steps.size());

  BOOST_CHECK_THROW(Walk(kLoop, {}).binder.skip_to(first.paths[6], [](ArrayId) { return SourcePtr(); }), Error);
  BOOST_CHECK_THROW(Walk(kLoop, {}).binder.skip_to({3}, [](ArrayId) { return SourcePtr(); }), Error);
}

BOOST_AUTO_TEST_CASE(each_statement_is_bound_once_however_many_lengths_there_are) {
  const auto steps_for = [](int count) {
    std::string steps = "  - compute: c0 = x\n";
    for (int i = 1; i <= count; ++i)
      steps += fmt::format("  - compute: c{0} = compress(c{1}, where=c{1} > mean(c{1}), into=k{0})\n", i, i - 1);
    Walk walk(steps + fmt::format("  - compute: z = c{}\n", count), Shape(static_cast<std::size_t>(count), 900));
    walk.run();
    std::size_t all = 0;
    for (const Program& segment : walk.segments) all += segment.steps.size();
    return all;
  };
  BOOST_TEST(steps_for(60) <= 4 * steps_for(20));
}

BOOST_AUTO_TEST_CASE(an_array_cannot_shrink_or_be_used_before_its_dim_is_made) {
  const auto refusal = [](const std::string& steps) {
    return JobFixture{job_with(steps), {{"x", zeros({100})}}}.refusal();
  };
  const Refusal shrinking = refusal("  - compute: z = x\n  - compute: z = compress(z, where=z > 0, into=k)\n");
  BOOST_TEST(shrinking.says("An array cannot shrink"), shrinking);
  const Refusal early = refusal(edited(kLoop, "x > t", "x > sum(z)"));
  BOOST_TEST(early.says("'z' is used before"), early);
}

BOOST_AUTO_TEST_CASE(only_what_every_trial_length_refuses_is_a_mistake) {
  const std::vector<Index> limits = trial_limits(TrialOrder::kLargest);
  const TrialOutcome outcome = try_lengths(limits, [](TrialLength& trial) {
    if (trial.within(1000) > 100) refuse({"job.yaml", 1, 1}, "too long");
  });
  BOOST_TEST((!outcome.is_largest && outcome.limit <= 100 && outcome.first_refusal));

  const auto mistaken = [](TrialLength& trial) {
    if (trial.within(1000) < 2) refuse({"job.yaml", 1, 1}, "too short");
    refuse({"job.yaml", 2, 1}, "a mistake");
  };
  BOOST_CHECK_EXCEPTION(try_lengths(limits, mistaken), Error,
                        [](const Error& error) { return error.place().line == 2; });

  int attempts = 0;
  BOOST_CHECK_THROW(try_lengths(limits, [&](TrialLength&) { refuse({}, "attempt {}", ++attempts); }), Error);
  BOOST_TEST(attempts == 1);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail::segments_test
