#pragma once

#include "cluster/world.hpp"
#include "input/input.hpp"
#include "resume/lease.hpp"

namespace ferry::detail {

/// A program's outputs, with their formats, coordinates and attributes. Only `is_first` reads the attributes of files.
std::vector<OutputFile> output_files(const Program& program, Inputs& inputs, bool is_first);

/// Adds what a later job will find in it, with zeros for the data.
void add_planned(const OutputFile& file, PlannedOutputs& planned);

/// For the outputs of an outline: a series that is numbered along a found dim gets the files that an earlier run has
/// left, in place of those of the trial length. All ranks call it together.
void take_series_from_disk(const Program& outline, std::vector<OutputFile>& files, const World& world);

}  // namespace ferry::detail
