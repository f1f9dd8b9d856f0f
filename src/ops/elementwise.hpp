// NumPy's type rules for functions of single elements.
#pragma once

#include "ops/registry.hpp"
#include "ops/shared_code.hpp"

namespace ferry::detail::ops {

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
struct Function {
  std::string_view name;
  std::size_t arity;
  unsigned kinds;  ///< Those that it can compute in.
  Computing computing;
  Giving giving;
  Primitive primitive;
  unsigned kinds_by_hypot = 0;  ///< Those in which it goes through a hypotenuse. See Correction::kGpuHypot.

  [[nodiscard]] constexpr Function is(Opcode opcode) const {
    Function known = *this;
    known.primitive.opcode = opcode;
    return known;
  }
  [[nodiscard]] constexpr Function by_hypot(unsigned of_kinds) const {
    Function known = *this;
    known.kinds_by_hypot = of_kinds;
    return known;
  }
};

/// `cost` is 1, or 8 for a function that is worth storing where it is broadcast. The expression is in `_1` and `_2`.
#define FERRY_FUNCTION(name, arity, kinds, computing, giving, cost, ...) \
  Function { name, arity, kinds, Computing::computing, Giving::giving, FERRY_PRIMITIVE(kinds, cost, __VA_ARGS__) }

/// Throws for operands that NumPy would refuse. The graph borrows the function.
TermId apply_function(Graph& graph, const Function& function, std::vector<TermId> operands);

}  // namespace ferry::detail::ops
