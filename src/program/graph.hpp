// Consecutive formulas as pure terms. Nothing is stored until a Task says so.
#pragma once

#include <deque>

#include "program/program.hpp"
#include "program/search.hpp"
#include "program/term.hpp"

namespace ferry::detail {

inline constexpr std::size_t kMaxTerms = 20000;

/// What the formulas will run on, where that changes how they are best done.
struct FormulaTarget {
  bool is_gpu = false;
  std::size_t memory = SIZE_MAX;  ///< The reference memory of the planner. Without a limit, no view is made.
  bool is_host = false;           ///< For the HostEvaluator, which stores nothing.
  std::map<std::string, std::shared_ptr<const Source>> inputs;  ///< By name: those that may be read while binding.
  std::map<std::string, Attributes> attributes;                 ///< Of those.
  std::map<std::string, Coordinates> coordinates;               ///< The inputs' own, by dim.
  bool is_for_a_sample = false;  ///< Its lengths and values are not the job's, so nothing is required of them.
};

/// The assignment that a task is a part of, for its label and its errors.
struct Assignment {
  std::size_t number = 0;
  std::string name;
  Place place;
  bool is_condition = false;    ///< An `until`.
  std::optional<TermId> round;  ///< How many rounds its loop has begun, if the formula draws random numbers.

  [[nodiscard]] std::string shown_name() const { return is_condition ? "until" : name; }
};

/// An array that a loop over terms fills.
struct Store {
  ArrayId target = 0;
  std::vector<TermId> values;        ///< One, unless the reducer takes more.
  const Reducer* reducer = nullptr;  ///< Over the values' dims that the target lacks.
  /// A dim of the target that the values lack. One more value, the last, is then the position along it.
  std::optional<DimId> group;
};

/// Something that fills arrays. An operation's own step works on arrays that other tasks have stored.
struct Task {
  std::variant<Store, Step> work;
  Assignment assignment;

  [[nodiscard]] const Store* store() const { return std::get_if<Store>(&work); }
  [[nodiscard]] std::vector<ArrayId> arrays_written() const;
};

/// The terms and tasks of one run. Equal terms are one term, so a shared one is computed once.
class Graph {
 public:
  Graph(Program& program, const FormulaTarget& target) : program_(program), target_(target) {}

  [[nodiscard]] Program& program() const { return program_; }
  [[nodiscard]] const FormulaTarget& target() const { return target_; }
  [[nodiscard]] const Term& operator[](TermId id) const { return terms_[id]; }
  [[nodiscard]] const std::vector<Task>& tasks() const { return tasks_; }
  [[nodiscard]] const Assignment& assignment() const { return assignment_; }
  /// New tasks belong to this assignment.
  void begin(Assignment assignment) { assignment_ = std::move(assignment); }

  /// The answer to the last LengthSearch, until the operation that threw that takes it.
  std::optional<LengthAnswer> finding;

  TermId add(Term term);
  TermId constant(const Number& number, DType type, bool weak = false, bool literal = true);
  TermId load(ArrayId array);
  TermId index(DimId dim);
  /// Lines the operands up, by name or from the right.
  TermId apply(DType type, const Primitive& primitive, std::vector<TermId> operands);
  /// While it is false, `apply` takes only equal dims to be the same. It gives the setting before.
  bool line_up_unnamed(bool does) { return std::exchange(lines_up_unnamed_, does); }
  /// An apply with other operands, which are lined up already.
  TermId with_operands(TermId id, std::vector<TermId> operands);
  /// `id` with `to` wherever it has `from`, through applies.
  TermId substituted(TermId id, TermId from, TermId to);
  /// The same value with `dims`, which include its own.
  TermId broadcast(TermId id, const Dims& dims);
  /// The same value, with its dims in another order.
  TermId reordered(TermId id, const Dims& dims);
  /// The same value, as a Python number.
  TermId weakened(TermId id);
  /// `id` with its unnamed axes, or its named ones where `dims` has none, replaced by those of `dims`, from the right.
  TermId lined_up(TermId id, const Dims& dims);

  /// A new scratch array, or a dim, with a name that no job can spell.
  ArrayId temporary(DType type, const Dims& dims);
  DimId hidden_dim(Index size);
  /// An array that holds the term, with `dims` in that order.
  ArrayId stored(TermId id, const Dims& dims);
  /// The term, read back from where it has been stored.
  TermId materialised(TermId id);
  /// The totals over `removed`; of totals with several fields, the first.
  TermId reduced(std::vector<TermId> values, const Reducer& reducer, const Dims& removed);
  /// The same by groups: `label` is each value's position along `group`, and one outside it leaves the value out.
  TermId grouped(std::vector<TermId> values, const Reducer& reducer, const Dims& removed, TermId label, DimId group);
  /// An array for totals with `dims`, and the load of their first field.
  TermId new_totals(const Reducer& reducer, DType type, const Dims& dims);
  TermId field(TermId totals, Index number);
  /// What `make` gave when it was first called with this key, so that equal calls share their tasks.
  template <class Make>
  TermId once(const std::string& key, Make make) {
    if (const auto known = known_calls_.find(key); known != known_calls_.end()) return known->second;
    const TermId id = make();
    return known_calls_[key] = id;
  }

  /// A new view. Its bases must be complete before it is read, so it starts a pass.
  ArrayId view(DType type, const Dims& dims, View view);
  /// Adds a step whose `label` is the operation's name.
  void call(Step step);

  /// Whether formulas test their values. Work that was begun without those steps is finished without them.
  [[nodiscard]] bool has_checks() const { return !target_.is_for_a_sample && program_.revision >= 4; }
  /// Makes a total over all dims a check.
  void check(TermId total, Check check);
  /// The arrays of the checks that have been made since the last call.
  std::set<ArrayId> take_checks() { return std::exchange(checks_, {}); }

  /// The terms that `roots` are made of, with them, in order.
  [[nodiscard]] std::vector<TermId> closure(const std::vector<TermId>& roots) const;
  /// With those behind its views.
  [[nodiscard]] std::set<ArrayId> arrays_read(const Task& task) const;
  [[nodiscard]] bool has_shift(TermId id) const;
  /// The terms' dims, in the order of the largest array that they read.
  [[nodiscard]] Dims natural_order(const std::vector<TermId>& ids) const;
  [[nodiscard]] Index size_of(const Dims& dims) const;
  /// The dims of which a kernel must see everything to compute the terms.
  [[nodiscard]] Dims uncut(const std::vector<TermId>& ids) const;
  /// The most elements that a step may need together, so that several such arrays still fit for several workers.
  [[nodiscard]] Index most_together() const {
    return static_cast<Index>(std::max<std::size_t>(4, target_.memory / 128));
  }
  [[nodiscard]] bool fits(const Dims& dims) const { return size_of(dims) <= most_together(); }
  /// Stores some of the terms, if they would otherwise need too much together with `also`.
  void make_fit(std::vector<TermId>& ids, const Dims& also = {});

 private:
  TermId renamed(TermId id, const std::map<DimId, std::optional<DimId>>& names);
  [[nodiscard]] bool is_expensive(TermId id) const;
  [[nodiscard]] bool is_long_chain(TermId id) const;
  TermId load_of_copy(TermId id);
  TermId add_reduction(Store store, const Dims& removed);
  void add_task(std::variant<Store, Step> work);

  Program& program_;
  FormulaTarget target_;
  Assignment assignment_;
  std::deque<Term> terms_;
  /// An array's level is the length of the longest chain of tasks behind it. These are those that each term reads.
  std::vector<std::set<int>> levels_read_;
  std::map<ArrayId, int> levels_;
  std::vector<Dims> uncut_;  // For each term.
  bool lines_up_unnamed_ = true;
  std::map<std::string, TermId> known_terms_;
  std::vector<Task> tasks_;
  std::set<ArrayId> checks_;
  std::map<std::string, ArrayId> known_tasks_;
  std::map<std::string, TermId> known_calls_;
};

}  // namespace ferry::detail
