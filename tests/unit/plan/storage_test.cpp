#include <boost/test/unit_test.hpp>

#include "plan/gpu_buffers.hpp"
#include "plan/room.hpp"
#include "support/job_fixture.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kWaitingBytes = 4096 * kMebibyte;

// Each array has kWaitingBytes. A step that is cut along `a` cannot share a pass with one that is cut along `h`.
PlannedJob plan_on_a_card(const Strings& steps, double card, double host = 100, int ranks = 1, int workers = 4) {
  std::string text = R"(
inputs: {x: {file: in.h5, dims: [a, h, w]}}
scratch: {t: {like: x}, u: {like: x}}
outputs: {z: {file: out.h5, like: x}}
x-a: &a {kernel: k, code: c, threads: w, split: a}
x-h: &h {kernel: k, code: c, threads: w, split: h}
steps:)";
  for (const std::string& step : steps) text += "\n  - " + step;
  Machine machine = gpu_machine(kWaitingBytes, ranks, workers);
  machine.device_bytes = static_cast<std::size_t>(card * kWaitingBytes);
  machine.host_bytes = static_cast<std::size_t>(host * kWaitingBytes);
  return JobFixture{text, {{"x", zeros({1024, 1024, 1024})}}, {{"k", "float*, float const*, int"}}, machine}.planned();
}

std::vector<const Pass*> passes_to_place(const Plan& plan) {
  std::vector<const Pass*> passes;
  for_each_pass(plan.stages, [&](const Pass& pass, Index /*rounds*/) { passes.push_back(&pass); });
  return passes;
}

double part_on_card(const Pass& pass) {
  return static_cast<double>(pass.results.at(0).tiers.card) / static_cast<double>(pass.tiling.count());
}

const Strings kStepsAcrossCuts{"{<<: *a, args: [t, x, w]}", "{<<: *h, args: [z, t, w]}"};

}  // namespace

BOOST_AUTO_TEST_SUITE(storage)

BOOST_AUTO_TEST_CASE(an_array_fills_the_card_and_then_the_host) {
  const PlannedJob job = plan_on_a_card(kStepsAcrossCuts, 0.5, 0.4);
  const Pass& first = *passes_to_place(job.plan).at(0);
  const Tiers tiers = first.results.at(0).tiers;
  BOOST_TEST(part_on_card(first) > 0.25);
  BOOST_TEST(part_on_card(first) < 0.5);
  BOOST_TEST(tiers.host > 0);
  BOOST_TEST(tiers.card + tiers.host < first.tiling.count());
  BOOST_TEST((first.results[0].storages == std::vector{Storage::kScratch}));
}

BOOST_AUTO_TEST_CASE(ranks_keep_their_shares_of_an_array_on_their_cards) {
  const PlannedJob job = plan_on_a_card(kStepsAcrossCuts, 0.5, 100, 4);
  const auto passes = passes_to_place(job.plan);
  BOOST_TEST(passes.at(0)->results.at(0).tiers.card == ceil_div(passes[0]->tiling.count(), 4));
  BOOST_TEST(passes[0]->keeps_shares);
  BOOST_TEST(passes.at(1)->keeps_shares);
}

BOOST_AUTO_TEST_CASE(workers_make_room_for_an_array_only_if_it_needs_that) {
  const PlannedJob roomy = plan_on_a_card(kStepsAcrossCuts, 4, 100, 1, 16);
  const Pass& pass = *passes_to_place(roomy.plan).at(0);
  BOOST_REQUIRE(pass.workers > 2 * kWorkersToFeedAGpu);
  const PlannedJob tight =
      plan_on_a_card(kStepsAcrossCuts, 1 + (0.6 * static_cast<double>(pass.memory.device) / kWaitingBytes), 100, 1, 16);
  const Pass& fewer = *passes_to_place(tight.plan).at(0);
  BOOST_TEST(part_on_card(fewer) == 1);
  BOOST_TEST(fewer.workers < pass.workers);
  BOOST_TEST(fewer.workers >= kWorkersToFeedAGpu);
}

BOOST_AUTO_TEST_CASE(the_array_that_saves_most_gets_the_card) {
  // u would cross the bus five times. Of the three versions of t, two could take turns, and save two crossings each.
  const PlannedJob job =
      plan_on_a_card({"{<<: *a, args: [u, x, w]}", "{<<: *h, args: [t, u, w]}", "{<<: *a, args: [t, u, w]}",
                      "{<<: *h, args: [t, u, w]}", "{<<: *a, args: [t, u, w]}", "{<<: *a, args: [z, t, w]}"},
                     1.2);
  for (const Pass* pass : passes_to_place(job.plan)) {
    for (const Result& result : pass->results) {
      const std::string& name = job.program.arrays[result.array].name();
      if (name == "u") BOOST_TEST(result.tiers.card == pass->tiling.count());
      if (name == "t") BOOST_TEST(result.tiers.card < pass->tiling.count() / 4);
    }
  }
}

BOOST_AUTO_TEST_CASE(only_an_input_that_is_read_again_gets_a_cache) {
  const PlannedJob once = plan_on_a_card(kStepsAcrossCuts, 4);
  for (const Pass* pass : passes_to_place(once.plan)) BOOST_TEST(pass->caches.empty());
  const PlannedJob twice =
      plan_on_a_card({"{<<: *a, args: [t, x, w]}", "{<<: *h, args: [t, x, w]}", "{<<: *a, args: [z, t, w]}"}, 4);
  const auto passes = passes_to_place(twice.plan);
  BOOST_REQUIRE(passes.size() == 3U);
  BOOST_TEST(passes[0]->caches.at(0).is_lazy);
  BOOST_TEST(!passes[1]->caches.at(0).is_lazy);
  BOOST_TEST(passes[2]->dropped_caches.size() == 1U);
}

BOOST_AUTO_TEST_CASE(arrays_and_buffers_fit_together_in_every_round) {
  for (const double card : {0.1, 0.7, 1.3, 2.2, 3.1, 5.0}) {
    const PlannedJob job = plan_on_a_card(
        {"{repeat: 5, steps: [{<<: *a, args: [t, x, w]}, {<<: *h, args: [u, t, w]}]}", "{<<: *a, args: [z, u, w]}"},
        card, 1.5);
    // In a later round, the first pass has the input's cache, u, and t as it was and as it will be.
    const auto passes = passes_to_place(job.plan);
    const double cached = passes.at(0)->caches.empty() ? 0
                                                       : static_cast<double>(passes[0]->caches[0].tiers.card) /
                                                             static_cast<double>(passes[0]->caches[0].tiling.count());
    const double buffers = static_cast<double>(passes[0]->memory.device) / kWaitingBytes;
    BOOST_TEST(buffers + cached + (2 * part_on_card(*passes[0])) + part_on_card(*passes.at(1)) <= card);
    for (const Pass* pass : passes) {
      BOOST_TEST(pass->memory.device + pass->card_bytes <= job.plan.machine.device_bytes);
      BOOST_TEST(pass->memory.host + pass->held_bytes <= job.plan.machine.host_bytes);
    }
  }
}

BOOST_AUTO_TEST_CASE(room_agrees_with_a_plain_list) {
  constexpr std::size_t kMoments = 13;
  Room room(kMoments, 1000);
  std::vector<Index> plain(kMoments, 1000);
  for (std::size_t i = 0; i < 200; ++i) {
    const auto [first, last] = std::minmax({i * 7 % kMoments, i * i % kMoments});
    BOOST_TEST(room.least({first, last}) == std::ranges::min(std::span(plain).subspan(first, last - first + 1)));
    const Index change = static_cast<Index>(i * 31 % 17) - 9;
    room.add({first, last}, change);
    for (std::size_t at = first; at <= last; ++at) plain[at] += change;
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail
