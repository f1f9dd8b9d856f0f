// Cuts values that share their parts into a job's compute steps, which are trees of bounded depth.
#pragma once

#include <deque>

#include "job/job.hpp"
#include "lazy/form.hpp"
#include "lazy/names.hpp"

namespace ferry::detail::lazy {

/// A position among Values.
using ValueId = std::size_t;

/// A node for one part of its elements, with named dims.
struct Value {
  FormPtr form;  ///< Only its operands are left to fill in.
  std::vector<ValueId> operands;
  std::vector<int> dims;  ///< Positions in Names::dims, rising.
  int results = 1;
};
using Values = std::deque<Value>;

struct NamedValue {
  std::string name;
  ValueId value = 0;
  bool is_converted = false;  ///< Whether its array has another type, so that no step may read that.
};

struct Steps {
  std::vector<ComputeSpec> specs;
  Strings texts;  ///< Of each step, as a job file has it.
};

/// A value gets a step of its own if it is used twice, or is long. Errors are placed at `place`.
Steps steps_for(const Values& values, const std::vector<NamedValue>& outputs, Names& names, const Place& place);

}  // namespace ferry::detail::lazy
