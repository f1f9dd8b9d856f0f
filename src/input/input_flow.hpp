// Which inputs each of a job's arrays comes from.
#pragma once

#include <map>
#include <set>

#include "job/job.hpp"

namespace ferry::detail {

/// It reads only the job's syntax, and takes no account of the order of the steps.
class InputFlow {
 public:
  using Names = std::set<std::string>;

  /// With a `dim`, an input counts only until it is reduced over that.
  InputFlow(const Job& job, std::string dim);

  [[nodiscard]] Names inputs_of(const std::string& array) const;
  /// Whether some value comes from both.
  [[nodiscard]] bool are_combined(const std::string& a, const std::string& b) const;

 private:
  Names inputs_in(const ExprNode& node);
  void add(const std::string& array, const Names& inputs);
  void follow(const Job& job, const std::vector<StepSpec>& steps);
  void follow(const KernelSpec& kernel);

  std::string dim_;
  std::map<std::string, Names> inputs_;  // By array.
  Names given_;                          // The arrays that are inputs themselves.
  std::set<Names> combinations_;
  bool has_grown_ = true;
};

}  // namespace ferry::detail
