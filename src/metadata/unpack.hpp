#pragma once

#include "metadata/packing.hpp"

namespace ferry::detail {

/// The values that `source` stands for, with NaN for those that are missing. Throws if the packing has a refusal.
SourcePtr unpacked(SourcePtr source, const Packing& packing);

// These are for integers that are not scaled.
/// The same, but reading an integer that the result would round fails with `problem`, and that integer.
SourcePtr unpacked_exactly(SourcePtr source, const Packing& packing, std::string problem);
/// The integers themselves. Reading one that is missing fails with `problem`.
SourcePtr integers_without_gaps(const SourcePtr& source, const Packing& packing, std::string problem);
/// Booleans that say which values are missing.
SourcePtr missing_mask(const SourcePtr& source, const Packing& packing);
/// Whether some that are not missing lie beyond 2^53, where float64 has gaps. It reads a sample of a large array.
bool has_large_integers(const SourcePtr& source, const Packing& packing);

}  // namespace ferry::detail
