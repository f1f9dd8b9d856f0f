#pragma once

#include <functional>
#include <string>

#include "core/error.hpp"

namespace ferry::detail {

/// The line that the user would see for what `body` throws; empty if it throws nothing.
inline std::string refusal(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.str();
  }
  return {};
}

inline bool holds(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

}  // namespace ferry::detail
