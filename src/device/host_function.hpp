#pragma once

#include <memory>
#include <span>

#include "compile/request.hpp"

namespace ferry::detail {

/// A user's C, C++ or Fortran function. Calls to all host functions of a process happen one at a time.
class HostFunction {
 public:
  explicit HostFunction(const Binary& binary);
  HostFunction(const HostFunction&) = delete;
  HostFunction& operator=(const HostFunction&) = delete;
  ~HostFunction();

  /// `args` holds the address of each argument's value. A fault or an exception in the function is thrown as an Error.
  void call(std::span<void*> args) const;

 private:
  struct Interface;
  std::unique_ptr<Interface> interface_;
};

}  // namespace ferry::detail
