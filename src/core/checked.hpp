#pragma once

#include <source_location>
#include <type_traits>
#include <utility>

namespace ferry::detail {

[[noreturn]] void fail_as_empty(const std::source_location& where);

/// The value of an optional that an earlier stage has filled, so that no test of it is in sight. If it is empty after
/// all, the command ends with an error that names this line. Where a function can test it or take a reference, do that.
template <class Optional>
decltype(auto) checked(Optional&& optional, const std::source_location& where = std::source_location::current()) {
  if (!optional.has_value()) fail_as_empty(where);
  // A temporary gives its value, since a reference to that would dangle.
  if constexpr (std::is_lvalue_reference_v<Optional>) {
    return *optional;
  } else {
    return typename Optional::value_type(*std::forward<Optional>(optional));
  }
}

}  // namespace ferry::detail
