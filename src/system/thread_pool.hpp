#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

namespace ferry::detail {

/// A rank's threads. Loops may nest: an inner loop gets whichever threads the outer one leaves idle, so one large
/// tile uses all cores and many small ones use one each.
class ThreadPool {
 public:
  /// `count` includes the calling thread.
  explicit ThreadPool(int count);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  [[nodiscard]] int count() const { return static_cast<int>(threads_.size()) + 1; }

  /// Calls `body(i)` for each i below `count` and waits. After an exception no further call starts, and the first
  /// one is rethrown.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& body);

 private:
  struct Loop;
  void serve();
  void run_next(Loop& loop, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::list<Loop*> open_;  // Loops with calls that have not started, outermost first.
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace ferry::detail
