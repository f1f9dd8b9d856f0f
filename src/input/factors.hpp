// The single numbers that a job multiplies and divides by, also where it computes or reads them.
#pragma once

#include "input/input.hpp"

namespace ferry::detail {

/// It is `value` times the data's range to the power `ranges`. So `(max(x) - min(x)) / 255` is {1 / 255., 1}.
struct Factor {
  double value = 1;
  int ranges = 0;
};

class Factors {
 public:
  /// It borrows its arguments. `by_kernels` names the arrays that kernel, host and Python steps write.
  Factors(const Job& job, const std::map<std::string, Input>& inputs, const Inputs& all,
          const std::set<std::string>& by_kernels);

  /// Nothing for an array, or a number of which the job's text and its scalar inputs tell too little.
  [[nodiscard]] std::optional<Factor> of(const ExprNode& node) const;

 private:
  [[nodiscard]] std::optional<Factor> found_for(const ExprNode& node) const;

  const Job& job_;
  std::map<std::string, Factor> named_;
  mutable std::map<const ExprNode*, std::optional<Factor>> known_;
};

}  // namespace ferry::detail
