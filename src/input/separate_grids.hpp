#pragma once

#include "job/job.hpp"

namespace ferry::detail {

/// Whether a node of a formula is a reduction that leaves nothing of `dim`.
bool reduces_over(const ExprNode& call, const std::string& dim);

/// Whether the job only reduces some inputs over `dim`, each apart from those on other grids, as in
/// `mean(future, time) - mean(past, time)`. Their coordinates there then play no part. `grids` has a number for each
/// input, which is the same for those whose coordinates agree.
bool keeps_grids_apart(const Job& job, const std::string& dim, const std::map<std::string, std::size_t>& grids);

}  // namespace ferry::detail
