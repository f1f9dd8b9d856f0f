#include "store/reduction_sink.hpp"

#include <boost/test/unit_test.hpp>
#include <cmath>
#include <numeric>
#include <random>
#include "ops/reducers.hpp"

namespace ferry::detail {
namespace {

float reduce(const Reducer& op, const std::vector<float>& values, std::mt19937& random) {
  const DatasetInfo scalar{{}, DType::kFloat32, {}};
  ReductionSink reduction(op, scalar, std::ssize(values));
  std::vector<std::size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  ThreadPool thread_pool(3);
  thread_pool.for_each(order.size(), [&](std::size_t i) {
    reduction.write(static_cast<Index>(order[i]), {}, reinterpret_cast<const std::byte*>(&values[order[i]]), {});
  });
  ChunkCache chunks(0);
  float result = 0;
  reduction.finish(World(), *constant(scalar, op.identity(scalar.type)), {thread_pool, chunks})
      ->read({}, reinterpret_cast<std::byte*>(&result), {thread_pool, chunks});
  return result;
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_sum_is_pairwise_over_tile_numbers_in_any_order_of_arrival) {
  std::mt19937 random(4);
  for (std::size_t count = 1; count < 70; ++count) {
    std::vector<float> values(count);
    for (float& value : values)
      value = std::ldexp(static_cast<float>(random()) - 2e9F, static_cast<int>(random() % 20));
    std::vector<float> sums = values;
    for (std::size_t step = 1; step < count; step *= 2) {
      for (std::size_t i = 0; i + step < count; i += 2 * step) sums[i] += sums[i + step];
    }
    BOOST_REQUIRE_EQUAL(reduce(ops::sum_reducer(), values, random), sums[0]);
  }
}

BOOST_AUTO_TEST_CASE(min_and_max_keep_nans_and_order_zeros) {
  std::mt19937 random(5);
  for (int trial = 0; trial < 20; ++trial) {
    BOOST_TEST(std::isnan(reduce(ops::max_reducer(), {1, NAN, 3}, random)));
    BOOST_TEST(std::signbit(reduce(ops::min_reducer(), {0.0F, -0.0F, 0.0F}, random)));
    BOOST_TEST(reduce(ops::max_reducer(), {-3, -2, -4}, random) == -2);
  }
}

}  // namespace ferry::detail
