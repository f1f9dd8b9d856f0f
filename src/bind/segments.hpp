// The one driver of jobs that find lengths while they run: it binds a segment, has it run, and binds the next with what
// that has found. See program/segment.hpp.
#pragma once

#include <list>

#include "bind/bind.hpp"
#include "bind/statements.hpp"

namespace ferry::detail {

/// Gives an array's contents as the last segment has left them.
using ArrayContents = std::function<std::shared_ptr<const Source>(ArrayId)>;

/// What carries segments out: the engine, a stream of the library, or a rehearsal that only plans them.
struct SegmentRunner {
  /// Runs the program's segment.
  std::function<void()> run;
  /// Empty for a rehearsal. Each length is then a trial length, and each loop has one round.
  ArrayContents contents;
  /// Does something that may fail on one rank alone.
  std::function<void(const std::function<void()>&)> together = [](const std::function<void()>& work) { work(); };
  /// If it is set, it saves the work before a loop fails because its rounds have run out.
  std::function<void()> save;
};

/// What a job's segments take from the job as a whole.
struct JobOutline {
  const Program* program = nullptr;       ///< From `bind_job` and `bind_steps`. Formulas alone need none.
  std::map<std::size_t, Callee> callees;  ///< By the number of the step.
  Entries<Expr> tile;
};

/// Each statement is bound once, or in a loop once for each round. The program grows by each segment's arrays and dims,
/// and has only that segment's steps. Equal findings give an equal program, so a resumed run can find its way back.
class SegmentBinder {
 public:
  /// Makes `program` the job's first segment. It borrows that, the job and `trial`, which gives the lengths that are
  /// not found: all of a rehearsal's, and those in a loop of no rounds.
  SegmentBinder(Program& program, const Job& job, const std::map<std::string, DatasetInfo>& stored,
                FormulaTarget target, TrialLength& trial, JobOutline outline = {});
  SegmentBinder(const SegmentBinder&) = delete;
  SegmentBinder& operator=(const SegmentBinder&) = delete;

  /// Runs all segments from the present one, but for the last, which it leaves bound.
  void run_to_last(const SegmentRunner& runner);

  /// Names the present segment. It has a number for each segment on the way there, leaving out earlier rounds: for one
  /// that ends at a loop the present or last round, and otherwise 0. Later segments have greater paths.
  [[nodiscard]] const Shape& path() const { return path_; }
  /// Goes from the first segment to that of `path`, and runs none. `saved` has what was kept there. It throws if that
  /// does not suit this job.
  void skip_to(const Shape& path, const ArrayContents& saved);

 private:
  enum class End { kSearch, kLoop, kRound, kJob };

  /// The job's steps, or those of a loop that finds a length.
  struct Body {
    StatementBinder::Position next;
    StatementBinder::Position end;
    std::optional<ArrayId> round_counter;
    const RepeatSpec* repeat = nullptr;
    Index count = 0;
    Index round = 0;
    std::size_t place_in_path = 0;
    Program before;  // Each round is bound from this.
  };

  /// Binds up to the next end.
  void bind_segment();
  End bind_statements();
  /// False if the loop finds a length. The program is then as it was.
  bool bind_plain_loop(const RepeatSpec& repeat);
  [[nodiscard]] std::set<ArrayId> arrays_to_keep() const;
  void bind_users_steps();
  void shape_as_outlined(const ExprNode& root, const Place& place);

  /// Goes past the present segment's end. False if a loop's rounds have run out before its `until` holds.
  bool advance(const ArrayContents& contents);
  void clear_segment();
  void answer_search(const ArrayContents& contents);
  void enter_loop(Index round);
  void begin_round(Index round);
  void leave_loop();
  [[nodiscard]] std::optional<ArrayId> until() const;

  Program& program_;
  FormulaTarget target_;
  TrialLength& trial_;
  JobOutline outline_;
  StatementBinder statements_;
  std::size_t named_arrays_;  // The job's own come first.
  std::list<Body> bodies_;
  std::optional<FormulaBinder> formulas_;  // While a run of them waits for a length.
  SearchStage search_;
  std::set<ArrayId> read_by_binding_;
  End end_ = End::kJob;
  Shape path_;
};

}  // namespace ferry::detail
