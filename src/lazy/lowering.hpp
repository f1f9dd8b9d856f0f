// Turns nodes, which line up by position, into a job's steps, whose arrays line up by name. It goes from the results to
// the inputs, and asks each node only for the part that is wanted. So slices reach the files.
#pragma once

#include "lazy/node.hpp"
#include "lazy/steps.hpp"

namespace ferry::detail::lazy {

/// An input of the job: one part of an Input.
struct InputPart {
  struct Axis {
    Positions positions;
    std::string dim;  ///< Empty for one position, without an axis.
    bool is_whole = false;
  };

  std::string name;
  std::shared_ptr<const Input> input;
  std::vector<Axis> axes;  ///< For each of the input's.
};

struct OutputNames {
  std::string name;
  Strings dims;
};

/// What a job calls an axis that has no hint.
std::string default_dim(int rank, int axis);

class Lowering {
 public:
  /// Without literals, a formula's kernel is the same for any values of its numbers.
  explicit Lowering(bool has_literals);
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;
  ~Lowering();

  /// A dim that the user has named. All come before any output.
  void declare_dim(const std::string& name, Index size);
  /// `dims` have been declared. `is_converted` says that the output will have another type than the node.
  OutputNames add_output(std::string_view name, const NodePtr& node, const std::optional<Strings>& dims = {},
                         bool is_converted = false);

  // Once all outputs have been added.
  Steps steps(const Place& place);
  [[nodiscard]] const std::vector<Names::Dim>& dims() const;
  [[nodiscard]] const std::vector<InputPart>& inputs() const;

 private:
  class Walk;
  std::unique_ptr<Walk> walk_;
};

}  // namespace ferry::detail::lazy
