// The reducers whose total is one value of any type.
#pragma once

#include "job/job.hpp"
#include "program/reducer.hpp"

namespace ferry::detail::ops {

// Integer sums wrap. A NaN wins `min` and `max`, and -0 is below +0.
const Reducer& sum_reducer();
const Reducer& product_reducer();
const Reducer& min_reducer();
const Reducer& max_reducer();
/// For checks. Which value comes first depends on the order of merging.
const Reducer& first_nonzero_reducer();

/// The one that a user's step names.
const Reducer& reducer_for(ReduceOp op);

}  // namespace ferry::detail::ops
