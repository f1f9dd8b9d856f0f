#pragma once

#include <functional>

#include "program/graph.hpp"

namespace ferry::detail::ops {

/// An argument of an operation, as a front end gives it. Whether a name is a value or a dim is for the operation to
/// say.
struct Operand {
  std::function<TermId()> value;
  std::optional<DimId> dim;
  std::string name;                        ///< If it is written as one.
  std::string keyword;                     ///< If it is given as `keyword=...`.
  std::optional<DimId> keyword_dim;        ///< If that is a dim's name.
  std::function<TermId()> coordinates;     ///< Of that dim.
  std::function<Directions()> directions;  ///< Of the value, once that has been asked for.
  std::optional<std::string> word;         ///< If it is a quoted one.
  std::vector<Operand> items;              ///< If it is a tuple.
  std::string coordinate_field;            ///< If it is written as `DIM.values`, `DIM.month` and so on: that word.
  std::function<void(const std::string&)> refuse_at_place;  ///< It throws an error that shows where it is written.
  const ExprNode* node = nullptr;  ///< If it is written. It only tells a LengthSearch's operand from others.

  static Operand of(TermId id) {
    return {.value = [id] { return id; }};
  }
  static Operand of_dim(DimId id) { return {.dim = id}; }

  /// Its items, or else itself.
  [[nodiscard]] std::span<const Operand> as_tuple() const { return items.empty() ? std::span(this, 1) : items; }
  [[noreturn]] void refuse(const std::string& message) const;
};

/// What an operation gives.
struct Results {
  Results(TermId one) : values{one} {}
  Results(Terms all) : values(std::move(all)) {}

  /// Of an operation that has one.
  [[nodiscard]] TermId one() const { return values.at(0); }

  Terms values;
};

struct Operation;

/// One use of an operation. Its methods check the operands, and refuse them with the form that works.
struct OpCall {
  Graph& graph;
  const Operation& operation;
  std::vector<Operand> operands;
  std::vector<Operand> keywords;

  /// Of the first operand.
  [[nodiscard]] Direction direction_along(DimId dim) const;
  /// Null if it is not given.
  [[nodiscard]] const Operand* keyword(std::string_view name) const;
  [[nodiscard]] const Operand& required(std::string_view name) const;

  /// That there are from `least` to `most` operands.
  void expect(std::size_t least, std::size_t most) const;
  [[nodiscard]] TermId value(const Operand& operand) const;
  /// The same, not as a Python number.
  [[nodiscard]] TermId array(const Operand& operand) const;
  /// The same, with its unnamed axes lined up with those of `with`.
  [[nodiscard]] TermId array_beside(TermId with, const Operand& operand) const;
  [[nodiscard]] DimId dim(const Operand& operand) const;
  /// A dim that `of` lacks, for an `into=`. It may have no size yet.
  [[nodiscard]] DimId new_dim(TermId of, const Operand& operand) const;
  /// Which of `words` it is.
  [[nodiscard]] std::size_t choice(const Operand& operand, const Strings& words) const;
  /// One that `of` has.
  [[nodiscard]] DimId dim_of(TermId of, const Operand& operand) const;
  /// Different dims of `of`: the operands from `first` on.
  [[nodiscard]] Dims dims_of(TermId of, std::size_t first) const;
  /// Of the form `(x, DIM)`, where the dim may be left out if `x` has no other.
  [[nodiscard]] std::pair<TermId, DimId> along_one_dim() const;
  /// A whole number that is known before the job runs. `what` names it in the error.
  [[nodiscard]] Index whole(const Operand& operand, std::string_view what) const;
  /// The one real number that a keyword gives, which the job may compute.
  [[nodiscard]] TermId real_number(const Operand& given) const;
};

/// The rules of a function of formulas. They check its operands, and compose it from elementwise terms and heavy nodes.
/// They cannot know the device or the memory; a HeavyPrimitive's implementations do.
struct Operation {
  std::string name;
  std::string usage;  ///< `shift(x, DIM, DISTANCE)`.
  std::function<Results(const OpCall&)> build;
  bool is_elementwise = false;
  Strings keywords;
  bool takes_dims_as_keywords = false;
  /// Whether the functions that it applies line unnamed axes up from the right. If not, only equal dims are one.
  bool lines_up_unnamed = false;
  /// If it has several results, a name for each, as in `q, r = divmod(x, y)`.
  Strings results;
  /// If each of those is another operation of the same operands, their names. Analyses of formulas then see those.
  Strings parts;
  /// How its result runs along each dim, if not as its operands do.
  Directions (*directions)(const OpCall&) = nullptr;
  bool draws_numbers = false;  ///< If so, a loop round it counts its rounds.

  [[nodiscard]] std::size_t result_count() const { return std::max<std::size_t>(1, results.size()); }
};

}  // namespace ferry::detail::ops
