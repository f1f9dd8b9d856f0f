// From a graph to tasks for one machine. This is where implementations are chosen, and where values are stored.
#pragma once

#include "lower/loop_facts.hpp"
#include "lower/task.hpp"

namespace ferry::detail {

/// A *lowered* term has no node within it, so one loop can compute it from arrays. Lowering adds such terms to the
/// graph, and the tasks that fill their arrays to itself. Its methods take any term, and lower it first.
class Lowering {
 public:
  /// It borrows the graph, in which only equal dims are the same meanwhile.
  Lowering(Graph& graph, const NominalMachine& machine)
      : graph_(graph), program_(graph.program()), machine_(machine), only_equal_dims_(graph, false) {}

  [[nodiscard]] Graph& graph() const { return graph_; }
  [[nodiscard]] const NominalMachine& machine() const { return machine_; }
  [[nodiscard]] bool is_gpu() const { return machine_.is_gpu(); }
  /// Whether a tile can hold all of these dims.
  [[nodiscard]] bool fits(const Dims& dims) const {
    return graph_.size_of(dims) <= machine_.budget.elements_together();
  }

  /// Says that an array holds the term already, so that nothing behind it is lowered. It comes before any other call.
  void take_as_computed(TermId id, ArrayId array);

  TermId lowered(TermId id);
  Terms lowered(Terms ids);
  /// The terms' dims, in the order of the largest array that they read.
  Dims natural_order(const Terms& ids) { return facts_.natural_order(lowered(ids)); }

  /// The array that the term is, if it needs no copy.
  std::optional<ArrayId> array_of(TermId id);
  /// An array that holds the term, with `dims` in that order. They include its own.
  ArrayId stored(TermId id, const Dims& dims);
  /// The term as a load, perhaps with shifts.
  TermId materialised(TermId id);
  /// A view. Its bases must be complete before it is read, so it starts a pass. `what` names its kind, and `numbers`
  /// are all else that its `open` depends on, so that equal views are one.
  ArrayId view(DType type, const Dims& dims, View view, const Shape& numbers, std::string_view what);
  /// Adds a step whose `label` is the operation's name.
  void call(Step step);

  /// A new array for totals of values of `type`, and the load of each of their fields.
  Terms new_totals(const Reducer& reducer, DType type, const Dims& dims);
  /// The same, filled by a loop that reduces `values` over `removed`. With a `group`, the last value is each one's
  /// position along that, and one outside it is left out.
  Terms totals(Terms values, const Reducer& reducer, const Dims& removed, std::optional<DimId> group = {});

  // For the code generator.
  [[nodiscard]] const LoopFacts& facts() const { return facts_; }
  /// Each comes after those that it needs.
  [[nodiscard]] const std::deque<Task>& tasks() const { return tasks_; }
  /// A task of the graph's assignment, which is not added. Its values are lowered already.
  [[nodiscard]] Task task_of(Store store) const;
  /// Of a lowered term that an implementation gave, and that no task stores. Null for any other.
  [[nodiscard]] const Choice* choice_behind(TermId id) const;

 private:
  [[nodiscard]] bool is_lowered(TermId id) const { return id < lowered_.size() && lowered_[id] != kPending; }
  void set_lowered(TermId id, TermId result);
  void lower_all(std::span<const TermId> roots);
  TermId lower_elementwise(TermId id);
  TermId lower_result(TermId id);
  Terms lower_node(const HeavyNode& node);
  [[nodiscard]] bool is_worth_storing(TermId operand, const Term& user) const;
  void make_fit(Terms& ids, const Dims& also = {});
  KernelSize make_small(Terms& ids);
  TermId load_of_copy(TermId id);
  [[nodiscard]] bool is_deep_view(ArrayId id) const;
  void add_bases(std::vector<ArrayId>& reads) const;
  void add_task(Task task);

  /// An array that this lowering has made.
  struct Made {
    int level = 0;
    int views = 0;  // How many lie on top of each other.
  };
  [[nodiscard]] Made made(ArrayId id) const;

  static constexpr TermId kPending = SIZE_MAX;

  Graph& graph_;
  Program& program_;
  NominalMachine machine_;
  Graph::LiningUp only_equal_dims_;
  Terms lowered_;  // For each term.
  LoopFacts facts_{graph_};
  std::unordered_map<NodeId, Terms> results_;
  std::map<std::pair<NodeId, std::size_t>, TermId> computed_results_;
  std::vector<Choice> choices_;  // Those that are being carried out.
  std::unordered_map<TermId, Choice> choices_behind_;
  std::deque<Task> tasks_;
  std::unordered_map<ArrayId, Made> made_;
  std::unordered_multimap<TermId, ArrayId> copies_;
  std::map<std::tuple<std::vector<ArrayId>, Dims, Shape, std::string>, ArrayId> views_;
  std::map<std::tuple<Terms, Dims, const Reducer*>, Terms> totals_;
};

}  // namespace ferry::detail
