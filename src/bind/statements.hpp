// A job's steps, in the order written, to the program's.
#pragma once

#include "bind/formulas.hpp"
#include "bind/trial_lengths.hpp"

namespace ferry::detail {

/// It borrows its arguments. What it binds goes into the program's steps, and into the `statements` that it is given.
class StatementBinder {
 public:
  using Position = std::vector<StepSpec>::const_iterator;
  /// What to do where a formula needs a length that only running can tell.
  enum class AtSearch { kTakeTrialLength, kThrow };

  /// Adds a scratch array for each new name on the left of a formula.
  StatementBinder(Program& program, const Job& job, const FormulaTarget& target, TrialLength& trial,
                  AtSearch at_search);

  /// `is_run` is false within a loop of no rounds.
  void bind(const std::vector<StepSpec>& specs, bool is_in_loop, bool is_run, std::vector<Statement>& statements);

  // The parts of that.

  void bind_loop(const RepeatSpec& repeat, bool is_run, std::vector<Statement>& statements);
  void bind_kernel(std::size_t index, std::vector<Statement>& statements);
  /// The compute steps from `spec` on. It moves that past them.
  ComputeRun take_run(Position& spec, Position end, bool is_in_loop, std::optional<ArrayId> round) const;
  void add(std::vector<Step> steps, std::vector<Statement>& statements);
  /// Counts the round if the loop's formulas draw random numbers, and gives the array that does.
  std::optional<ArrayId> begin_round(const std::vector<StepSpec>& specs, std::vector<Statement>& statements);
  [[nodiscard]] Index count_of(const RepeatSpec& repeat) const;
  [[nodiscard]] std::optional<ArrayId> until_of(const RepeatSpec& repeat) const;

  // For a loop that is bound anew for each round.

  /// Makes the counters of the loop and of those within it now, so that they outlast its rounds.
  std::set<ArrayId> reserve_round_counters(const RepeatSpec& repeat);
  [[nodiscard]] std::set<ArrayId> round_counters() const;
  void release_round_counters() { round_counters_.clear(); }
  /// That of its first step.
  [[nodiscard]] std::size_t first_number(const RepeatSpec& repeat) const;
  /// Whether the step of that number, or a later one, uses the name.
  [[nodiscard]] bool is_named_from(const std::string& name, std::size_t number) const;

 private:
  using Counts = std::unordered_map<std::string, int>;

  void note_mentions(const ExprNode& root, std::size_t number);
  void declare_targets(const std::vector<StepSpec>& specs);
  void pass_directions_on(const KernelSpec& kernel);
  void bind_run(ComputeRun run, bool is_run, std::vector<Statement>& statements);
  void empty_dims_found_since(const std::vector<Dim>& before);

  Program& program_;
  const Job& job_;
  const FormulaTarget& target_;
  TrialLength& trial_;
  AtSearch at_search_;
  Counts mentions_;
  std::unordered_map<std::string, std::size_t> last_mentions_;
  std::unordered_set<std::string> named_by_kernels_;
  std::unordered_set<std::string> named_by_formulas_;
  std::map<const std::vector<StepSpec>*, ArrayId> round_counters_;
};

}  // namespace ferry::detail
