#pragma once

#include "program/graph.hpp"

namespace ferry::detail {

/// Consecutive compute steps.
struct ComputeRun {
  std::vector<const ComputeSpec*> statements;
  std::set<std::string> named_elsewhere;  ///< Every name that another step uses.
  bool is_in_loop = false;
  std::set<std::string> named_by_kernels;
  std::set<std::string> named_by_formulas;  ///< On their right, anywhere in the job.
  std::optional<ArrayId> round;             ///< It counts those of the loop, if random numbers need that.
};

/// Gives the steps that do a run. It may add arrays and dims to the program.
std::vector<Step> bind_formulas(Program& program, const ComputeRun& run, const FormulaTarget& target);

}  // namespace ferry::detail
