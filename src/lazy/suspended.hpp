#pragma once

#include <coroutine>
#include <utility>

#include "lazy/steps.hpp"

namespace ferry::detail::lazy {

/// A coroutine that gives a value. It pauses whenever it needs another, so a long chain needs no deep stack.
class Suspended {
 public:
  struct promise_type {  // NOLINT(readability-identifier-naming)
    ValueId value = 0;

    Suspended get_return_object() { return Suspended(Handle::from_promise(*this)); }
    static std::suspend_always initial_suspend() noexcept { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    void return_value(ValueId given) { value = given; }
    [[noreturn]] static void unhandled_exception() { throw; }
  };

  /// What it awaits. Whoever resumes it has set `answer` by then.
  struct Pause : std::suspend_always {
    explicit Pause(const ValueId& place) : answer(&place) {}
    [[nodiscard]] ValueId await_resume() const noexcept { return *answer; }

    const ValueId* answer;
  };

  Suspended(Suspended&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Suspended& operator=(Suspended&&) = delete;
  ~Suspended() {
    if (handle_) handle_.destroy();
  }

  /// Its value, or nothing if it has paused.
  std::optional<ValueId> resume() {
    handle_.resume();
    return handle_.done() ? std::optional(handle_.promise().value) : std::nullopt;
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Suspended(Handle handle) : handle_(handle) {}

  Handle handle_;
};

}  // namespace ferry::detail::lazy
