// Expressions, and jobs.
#include "fixture.hpp"
#include "formats/hdf5/open_dataset.hpp"
#include "system/file.hpp"

namespace ferry {

BOOST_FIXTURE_TEST_SUITE(expressions, OnDevice)

BOOST_AUTO_TEST_CASE(operators_are_pythons) {
  const Ints values{-7, 0, 5};
  const Array x = Array::borrow(values.data(), {3});
  const std::vector<Array> all =
      stream.evaluate_all({-x + 1, ~x, x * x - 2, x % 3, (x & 6) | (x ^ 1), x < 0, x <= 0, x > 0, x >= 0});
  const std::vector<Ints> expected{{8, 1, -4}, {6, -1, -6}, {47, -2, 23}, {2, 0, 2}, {-8, 1, 4},
                                   {1, 0, 0},  {1, 1, 0},   {0, 0, 1},    {0, 1, 1}};
  for (std::size_t i = 0; i < all.size(); ++i) BOOST_TEST(stream.read<int>(all[i]) == expected[i]);
  BOOST_TEST((all[0].type() == DType::kInt32 && all[5].type() == DType::kBool));
  BOOST_TEST(stream.read<double>(x / 2) == (std::vector{-3.5, 0.0, 2.5}));
}

BOOST_AUTO_TEST_CASE(numbers_take_the_arrays_type) {
  const Array x = counting<float>({2});
  BOOST_TEST((stream.evaluate(x * 0.1).type() == DType::kFloat32));
  BOOST_TEST((stream.evaluate(counting({2}) * 2.0).type() == DType::kFloat64));
  const Array z = stream.evaluate(x * std::complex<double>(1, 2));
  BOOST_TEST((z.type() == DType::kComplex64 && stream.read<std::complex<float>>(z)[1] == std::complex<float>(1, 2)));
  BOOST_TEST(stream.read<float>(call("where", {x > 0, -INFINITY, call("hypot", {x + 3, 4})})) ==
             (std::vector{5.0F, -INFINITY}));
}

BOOST_AUTO_TEST_CASE(shapes_broadcast_in_any_layout) {
  const Array square = counting({2, 2}, Order::kFortran);
  const Expression sum = 100 * square + 10 * square.transposed() + counting({3, 1, 1}) + square.slice(1, 1, 2);
  BOOST_TEST(sum.shape() == (Shape{3, 2, 2}));
  BOOST_TEST(stream.read<int>(sum) == (Ints{1, 121, 213, 333, 2, 122, 214, 334, 3, 123, 215, 335}));
  REFUSED("do not broadcast", square + counting({3}));
}

BOOST_AUTO_TEST_CASE(more_than_2_to_the_31_elements_go_in_tiles) {
  if (is_gpu && std::getenv("STANDIN_GPUS") != nullptr) return;  // The stand-in would take minutes.
  constexpr std::int64_t kRows = 40000;
  constexpr std::int64_t kColumns = 60001;
  const Expression table = counting({kRows, 1}) + counting({kColumns});
  BOOST_TEST(stream.read<std::int64_t>(reduce("sum", table))[0] == kRows * kColumns * (kRows + kColumns - 2) / 2);
  const Ints least = stream.read<int>(reduce("min", table, {1}));
  BOOST_TEST(least == stream.read<int>(counting({kRows})));
}

BOOST_AUTO_TEST_CASE(reductions_and_products_mix_with_the_rest) {
  const Array a = counting<double>({2, 3});
  BOOST_TEST(stream.read<double>(a - reduce("mean", a)) == (std::vector{-2.5, -1.5, -0.5, 0.5, 1.5, 2.5}));
  BOOST_TEST(stream.read<int>(reduce("min", a + 1, {1}) + reduce("max", a, {1})) == (Ints{3, 9}));
  BOOST_TEST(stream.read<int>(reduce("sum", a - reduce("var", a, {0}) * 4)) == Ints{15 - (6 * 9)});
  BOOST_TEST(stream.read<int>(matmul(a, a.transposed()) + 1) == (Ints{6, 15, 15, 51}));
  BOOST_TEST(stream.read<long>(reduce("sum", counting({100000}))) == std::vector{4999950000L});
  REFUSED("different axes", reduce("sum", a, {2}));
  REFUSED("matmul takes", matmul(a, a));
  REFUSED("did you mean 'sqrt'", stream.evaluate(call("sqr", {a})));
  REFUSED("not a function's name", call("a + b", {a}));
}

BOOST_AUTO_TEST_CASE(arrays_are_read_only_when_the_value_is_asked_for) {
  const Array x = counting({2});
  Expression doubled = x;
  for (int i = 0; i < 20; ++i) doubled = doubled + doubled;  // A million terms, unless they are shared.
  stream.fill(x, 3);
  BOOST_TEST(stream.read<int>(doubled) == Ints(2, 3 << 20));
}

BOOST_AUTO_TEST_CASE(an_expression_may_have_any_depth) {
  const Array x = counting({2});
  Expression sum = x;
  for (int i = 0; i < 1200; ++i) sum = sum + x;
  BOOST_TEST(stream.read<int>(sum) == (Ints{0, 1201}));
}

BOOST_AUTO_TEST_CASE(apply_reaches_every_function_of_formulas) {
  const Array a = counting({2, 3});
  BOOST_TEST(stream.read<int>(apply("cumsum", {a, Axis{-1}})[0]) == (Ints{0, 1, 3, 3, 7, 12}));
  const Expression taken =
      apply("take", {a, keyword(Axis{1}, CallArgument(counting({2}) + 2, {2})), keyword("mode", "wrap")})[0];
  BOOST_TEST(taken.shape() == (Shape{2, 2}));
  BOOST_TEST(stream.read<int>(taken) == (Ints{2, 0, 5, 3}));
  REFUSED("there is no axis 2", apply("sort", {a, Axis{2}}));
}

BOOST_AUTO_TEST_CASE(a_job_runs_from_code) {
  const detail::TemporaryFolder folder(detail::fs::temp_directory_path() / "ferry-");
  const std::string path = folder.path() / "job.yaml";
  detail::write_file(
      path, "params: {out: , k: 1}\nsizes: {n: 6}\noutputs: {z: {file: $out}}\nsteps: {compute: z = k * index(n)}");
  JobOptions options{.set = {{"out", folder.path() / "z.h5"}, {"k", "3"}},
                     .device = is_gpu ? "cuda" : "cpu",
                     .tile = {{"n", 2}},
                     .threads = 3,
                     .trace = folder.path() / "trace.json"};
  const JobResult result = run_job(path, options).at(0);
  BOOST_TEST((result.name == "job" && result.tiles == 3 && !result.was_up_to_date));
  const detail::Bytes z = read_all(*detail::open_dataset(folder.path() / "z.h5", "/z").source);
  BOOST_TEST(reinterpret_cast<const Index*>(z.data())[5] == 15);
  BOOST_TEST(run_job(path, options).at(0).was_up_to_date);
  options.set["k"] = "4";
  REFUSED("job.yaml:3", run_job(path, options));
  options.communicator = 0;
  REFUSED("MPI_Init_thread", run_job(path, options));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry
