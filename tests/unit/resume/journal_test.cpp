#include "resume/journal.hpp"

#include <boost/test/unit_test.hpp>

#include "resume/earlier_formats.hpp"
#include "support/job_fixture.hpp"

namespace ferry::detail::journal_test {

struct Folder {
  TemporaryFolder folder{fs::temp_directory_path() / "journal"};

  [[nodiscard]] std::optional<Journal> read(const std::string& text) const {
    write_file(folder.path() / "journal", text);
    return read_journal(folder.path() / "journal");
  }

  [[nodiscard]] Checkpoint last_of(const std::string& text) const {
    const Journal journal = read(text).value_or(Journal{});
    BOOST_REQUIRE(journal.checkpoint.has_value());
    return journal.checkpoint.value_or(Checkpoint{});
  }
};

std::string line(const std::string& json) { return digest(json) + " " + json + "\n"; }

std::string header(int format) {
  return line(fmt::format(
      R"({{"format":{},"id":"1","provenance":{{"fingerprint":"","inputs":"","job":"","kernels":""}}}})", format));
}

Checkpoint after(Index tiles) {
  Checkpoint checkpoint;
  checkpoint.tiles = tiles;
  return checkpoint;
}

// The releases wrote these for the job below, after 11 of its 15 tiles.
constexpr std::string_view kFormat2 =
    R"({"arrays":[],"done":{"ranges":[{"first":0,"last":11}]},"finished":[],"first_step":0,"is_last":false,)"
    R"("lengths":[[0,{"":7160}]],"machine_revision":3,"model_revision":3,"passes":"61130721f93601f82ffb2f146c472d40",)"
    R"("position":[0],"results":[],"run":0,"settings":"--device cpu","sums":[],"tiles":0,"tiling":{"axes":)"
    R"([{"dim":0,"length":5,"margin":0},{"dim":1,"length":7,"margin":0}],"followers":[],"sizes":[24,20]}})";
constexpr std::string_view kFormat1 =
    R"({"arrays":[],"done":{"ranges":[{"first":0,"last":11}]},"finished":[],"first_step":0,"is_last":false,)"
    R"("lengths":[[0,{"":7024}]],"passes":"1c80d51c74cbbe2e7089c858f8d8edc7",)"
    R"("position":[0],"results":[],"run":0,"settings":"--device cpu","tiles":0,"tiling":{"axes":)"
    R"([{"dim":0,"length":5,"margin":0},{"dim":1,"length":7,"margin":0}],"followers":[],"sizes":[24,20]}})";

PlannedJob job_of(const std::string& formula) {
  const std::string start = "inputs: {x: {file: in.h5, dims: [h, w]}}\noutputs: {z: {file: out.h5}}\n";
  return JobFixture{start + "tile: {h: 5, w: 7}\nsteps:\n  - compute: " + formula,
                    {{"x", zeros({24, 20}, DType::kUint32)}}}
      .planned();
}

BOOST_FIXTURE_TEST_SUITE(journal, Folder)

BOOST_AUTO_TEST_CASE(a_checkpoint_comes_back_as_it_was) {
  const Tiling tiling = std::get<Pass>(job_of("z = x").plan.stages[0]).tiling;
  Checkpoint written;
  static_cast<RunState&>(written) = {.run = 2,
                                     .position = {1, 7, 0},
                                     .first_step = 4,
                                     .tiling = tiling,
                                     .done = {{{0, 3}, {8, 9}}},
                                     .results = {{3, "run2.1"}},
                                     .tiles = 40,
                                     .arrays = {{1, {"run1.0", tiling}}},
                                     .finished = {5},
                                     .boxes = {{6, {{{{0, 7}, {5, 13}}}}}}};
  written.device = "cuda";
  written.settings = "--tile h=\xff";
  written.plan = {"digest", {{4, tiling}}, {{6, "z"}}, {5, 6}};
  written.work = {{{0, {{"", 100}}}}, {{0, {UINT64_MAX}}}, {"uint32"}, {{"module.py", "1"}}};
  const Checkpoint found = last_of(journal_line(JournalHeader{}) + journal_line(written));
  BOOST_TEST((found.run == 2 && found.position == Shape{1, 7, 0} && found.first_step == 4U && found.tiles == 40));
  BOOST_TEST((found.tiling == tiling && found.arrays.at(1).tiling == tiling && found.plan.sums.at(4) == tiling));
  BOOST_TEST((found.done.ranges == written.done.ranges && found.finished == written.finished));
  BOOST_TEST((found.boxes.at(6).boxes == std::vector<Box>{{{0, 7}, {5, 13}}}));
  BOOST_TEST((found.scratch_files() == std::set<std::string>{"run1.0", "run2.1"}));
  BOOST_TEST((found.device == "cuda" && found.settings == written.settings));
  BOOST_TEST((found.plan.digest == "digest" && found.plan.outputs.at(6) == "z" && found.plan.coupled.size() == 2));
  BOOST_TEST((found.work.lengths == written.work.lengths && found.work.checksums == written.work.checksums &&
              found.work.imported == written.work.imported && found.work.layouts == written.work.layouts));
}

BOOST_AUTO_TEST_CASE(a_line_that_is_torn_anywhere_costs_only_itself) {
  const std::string whole = journal_line(JournalHeader{}) + journal_line(after(1));
  const std::string last = journal_line(after(2));
  for (std::size_t length = 0; length < last.size(); ++length) {
    BOOST_TEST(last_of(whole + last.substr(0, length)).tiles == 1);
    BOOST_TEST(last_of(whole + std::string(last).replace(length, 1, "\xa5")).tiles == 1);
  }
  BOOST_TEST(last_of(whole + last).tiles == 2);
  BOOST_TEST(read(whole + "torn").value_or(Journal{}).bytes == whole.size());
  BOOST_TEST(!read(whole.substr(0, 50)));
}

BOOST_AUTO_TEST_CASE(a_later_format_and_other_json_are_refused) {
  const auto says = [](const char* text) {
    return [text](const Error& error) { return error.message().find(text) != std::string::npos; };
  };
  BOOST_CHECK_EXCEPTION(void(read(header(kJournalFormat + 1))), Error, says("upgrade"));
  BOOST_CHECK_EXCEPTION(void(read(header(kJournalFormat) + line("{}"))), Error, says("is no journal"));
}

BOOST_AUTO_TEST_CASE(earlier_formats_keep_their_tiles_as_boxes_only_under_the_same_plan) {
  for (const auto& [format, text] : {std::pair{1, kFormat1}, {2, kFormat2}}) {
    const Checkpoint earlier = last_of(header(format) + line(std::string(text)));
    BOOST_TEST((earlier.format == format && earlier.device == "cpu" && earlier.settings.empty()));

    const auto [program, plan] = job_of("z = 5 * x");
    const Checkpoint now = migrated(earlier, program, plan).checkpoint.value_or(Checkpoint{});
    BOOST_TEST(now.done.count() == 11);
    const std::vector<Box> expected{{{0, 0}, {15, 20}}, {{15, 0}, {5, 14}}};
    BOOST_TEST((now.boxes.at(program.array_named({"z"})).boxes == expected));

    // The first needs a halo that those tiles lack, and the second has other passes.
    for (const char* formula : {"z = shift(x, h, 1)", "z = x - max(x)"}) {
      const PlannedJob other = job_of(formula);
      BOOST_TEST(!migrated(earlier, other.program, other.plan).checkpoint, formula);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail::journal_test
