#pragma once

#include <functional>

namespace ferry::detail {

/// Runs a user's code on this thread. A bad address, a division by zero, an abort or `raise_fault` in it becomes an
/// exception here. No destructor between here and the fault runs, so what was allocated there leaks.
void run_guarded(const std::function<void()>& body);

/// Ends the innermost `run_guarded` of this thread, from any stack.
[[noreturn]] void raise_fault(const char* message);

}  // namespace ferry::detail
