#include "io/number_reader.hpp"

#include <boost/test/unit_test.hpp>
#include <numeric>

namespace ferry::detail {

BOOST_AUTO_TEST_SUITE(number_reader)
namespace {

/// Each element is its own index in C order. It notes the first rows that are read.
class Counting final : public Source {
 public:
  using Source::Source;

  void read(const Box& box, std::byte* to, const ReadContext& /*context*/) const override {
    starts.push_back(box.start[0]);
    auto* numbers = reinterpret_cast<Index*>(to);
    std::iota(numbers, numbers + box.count(), box.start[0] * info().shape[1]);
  }

  mutable Shape starts;
};

}  // namespace

BOOST_AUTO_TEST_CASE(a_walk_either_way_reads_each_chunk_once) {
  for (const bool is_backwards : {false, true}) {
    const auto source = std::make_shared<Counting>(DatasetInfo{{200'000, 3}, DType::kInt64, {70'001, 3}});
    const NumberReader numbers(source);
    BOOST_TEST_REQUIRE(numbers.size() == 600'000);
    Index wrong = 0;
    for (Index step = 0; step < numbers.size(); step += 7) {
      const Index i = is_backwards ? numbers.size() - 1 - step : step;
      wrong += numbers[i] == Number{Integer{i}} ? 0 : 1;
    }
    BOOST_TEST(wrong == 0);
    std::ranges::sort(source->starts);
    BOOST_TEST(source->starts == (Shape{0, 70'001, 140'002}), boost::test_tools::per_element());
  }
}

BOOST_AUTO_TEST_CASE(once_it_holds_all_it_reads_no_more) {
  const auto source = std::make_shared<Counting>(DatasetInfo{{300'000, 1}, DType::kInt64});
  NumberReader numbers(source);
  numbers.hold_all();
  for (const Index i : {299'999, 0, 150'000, 1}) BOOST_TEST(to_double(numbers[i]) == static_cast<double>(i));
  BOOST_TEST(source->starts.size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_scalar_is_one_number) {
  const NumberReader numbers(tabulated({{}, DType::kFloat32}, [](Index /*i*/) { return 2.5; }));
  BOOST_TEST(numbers.size() == 1);
  BOOST_TEST(to_double(numbers[0]) == 2.5);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail
