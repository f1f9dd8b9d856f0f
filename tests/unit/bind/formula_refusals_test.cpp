// A wrong formula is refused with its place, its cause and the form that works.
#include <boost/test/unit_test.hpp>

#include "support/job_fixture.hpp"

namespace ferry::detail {

BOOST_AUTO_TEST_SUITE(formula_refusals)
namespace {

// The formula starts at 6:14.
std::string job_of(const std::string& formula, const std::string& inputs, const std::string& sizes = "two: 2, m: 4",
                   const std::string& output = "") {
  return fmt::format("sizes: {{{}}}\ninputs: {{{}}}\noutputs:\n  z: {{file: out.h5, {}}}\nsteps:\n  - compute: {}\n",
                     sizes, inputs, output, formula);
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_mistake_gets_a_caret) {
  const std::vector<std::tuple<std::string, std::size_t, std::string>> mistakes{
      {"z = 2 * imgae", 8, "unknown name 'imgae'; did you mean 'image'?"},
      {"z = sqrtt(image)", 4, "unknown function 'sqrtt'; did you mean 'sqrt'?"},
      {"z = sum(image, hh)", 15, "did you mean 'h'?"},
      {"z = sum(sum(image, h), h)", 23, "the value has no dim 'h'; its dims are [w]"},
      {"z = max(image, 0)", 15, "use maximum"},
      {"z = sum(image, axis=0)", 20, "write sum(x, h)"},
      {"z = image * 0.5 & 1", 16, "bitwise_and does not take float64"},
      {"z = (image > 1) - (image > 2)", 16, "subtract does not take bool and bool"},
      {"z = image + 256", 10, "256 does not fit uint8"},
      {"z = image ** -1", 10, "negative integer power"},
      {"z = shift(image, h, image)", 20, "a whole number"},
      {"z = rfft(image, w, h)", 4, "has the dim 'h' already"},
      {"z = z + 1", 4, "'z' is used before"},
      {"image = 1", 0, "inputs are never changed"},
      {"z == 1", 2, "NAME = EXPRESSION"},
  };
  for (const auto& [statement, caret, cause] : mistakes) {
    const Refusal found =
        JobFixture{job_of(statement, "image: {file: in.h5, dims: [h, w]}"), {{"image", zeros({3, 4}, DType::kUint8)}}}
            .refusal();
    const Strings lines = split(found.message, "\n");
    BOOST_TEST_REQUIRE(lines.size() == 3U, statement << ": " << found);
    BOOST_TEST(found.place == "job.yaml:6:14", found);
    BOOST_TEST(lines[0].find(cause) != std::string::npos, found);
    BOOST_TEST(trim(lines[1]) == statement, found);
    BOOST_TEST(lines[2].find('^') - lines[1].find(statement) == caret, found);
  }
}

BOOST_AUTO_TEST_CASE(a_wrong_call_gets_its_place_and_the_form_that_works) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"x[0]", "take("},
      {"x.mean(w)", "mean(x"},
      {"np.mean(x)", "mean("},
      {"percentile(x, 90)", "quantile(x, 0.9"},
      {"median_filter(x, 3)", "window=N"},
      {"median(x, axis=0)", "without axis="},
      {"median(x, w, windw=3)", "window"},
      {"median(x, 'w')", "no quotes"},
      {"median(x * 1j, w)", "take real(x)"},
      {"quantile(x, 90, w)", "the 90th percentile is 0.9"},
      {"quantile(x, w)", "q comes before the dims"},
      {"argmax(x, h, w)", "argmax(x, DIM)"},
      {"argmax(x, w, window=3)", "takes no window="},
      {"sort(x)", "sort(x, DIM)"},
      {"mean(x, w, window=0)", "from 1 to"},
      {"mean(x, w, window=2.5)", "whole number"},
      {"mean(x, h, w, window=(1, 2, 3))", "one for each of [h, w]"},
      {"mean(x, w, window=3, block=2)", "cannot be combined"},
      {"mean(x, w, window=3, mode=wrap)", "with its quotes"},
      {"mean(x, w, window=3, mode='nearest')", R"("edge")"},
      {"mean(x, w, window=3, fill=0)", R"(mode="constant")"},
      {"mean(x, w, mode='wrap')", "needs window="},
      {"mean(x, w, block=2)", "into=(hh, ww)"},
      {"mean(x, w, block=2, into=two)", "make 4 blocks"},
      {"mean(x, w, by=index(w))", "into=NEW_DIM"},
      {"mean(x, w, by=x, into=two)", "labels are integers"},
      {"mean(x, w, by=w, into=two)", "is a dim"},
      {"mean(x, by=int8(x), into=new)", "must then have one dim"},
      {"histogram(x, range=(1, 0), into=two)", "lower end"},
      {"histogram(x, range=(0, 1), into=new)", "give it one in 'sizes'"},
      {"convolve(x, x, w)", "a dim for each of [w]"},
      {"take(x, k=0)", "its dims are [h, w]"},
      {"take(x, w=0.5)", "interp"},
      {"take(x, w=x > 0)", "compress("},
      {"sel(x, w=3)", "no coordinates"},
      {"searchsorted(x, 3)", "one dim"},
      {"compress(x, h, where=x > 0, into=new)", "the condition has [w]"},
      {"compress(x, h, w, into=new)", "where= is missing"},
      {"compress(x, h, w, where=x > 0, into=two)", "has a size already"},
      {"compress(x, where=x > 0, into=new) + compress(x, where=x < 0, into=new)", "share their condition"},
      {"fft(x, (h, w), two)", "as many new dims"},
      {"random(h)", "seed= is missing"},
      {"random(h, seed=-1)", "from 0 to 2^64 - 1"},
      {"poisson(-1, seed=1)", "0 or more"},
  };
  for (const auto& [formula, remedy] : mistakes) {
    const Refusal found =
        JobFixture{job_of("z = " + formula, "x: {file: in.h5, dims: [h, w]}"), {{"x", zeros({6, 8})}}}.refusal();
    BOOST_TEST(found.place.starts_with("job.yaml:6:"), formula << ": " << found);
    BOOST_TEST(found.message.find(remedy) < found.message.find('\n'), formula << ": " << found);
  }
}

BOOST_AUTO_TEST_CASE(a_dim_with_coordinates_is_no_number) {
  const FoundDataset x =
      with_coordinates(holding({1, 2, 3}), 0, "lat", {holding({-60, 0, 60}, DType::kInt64).dataset.source});
  for (const std::string formula : {"cos(radians(lat))", "where(lat > 40, x, 0)", "roll(x, lat, lat // 2)"}) {
    const Refusal found =
        JobFixture{job_of("z = " + formula, "x: {file: in.h5}", "twice: 2 * lat"), {{"x", x}}}.refusal();
    BOOST_TEST((found.says("lat.values") && found.says("lat.total")), formula << ": " << found);
  }
}

BOOST_AUTO_TEST_CASE(take_refuses_a_position_that_is_known_to_be_beyond_an_edge) {
  const std::vector<std::pair<std::string, int>> positions{
      {"-1", -1},
      {"n", 10},
      {"index(m) * 4", 12},
      {"2 - index(m)", -1},
  };
  for (const auto& [position, shown] : positions) {
    const Refusal found = JobFixture{job_of(fmt::format("z = take(x, n={})", position), "x: {file: in.h5, dims: [n]}"),
                                     {{"x", zeros({10}, DType::kFloat64)}}}
                              .refusal();
    BOOST_TEST((found.says(fmt::format("the position {} along 'n'", shown)) && found.says("mode=")), found);
  }
}

BOOST_AUTO_TEST_CASE(a_number_that_does_not_fit_is_refused_before_the_run) {
  const auto refusal_of = [](const std::string& value, const std::string& keys) {
    return JobFixture{job_of("z = " + value, "u: {file: in.h5, dims: [n]}", "m: 4", keys),
                      {{"u", zeros({1}, DType::kUint16)}}}
        .refusal();
  };
  BOOST_TEST(refusal_of("5 / 2", "like: u").says("cannot hold 2.5"));
  BOOST_TEST(refusal_of("70000", "dtype: float16").says("cannot hold 70000"));
}

BOOST_AUTO_TEST_CASE(a_formula_that_fits_no_tile_is_refused_in_the_words_of_formulas) {
  const Refusal found = JobFixture{job_of("z = abs(fft(x, n, k))", "x: {file: in.h5, dims: [a, n]}", "k: n"),
                                   {{"x", zeros({2, 400'000})}},
                                   {},
                                   cpu_machine(kMebibyte)}
                            .refusal();
  BOOST_TEST(found.place.starts_with("job.yaml:6:"), found);
  BOOST_TEST(found.says("The formula must see all of [n, k]"), found);
  for (const char* word : {"split", "parameter", "#"}) BOOST_TEST(!found.says(word), found);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail
