#include "system/thread_pool.hpp"

#include <atomic>
#include <boost/test/unit_test.hpp>
#include <latch>

namespace ferry::detail {

BOOST_AUTO_TEST_CASE(nested_loops_call_each_index_once) {
  ThreadPool thread_pool(4);
  std::vector<std::atomic<int>> calls(7UL * 100);
  thread_pool.for_each(
      7, [&](std::size_t i) { thread_pool.for_each(100, [&](std::size_t j) { ++calls[(i * 100) + j]; }); });
  BOOST_TEST(std::count(calls.begin(), calls.end(), 1) == 700);
}

BOOST_AUTO_TEST_CASE(an_inner_loop_gets_the_threads_that_are_idle) {
  ThreadPool thread_pool(3);
  std::latch all_inside(3);
  thread_pool.for_each(2, [&](std::size_t i) {
    if (i == 0) thread_pool.for_each(3, [&](std::size_t) { all_inside.arrive_and_wait(); });
  });
  BOOST_TEST(all_inside.try_wait());
}

BOOST_AUTO_TEST_CASE(an_exception_on_a_worker_reaches_the_caller) {
  ThreadPool thread_pool(3);
  const auto throw_at_50 = [](std::size_t i) {
    if (i == 50) throw std::range_error("fifty");
  };
  BOOST_CHECK_THROW(thread_pool.for_each(100, throw_at_50), std::range_error);
}

}  // namespace ferry::detail
