#pragma once

#include "promise/advice.hpp"
#include "promise/excerpt.hpp"

namespace ferry::detail {

struct CutVerdict {
  /// The worst comes last.
  enum class Kind {
    kKept,
    kUnproven,  ///< This data cannot tell.
    kUniform,   ///< Nor can it yet, but a later round's may.
    kNoRoom,
    kBroken,
  };
  Kind kind = Kind::kKept;
  BrokenPromise broken;
  std::size_t lacking_bytes = 0;  ///< For the smallest sample, if it has no room.
};

/// Tries cutting a step along `dim`, on samples of what its pass is about to read. It throws only if it is cancelled,
/// if memory runs out, or if a fault has ruined the GPU's context.
CutVerdict test_cut(const PassStart& start, StepId id, DimId dim);

}  // namespace ferry::detail
