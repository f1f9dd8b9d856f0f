#pragma once

#include "job/job.hpp"
#include "metadata/dataset.hpp"

namespace ferry::detail {

/// Gives the dataset the units that the job wants. It converts between degrees and radians, takes a dataset that states
/// none at the job's word, and throws for any other.
void convert_units(OpenedDataset& dataset, const std::string& wanted);

}  // namespace ferry::detail
