// Calls any operation of the registry by its name, so that a new one needs no code in a front end.
#pragma once

#include "lazy/node.hpp"

namespace ferry::detail::lazy {

/// An argument, as a formula's but with axes in place of dims.
struct Argument {
  enum class Kind { kValue, kAxis, kNewAxis, kWord, kTuple };

  Kind kind = Kind::kValue;
  NodePtr value;
  /// For each axis of `value`, the call's. Values without these broadcast together, and have the call's first axes.
  std::optional<Axes> axes;
  Index number = 0;  ///< An axis of the call, from the end if it is negative; or the length of a new one.
  std::string word;
  std::vector<Argument> items;
  std::string keyword;
  std::optional<int> keyword_axis;  ///< As `h` is in `take(x, h=positions)`.
};

/// The results, with the types and the axes that the operation's rule gives them. Axes keep their order, and a new one
/// is where the rule puts it.
Nodes apply(const std::string& operation, const std::vector<Argument>& arguments);

}  // namespace ferry::detail::lazy
