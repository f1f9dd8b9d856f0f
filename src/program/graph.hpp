// What formulas compute, as pure values. A graph knows no device and no memory, and nothing in it is stored.
#pragma once

#include <deque>
#include <unordered_map>

#include "program/interning.hpp"
#include "program/program.hpp"
#include "program/search.hpp"

namespace ferry::detail {

/// What is known of a job's inputs before it runs.
struct KnownInputs {
  std::map<std::string, std::shared_ptr<const Source>> inputs;  ///< By name: those that may be read while binding.
  std::map<std::string, Attributes> attributes;                 ///< Of those.
  std::map<std::string, Coordinates> coordinates;               ///< The inputs' own, by dim.
  bool is_for_a_sample = false;  ///< Its lengths and values are not the job's, so nothing is required of them.
};

/// The assignment that a term is a part of, for the labels and errors of its steps.
struct Assignment {
  std::size_t number = 0;
  std::string name;
  Place place;
  bool is_condition = false;    ///< An `until`.
  std::optional<TermId> round;  ///< How many rounds its loop has begun, if the formula draws random numbers.

  [[nodiscard]] std::string shown_name() const { return is_condition ? "until" : name; }
};

/// A total over all dims that must be 0.
struct CheckedTotal {
  TermId total = 0;
  Check check;
};

/// What holds for all values of a term, whatever its arrays hold. `ops/inference.hpp` works it out.
struct Inferred {
  std::optional<Bounds> bounds;
  bool is_stored_truth = false;
};

/// Terms, and the nodes of heavy operations. Equal ones are one, so a shared one is computed once. Adding either takes
/// constant time, and nothing here recurses.
class Graph {
 public:
  /// It borrows both.
  Graph(Program& program, const KnownInputs& known) : program_(program), known_(known) {}
  Graph(Program& program, KnownInputs&& known) = delete;
  explicit Graph(Program& program);

  [[nodiscard]] Program& program() const { return program_; }
  [[nodiscard]] const KnownInputs& known() const { return known_; }
  [[nodiscard]] std::size_t size() const { return terms_.size(); }
  /// References stay valid while the graph grows.
  [[nodiscard]] const Term& operator[](TermId id) const { return terms_[id]; }
  /// Of a term that is a result.
  [[nodiscard]] const HeavyNode& node_of(TermId id) const { return nodes_[terms_[id].node]; }
  [[nodiscard]] Index size_of(const Dims& dims) const;
  /// All that the terms have, in the order in which they first appear.
  [[nodiscard]] Dims dims_of(const Terms& ids) const;

  /// New terms belong to this assignment.
  void begin(Assignment assignment) { assignment_ = &assignments_.emplace_back(std::move(assignment)); }
  /// The same for one of the graph's own.
  void resume(const Assignment& assignment) { assignment_ = &assignment; }
  [[nodiscard]] const Assignment& assignment() const { return *assignment_; }
  /// That which first had the term, or a result's node.
  [[nodiscard]] const Assignment& assignment_of(TermId id) const;

  /// The answer to the last LengthSearch, until the operation that threw that takes it.
  std::optional<LengthAnswer> finding;

  TermId add(Term term);
  /// Gives a term for each of its results.
  Terms add_node(HeavyNode node);
  /// Another result of the same node.
  TermId sibling(TermId id, std::size_t result);
  TermId constant(const Number& number, DType type, bool weak = false, bool literal = true);
  TermId load(ArrayId array);
  TermId index(DimId dim);
  /// Lines the operands up, by name or from the right.
  TermId apply(DType type, const Primitive& primitive, Terms operands);
  /// While one of these lives with `does` false, `apply` takes only equal dims to be the same.
  class LiningUp {
   public:
    LiningUp(Graph& graph, bool does) : graph_(graph), before_(std::exchange(graph.lines_up_unnamed_, does)) {}
    LiningUp(const LiningUp&) = delete;
    LiningUp& operator=(const LiningUp&) = delete;
    ~LiningUp() { graph_.lines_up_unnamed_ = before_; }

   private:
    Graph& graph_;
    bool before_;
  };
  /// An apply with other operands, which are lined up already.
  TermId with_operands(TermId id, Terms operands);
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
  /// For each of some dims, the one that takes its place; none for one of length 1 that is dropped.
  using Renaming = std::map<DimId, std::optional<DimId>>;
  TermId renamed(TermId id, const Renaming& names);

  /// A new scratch array. Plans and errors call it `what` within the assignment, as in `the totals within 'y'`.
  ArrayId temporary(DType type, const Dims& dims, std::string_view what = "a value");
  /// A dim that an operation needs for itself, which plans and errors call `what`, as in `blocks of 64 along t`. Equal
  /// calls give one dim.
  DimId hidden_dim(Index size, const std::string& what) { return program_.hidden_dim(size, what); }
  /// What `make` gave when it was first called with this key. It is for what is read or found while binding.
  template <class Make>
  TermId once(const std::string& key, Make make) {
    if (const auto known = known_calls_.find(key); known != known_calls_.end()) return known->second;
    const TermId id = make();
    return known_calls_[key] = id;
  }

  /// Whether formulas test their values.
  [[nodiscard]] bool has_checks() const { return !known_.is_for_a_sample; }
  void check(TermId total, Check check) { checks_.push_back({total, std::move(check)}); }
  /// Those that have been made since the last call.
  std::vector<CheckedTotal> take_checks() { return std::exchange(checks_, {}); }

  /// What `walk` does after it has visited a term.
  enum class Next { kOperands, kOperandsAndNode, kSkip, kStop };
  /// Visits `roots` and what they are made of, each once and in no fixed order. `visit` must not walk or add.
  template <class Visit>
  void walk(std::span<const TermId> roots, const Visit& visit) const {
    ++walks_;
    open_.assign(roots.begin(), roots.end());
    while (!open_.empty()) {
      const TermId id = open_.back();
      open_.pop_back();
      if (std::exchange(last_walk_[id], walks_) == walks_) continue;
      const Next next = visit(id);
      if (next == Next::kStop) return;
      if (next == Next::kSkip) continue;
      const Term& term = terms_[id];
      const bool is_through = next == Next::kOperandsAndNode && term.form == Term::Form::kResult;
      for (const TermId operand : is_through ? nodes_[term.node].operands : term.operands) open_.push_back(operand);
    }
  }
  /// The terms that `roots` are made of, with them, in order. It does not go behind a node's result. A chain can be of
  /// any length, so this is not for each operation to call.
  [[nodiscard]] Terms closure(const Terms& roots) const;
  /// Whether a load or a result within the term has as many dims as the term, so that somebody chose their order.
  [[nodiscard]] bool has_order_of_an_array(TermId id) const { return widest_leaf_[id] == terms_[id].dims.size(); }
  /// For the first so many terms.
  [[nodiscard]] std::deque<Inferred>& inferred() const { return inferred_; }

 private:
  Program& program_;
  const KnownInputs& known_;
  std::deque<Assignment> assignments_{1};
  const Assignment* assignment_ = &assignments_.front();
  bool lines_up_unnamed_ = true;

  std::deque<Term> terms_;
  InternTable known_terms_;
  std::vector<const Assignment*> term_assignments_;
  std::vector<std::uint8_t> widest_leaf_;
  std::deque<HeavyNode> nodes_;
  InternTable known_nodes_;
  std::vector<const Assignment*> node_assignments_;

  std::vector<CheckedTotal> checks_;
  std::map<Renaming, std::unordered_map<TermId, TermId>> renamed_;
  std::map<std::string, TermId> known_calls_;
  mutable std::deque<Inferred> inferred_;

  // For `walk`.
  mutable std::size_t walks_ = 0;
  mutable std::vector<std::size_t> last_walk_;
  mutable Terms open_;
};

}  // namespace ferry::detail
