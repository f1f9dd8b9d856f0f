// Inputs that name more than one dataset: by a list, by `else`, or by a `*` for a group.
#pragma once

#include "input/input.hpp"

namespace ferry::detail {

/// Looks for such inputs' datasets. The answer is a message for `use_datasets`, so that one rank decides for all.
std::string choose_datasets(const Job& job, const PlannedOutputs& planned);
/// Leaves each of those inputs with the one dataset, or the values, that it has been given.
void use_datasets(Job& job, const std::string& choices);

}  // namespace ferry::detail
