#pragma once

#include "run/tuning_file.hpp"

namespace ferry::detail::tune {

/// `1.25 ms`, or `3.10 mJ` if it has an energy.
std::string format_cost(const Measurement& measurement);
/// The best variants with their gain over the default, and how many failed in each way.
std::string results_table(const TuneSpec& spec, const TuningRecord& record);

}  // namespace ferry::detail::tune
