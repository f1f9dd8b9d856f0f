#pragma once

#include <unordered_set>

#include "bind/target.hpp"
#include "bind/translate.hpp"

namespace ferry::detail {

/// Consecutive compute steps.
struct ComputeRun {
  std::vector<const ComputeSpec*> statements;
  std::unordered_set<std::string> named_elsewhere;  ///< Every name that another step uses.
  bool is_in_loop = false;
  std::unordered_set<std::string> named_by_kernels;
  std::unordered_set<std::string> named_by_formulas;  ///< On their right, anywhere in the job.
  std::optional<ArrayId> round;                       ///< It counts those of the loop, if random numbers need that.
};

/// Whether a formula may make a dim.
bool has_into(const ExprNode& node);

/// The end of a segment, which computes what a LengthSearch has asked for.
struct SearchStage {
  Segment::Find find;
  std::size_t number = 0;  ///< Arrays that no step names from this one on are needed only if they are in `kept`.
  std::vector<Step> steps;
  std::vector<ArrayId> arrays;        ///< For the search's values.
  std::set<ArrayId> read_by_binding;  ///< Those of them that the LengthAnswer needs.
  std::set<ArrayId> kept;             ///< What the rest of the run needs.
};

/// Turns a run into steps, and may add arrays and dims to the program. It can stop where a formula needs a length to be
/// found, and go on from there with the same terms. Assignments take effect only at the run's end.
class FormulaBinder {
 public:
  FormulaBinder(Program& program, ComputeRun run, const FormulaTarget& target);

  /// True once all statements have their terms; false if one waits for the answer to its `search`.
  bool translate();
  [[nodiscard]] const LengthSearch& search() const { return search_; }
  SearchStage lower_search();
  void answer(LengthAnswer finding);
  /// The steps that do the rest, once all is translated.
  std::vector<Step> lower();

 private:
  void find_needs();
  void translate(const ComputeSpec& statement);
  [[nodiscard]] Terms live_values();
  void add_live_values(const ExprNode& node, Terms& live) const;

  Program& program_;
  ComputeRun run_;
  NominalMachine machine_;
  Graph graph_;
  std::unordered_set<std::string> results_;  // The targets that are needed after the run.
  /// For each statement, the last that needs its value: past the end for a result, and nothing if none does.
  std::vector<std::optional<std::size_t>> last_needed_;
  std::size_t next_ = 0;
  std::optional<Translator> translator_;  // Of the next statement, if that is begun.
  /// What the latest formula gives. Its targets may be among its operands, so it is translated once for all of them.
  struct Translated {
    Terms values;
    std::vector<CheckedTotal> checks;
    Directions directions;
    std::optional<Dims> order_of_appearance;
  };
  Translated translated_;
  std::map<ArrayId, TermId> assigned_;
  std::unordered_map<ArrayId, const Assignment*> assigned_by_;
  std::map<ArrayId, std::size_t> needed_until_;  // The last statement that needs each assigned value.
  std::vector<CheckedTotal> checks_;             // Those that are needed, and not yet lowered.
  LengthSearch search_;
  std::set<ArrayId> searched_;          // The arrays of its searches so far.
  std::map<TermId, ArrayId> computed_;  // What earlier segments have stored and kept.
};

}  // namespace ferry::detail
