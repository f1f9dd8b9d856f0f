// Changes to ferry that give some jobs another result. The code that one concerns notes it for the job at hand, whose
// older outputs and unfinished work then count as changed.
#pragma once

#include <set>
#include <string_view>

namespace ferry::detail {

/// Outputs and journals record how many of these their ferry had. So their numbers never change: add to the end.
enum class Correction {
  kGpuCast = 1,
  kGpuHypot,
  kCoordinateOrder,
  kShortVariable,
  kDimPlaceholder,
  kMissingValues,
  kUnusualFloat,
  kVirtualSourceByName,
  kCastOfConstant,
  kNanInCondition,
  kUnpackingByDefault,
  kUnpackingRules,
  kJoinOrder,
  kJoinedTimeBounds,
  kLongitudes,
  kStackedTimes,
  kDimOrder,
  kCheckedConversion,
  kTakeBeyondEdge,
  kUntilNotMet,
  kGpuFusedMultiply,
  kUntestedCut,
  kPackedOutput,
  kMicroscopeAxes,
  kTiffUnpacking,
  kZarrLayout,
  kOldNetcdf,
  kReduceAfterEmptyLoop,
};
inline constexpr int kCorrections = 28;

using Corrections = std::set<Correction>;

/// It completes "ferry has corrected".
std::string_view subject_of(Correction correction);
bool is_for_gpus_only(Correction correction);

}  // namespace ferry::detail
