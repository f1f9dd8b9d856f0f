#pragma once

#include <concepts>

#include "lower/lowering.hpp"
#include "program/kernel_text.hpp"

namespace ferry::detail::ops {

/// A step that calls the function `fx::NAME` of `src/kernels/NAME.cuh` for each tile. Give it the template arguments
/// that cannot be deduced, then the arguments in order, and end with `add_flat_loop` or `add_cuda_kernel`. Each
/// argument has its parameter's name, and a list that differs from the file's is refused.
class KernelCall {
 public:
  /// `label` is the operation's name in plans and traces.
  KernelCall(Lowering& lowering, std::string name, std::string label)
      : lowering_(lowering), graph_(lowering.graph()), name_(std::move(name)), label_(std::move(label)) {}

  // Template arguments. Each different list is compiled by itself, so sizes should be arguments.

  /// The type of an array's elements in memory, where a bool is a `uint8_t` and a float16 an `fx::Half`.
  void template_type(DType type);
  void template_number(Index value);
  /// The struct that reduces values of `type`. Totals below are this reducer's.
  void template_reducer(const Reducer& reducer, DType type);

  /// The arrays that are given later are cut in step with another dim.
  void follow(const Follower& follower) { followers_.push_back(follower); }

  // Pointers to the tile's part of an array, which is dense and in C order. `access` may ask for another part.

  void read(const std::string& name, ArrayId id, const std::optional<Access>& access = {});
  /// The kernel must write all of it, unless the access is a Reduce.
  void write(const std::string& name, ArrayId id, const std::optional<Access>& access = {});
  void write_totals(const std::string& name, ArrayId id);
  /// `nullptr`, for an array that the kernel can do without.
  void omit(const std::string& name);

  // Functions of a position in the tile, which hold the elementwise work before and after the algorithm.

  /// `name(at)` is an element, and a float if that is a float16.
  void load(const std::string& name, ArrayId id);
  /// `name(at)` is the total of one point, from an element of each array.
  void load_as_total(const std::string& name, const std::vector<ArrayId>& ids);
  /// `name(at)` is an element of an array of totals.
  void load_total(const std::string& name, ArrayId id);
  /// `name(at, value)` converts the value to the array's type, and writes it.
  void store(const std::string& name, ArrayId id);

  // Numbers.

  /// The product of the tile's lengths along some dims, which is below 2^31.
  void length(const std::string& name, const Dims& dims);
  /// Where the tile starts along a dim.
  void offset(const std::string& name, DimId dim);
  void number(const std::string& name, Index value);
  /// A fraction would be lost. Make it an operand of the node, and pass that with `value`.
  void number(const std::string& name, std::floating_point auto value) = delete;
  /// A term without dims, in its own type: a constant, or a number that the job reads or computes.
  void value(const std::string& name, TermId id);

  /// Adds the step, which the planner may cut along `split`. The function has one text for both devices, and its first
  /// parameter is `FlatLoop loop`. In a tile, that loop has up to one iteration for each point along `iterations`.
  void add_flat_loop(const Dims& split, const Dims& iterations);
  /// The same for a CUDA function, which each thread of a one-dimensional grid calls. It may use shared memory,
  /// barriers and shuffles. The CPU device runs it as it does a user's kernel.
  void add_cuda_kernel(const Dims& split, const GeneratedKernel::Threads& threads, Index dynamic_shared_bytes = 0);

 private:
  /// Both give the generated kernel's own name for it.
  std::string pointer(ArrayId id, Intent intent, const std::string& element = {},
                      const std::optional<Access>& access = {});
  std::string scalar(const Argument& argument);

  [[nodiscard]] std::string element_at(ArrayId id, std::string_view at = "at");
  [[nodiscard]] std::string total_type() const;
  void pass(const std::string& name, const std::string& value);
  void check_names() const;
  void add_step(const Dims& split, GeneratedKernel kernel, const KernelForm& form);

  Lowering& lowering_;
  Graph& graph_;
  std::string name_;
  std::string label_;
  KernelParameters parameters_;
  std::vector<Follower> followers_;
  std::string reducer_;
  std::string definitions_;
  Strings template_arguments_;
  Strings names_;
  Strings values_;
};

/// A dim that counts the blocks of `length` along `dim`. The last may be short.
Follower blocks_of(Graph& graph, DimId dim, Index length);

}  // namespace ferry::detail::ops
