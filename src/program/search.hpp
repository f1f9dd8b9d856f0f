// How an operation asks for values that only running can give.
#pragma once

#include <memory>

#include "expr/expr.hpp"
#include "program/term.hpp"

namespace ferry::detail {

class Source;

/// An operation throws this when the length of a dim that it makes depends on values. It is no error: the binder ends
/// the segment with steps that store those values, and then calls the operation again, with the graph's `finding` set.
/// So whatever the operation does before it throws must bear being done twice.
struct LengthSearch {
  struct Value {
    TermId term = 0;
    std::string_view what;  ///< Its name in plans.
    /// Whether the operation reads it while it is bound. It is then kept to the end, for a resumed run to read.
    bool is_read = false;
  };

  DimId dim = 0;
  Index bound = 0;  ///< The largest length that it can find.
  std::vector<Value> values;
  const ExprNode* operand = nullptr;  ///< The one that the values are made from, and that nothing else needs.
};

/// The answer to a LengthSearch.
struct LengthAnswer {
  /// Those that hold its values, with each term's dims. There are none in a job's outline, which stores nothing.
  std::vector<ArrayId> arrays;
  std::vector<std::shared_ptr<const Source>> contents;  ///< Of each that `is_read`, if it has been computed.
  std::optional<Index> trial_length;                    ///< What to take for the length, if it has not.
};

}  // namespace ferry::detail
