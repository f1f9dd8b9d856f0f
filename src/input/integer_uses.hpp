// What the default of unpacking would break in a job: uses that need integers, and unpacking that it does itself.
#pragma once

#include "input/input.hpp"

namespace ferry::detail {

/// Rewrites the job so that integral inputs are integers wherever only those can serve, and gives it the companions
/// that this takes. True if some are inputs, which are not open yet. `inputs` holds the others, before their slices.
bool keep_integers(Job& job, const std::map<std::string, Input>& inputs, const FindCallees& find_callees, Inputs& all);

/// Refuses a job that leaves `unpack` out of an input, and applies that input's scale and offset once more.
void refuse_unpacking_by_hand(const Job& job, const Inputs& all);

/// Refuses to give such an input to a function that may expect it as it is stored. `use` says how it is taken.
void refuse_if_scaled(const Job& job, const Name& array, std::string_view use, const Inputs& all);

}  // namespace ferry::detail
