#include "system/thread_pool.hpp"

#include <exception>

#include "system/traffic_meter.hpp"

namespace ferry::detail {

struct ThreadPool::Loop {
  const std::function<void(std::size_t)>* body = nullptr;
  TrafficAccount account = TrafficAccount::present();
  std::size_t count = 0;
  std::size_t next = 0;
  std::size_t running = 0;
  std::exception_ptr error;
  std::condition_variable finished;
};

ThreadPool::ThreadPool(int count) {
  for (int i = 1; i < count; ++i) threads_.emplace_back([this] { serve(); });
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_arrived_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::for_each(std::size_t count, const std::function<void(std::size_t)>& body) {
  if (count <= 1 || threads_.empty()) {
    for (std::size_t i = 0; i < count; ++i) body(i);
    return;
  }
  Loop loop;
  loop.body = &body;
  loop.count = count;
  std::unique_lock lock(mutex_);
  open_.push_back(&loop);
  work_arrived_.notify_all();
  while (loop.next < loop.count) run_next(loop, lock);
  loop.finished.wait(lock, [&] { return loop.running == 0; });
  if (loop.error) std::rethrow_exception(loop.error);
}

void ThreadPool::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    work_arrived_.wait(lock, [&] { return stopping_ || !open_.empty(); });
    if (stopping_) return;
    run_next(*open_.front(), lock);
  }
}

void ThreadPool::run_next(Loop& loop, std::unique_lock<std::mutex>& lock) {
  const std::size_t index = loop.next++;
  if (loop.next == loop.count) open_.remove(&loop);
  ++loop.running;
  lock.unlock();
  std::exception_ptr error;
  try {
    const TrafficScope scope(loop.account);
    (*loop.body)(index);
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  if (error && !loop.error) {
    loop.error = error;
    loop.next = loop.count;
    open_.remove(&loop);
  }
  if (--loop.running == 0) loop.finished.notify_one();
}

}  // namespace ferry::detail
