// The source text of generated kernels.
#pragma once

#include "program/program.hpp"

namespace ferry::detail {

/// How generated code spells `type` in an expression, where a float16 is a float that has been rounded.
std::string value_type(DType type);
/// The same, in memory.
std::string storage_type(DType type);
/// The struct that reduces values of `type`.
std::string struct_of(const Reducer& reducer, DType type);

/// The line that includes `src/kernels/NAME.cuh`.
std::string include_kernel(std::string_view name);

/// What a generated kernel is written as.
struct KernelForm {
  bool is_for_gpu = false;
  /// The threads of a CUDA kernel's block. With 0 it is a function for the CPU, which is called `blocks` times with
  /// `block` counting from 0.
  Index block = 0;
};

/// The parameters of a generated kernel, with what is passed for each.
class KernelParameters {
 public:
  /// In the kernel, `name` points to `element`.
  void add_array(const std::string& name, const std::string& element, const Argument& argument);
  void add_number(const std::string& name, const Argument& argument);

  [[nodiscard]] const std::vector<Argument>& args() const { return args_; }

  /// The kernel around `body`, indented, and after the declarations in `before`.
  [[nodiscard]] std::string kernel_text(const KernelForm& form, const std::string& body,
                                        const std::string& before = {}) const;

 private:
  std::vector<Argument> args_;
  Strings declarations_;
  std::string pointers_;
};

}  // namespace ferry::detail
