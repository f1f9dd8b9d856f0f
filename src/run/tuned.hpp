#pragma once

#include "job/variant.hpp"
#include "session/session.hpp"

namespace ferry::detail {

/// The model of the GPU or of the processor, by which tuning results are kept.
std::string tuning_device(const RankResources& resources);

/// Gives each step that has `tune` its values: the best that its `tuned` file has for the first rank's device, or else
/// the defaults. It returns warnings. All ranks call it together.
Strings choose_variants(Job& job, const Target& target, const Session& session);

}  // namespace ferry::detail
