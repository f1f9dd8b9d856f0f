// What a microscope's header says of its axes is nominal: every image starts at 0, and a flat field or a dark frame has
// sizes and names of its own. So only steps and channels are compared, and not where the images start.
#pragma once

#include "input/part.hpp"

namespace ferry::detail {

/// Gives an input's files the nominal coordinates of their calibrations, as far as those can be joined. Refuses files
/// that each stand for the same set of files.
void calibrate_files(FileSet& files, Inputs& all);

/// Takes a header's name off an axis that the job does not mention, if another input has a dim of another name in its
/// place. The two then line up from the right, and do not multiply out. So too if another has that name for another
/// length, and if the job has it for a param or a size.
void withdraw_implied_names(const Job& job, std::map<std::string, Input>& inputs, Inputs& all);

/// A dim's name stands for its length unless it has coordinates. Nominal ones do not count for a name in `chosen`.
void keep_lengths_as_numbers(Job& job, const std::set<std::string>& chosen, const Inputs& all);

/// Leaves the inputs that share a dim with nominal coordinates that agree, or with none. Refuses those that meet
/// with other steps or channels.
void reconcile_inputs(const Job& job, std::map<std::string, Input>& inputs, Inputs& all);

}  // namespace ferry::detail
