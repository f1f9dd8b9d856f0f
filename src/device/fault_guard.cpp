// The checked longjmp of _FORTIFY_SOURCE aborts on a jump from one stack to another, which a fault on a fiber needs.
#undef _FORTIFY_SOURCE

#include "device/fault_guard.hpp"

#include <array>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <mutex>
#include <vector>

#include "core/error.hpp"

namespace ferry::detail {
namespace {

constexpr std::array kFaults{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

struct Guard {
  sigjmp_buf landing;
  std::array<char, 1024> message;
};

thread_local Guard* current = nullptr;
std::array<struct sigaction, NSIG> earlier_actions;

void on_fault(int signal, siginfo_t* info, void* /*context*/) {
  if (current == nullptr) {  // Not the user's fault: let it be handled as it would have been.
    sigaction(signal, &earlier_actions[static_cast<std::size_t>(signal)], nullptr);
    if (info->si_code <= 0) raise(signal);  // A faulting instruction repeats by itself.
    return;
  }
  if (signal == SIGFPE) raise_fault("an integer was divided by zero");
  if (signal == SIGABRT) raise_fault("it aborted");
  if (signal == SIGILL) raise_fault("it reached an illegal instruction");
  raise_fault("it used an address outside its arrays; check its indices against the tile's lengths");
}

void install_handlers() {
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;  // Not blocked, so that the jump need not restore a mask.
  for (const int signal : kFaults) sigaction(signal, &action, &earlier_actions.at(static_cast<std::size_t>(signal)));
}

// The handler needs a stack of its own when the fault is a stack's overflow.
class SignalStack {
 public:
  SignalStack() {
    const stack_t stack{memory_.data(), 0, memory_.size()};
    sigaltstack(&stack, &earlier_);
  }
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;
  ~SignalStack() { sigaltstack(&earlier_, nullptr); }

 private:
  std::vector<char> memory_ = std::vector<char>(std::size_t{64} * 1024);
  stack_t earlier_{};
};

}  // namespace

void raise_fault(const char* message) {
  std::strncpy(current->message.data(), message, current->message.size() - 1);
  current->message.back() = '\0';
  siglongjmp(current->landing, 1);
}

void run_guarded(const std::function<void()>& body) {
  static std::once_flag installed;
  std::call_once(installed, install_handlers);
  static thread_local const SignalStack stack;

  Guard guard;
  struct Restore {
    Guard* outer = current;
    ~Restore() { current = outer; }
  } const restore;
  current = &guard;
  if (sigsetjmp(guard.landing, 0) != 0) fail("{}", guard.message.data());
  body();
}

}  // namespace ferry::detail
