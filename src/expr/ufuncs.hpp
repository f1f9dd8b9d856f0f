// The one table of elementwise functions: those of scalar expressions, slices' conditions, formulas and the library.
#pragma once

#include "core/promotion.hpp"
#include "expr/primitive.hpp"

namespace ferry::detail {

enum Kinds : unsigned { kBools = 1, kIntegers = 2, kFloats = 4, kComplexes = 8 };

inline unsigned kinds_of(DType type) {
  return type == DType::kBool            ? kBools
         : !is_inexact(type)             ? kIntegers
         : kind_of(type) == Kind::kFloat ? kFloats
                                         : kComplexes;
}

/// The type that a function computes in.
enum class Computing {
  kCommon,       ///< That of numpy.result_type.
  kAtLeastInt8,  ///< The same, with int8 for bool.
  kInexact,      ///< The narrowest floating-point type that holds the operands.
  kQuotient,     ///< The common type, with float64 for integers.
  kTruth,        ///< bool.
};
/// The type of its result: that one, bool, or its real part's.
enum class Giving { kSame, kBool, kReal };

/// One of NumPy's universal functions.
struct Ufunc {
  std::string_view name;
  std::size_t arity;
  unsigned kinds;  ///< Those that it can compute in.
  Computing computing;
  Giving giving;
  Primitive primitive;
  unsigned kinds_by_hypot = 0;  ///< Those in which it goes through a hypotenuse. See Correction::kGpuHypot.

  std::string_view alias;
  std::string_view symbol;  ///< Of its operator.
  /// The name of the reduction by it, which means the function itself where it is given values and no dims. Such a
  /// function takes two operands or more.
  std::string_view reduction;

  // For the table. Each gives a copy with one more field set.
  template <class Field>
  [[nodiscard]] constexpr Ufunc with(Field Ufunc::* field, Field value) const {
    Ufunc changed = *this;
    changed.*field = value;
    return changed;
  }
  [[nodiscard]] constexpr Ufunc also(std::string_view other_name) const { return with(&Ufunc::alias, other_name); }
  [[nodiscard]] constexpr Ufunc written(std::string_view as) const { return with(&Ufunc::symbol, as); }
  [[nodiscard]] constexpr Ufunc reduced_by(std::string_view it) const { return with(&Ufunc::reduction, it); }
  [[nodiscard]] constexpr Ufunc is(Opcode opcode) const {
    Ufunc known = *this;
    known.primitive.opcode = opcode;
    return known;
  }
  [[nodiscard]] constexpr Ufunc by_hypot(unsigned of_kinds) const { return with(&Ufunc::kinds_by_hypot, of_kinds); }

  /// Throws unless it takes so many operands. `called` is the name that the user wrote.
  void require_operands(std::string_view called, std::size_t count) const;
};

std::span<const Ufunc> ufuncs();
/// By any of its names. Null if there is none.
const Ufunc* find_ufunc(std::string_view name);
/// The function of an operator with one operand or two.
const Ufunc& ufunc_of_operator(std::string_view symbol, std::size_t arity);

/// Whether `max(x, number)` could have been meant as NumPy's, with an axis.
bool could_be_an_axis(const Number& number);

}  // namespace ferry::detail
