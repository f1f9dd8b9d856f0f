// What an output file says of where its values lie, by the CF conventions.
#pragma once

#include "input/input.hpp"
#include "resume/existing_output.hpp"

namespace ferry::detail {

/// Gives a file that has its datasets and its dims' coordinates the auxiliary variables of its inputs, and a time axis
/// for groups of times. It removes the inherited attributes that would be untrue.
void add_cf_metadata(const Program& program, Inputs& inputs, OutputFile& file);

}  // namespace ferry::detail
