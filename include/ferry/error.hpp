#pragma once

#include <stdexcept>
#include <string>

#include "ferry/status.hpp"

namespace ferry {

/// What every call throws: kBadInput for a mistake of the caller's, kFailed for a failure while running.
class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& what) : std::runtime_error(what), status_(status) {}

  [[nodiscard]] Status status() const noexcept { return status_; }

 private:
  Status status_;
};

}  // namespace ferry
