// NumPy 2's rules for the type of a result.
#pragma once

#include "compute/graph.hpp"

namespace ferry::compute {

inline bool is_integer(DType type) { return kind_of(type) == Kind::kSigned || kind_of(type) == Kind::kUnsigned; }
inline bool is_complex(DType type) { return kind_of(type) == Kind::kComplex; }
/// Of a complex type, that of its parts; any other type itself.
DType real_type(DType type);
/// The narrowest floating-point or complex type that holds the values of `type`.
DType inexact_type(DType type);

/// numpy.promote_types.
DType promote(DType a, DType b);
/// numpy.result_type, with each array's type passed through `widen` first.
DType common_type(const Graph& graph, const std::vector<TermId>& ids, DType (*widen)(DType) = nullptr);

/// The term as `type`, as `astype` converts. Throws for a Python integer that does not fit.
TermId cast(Graph& graph, TermId id, DType type);

/// How generated code spells `type` in an expression, where a float16 is a float that has been rounded.
std::string value_type(DType type);
/// The same, in memory.
std::string storage_type(DType type);

}  // namespace ferry::compute
