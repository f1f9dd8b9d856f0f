// Where an output's values come from, as far as the job's text shows. That tells whether it packs or marks them itself.
#pragma once

#include "input/factors.hpp"
#include "input/input.hpp"

namespace ferry::detail {

struct Lineage {
  /// Why the values may be packed already, as a clause. Empty if nothing suggests so.
  std::string sign_of_packing;
  /// Whether any of them depends on an input with `unpack: false`.
  bool uses_stored_values = false;

  // What they can be a copy or an average of.
  std::vector<double> constants;
  std::set<std::string> inputs;
  bool has_kernel = false;
  /// Whether each is one of `constants`, or an element of one of `inputs`.
  bool is_copy = true;
};

class Lineages {
 public:
  /// It borrows its arguments. `by_kernels` names the arrays that kernel, host and Python steps write.
  Lineages(const Job& job, const std::map<std::string, Input>& inputs, const Inputs& all,
           const std::set<std::string>& by_kernels);

  /// Of an array that a job would pack by hand as `(x - offset) / scale`.
  [[nodiscard]] Lineage of(const ArraySpec& output, double scale, double offset) const;
  /// What the attributes of an input say, whether or not the job applies them.
  [[nodiscard]] Packing packing_of(const std::string& input) const;

 private:
  struct Path;
  struct Search;

  [[nodiscard]] std::optional<double> constant(const ExprNode& node) const;
  [[nodiscard]] std::optional<double> folded(const ExprNode& node) const;
  [[nodiscard]] bool is_whole(const ExprNode& node) const;
  void follow(const Path& path, Search& search) const;
  void follow_name(const Path& path, Search& search) const;
  void follow_input(const ArraySpec& input, const Path& path, Lineage& found) const;
  void follow_arithmetic(const Path& path, std::string_view symbol, Search& search) const;

  const Job& job_;
  const std::map<std::string, Input>& inputs_;
  const Inputs& all_;
  const std::set<std::string>& by_kernels_;
  std::map<std::string, const ArraySpec*> specs_;
  std::map<std::string, std::vector<const ExprNode*>> sources_;  // An array's `init`, and what formulas assign to it.
  std::map<std::string, double> constants_;
  // What `constant` has given since `constants_` last changed. Each level of a formula asks of all beneath it.
  mutable std::map<const ExprNode*, std::optional<double>> folded_;
  std::set<std::string> wholes_;
  std::optional<Factors> factors_;  // Only if an array has a scale or an offset, since finding them reads inputs.
};

}  // namespace ferry::detail
