// A program makes up names for the job that it builds, and fingerprints hold those. Users see their own words instead.
#pragma once

#include "job/job.hpp"

namespace ferry::detail {

/// Pairs of a name in the job and the user's words for it.
struct ShownNames {
  using Pairs = std::vector<std::pair<std::string, std::string>>;

  Pairs dims;
  Pairs arrays;
};

/// Words that an earlier pair has already are numbered, as in `data (2)`.
void show_names_as(Job& job, const ShownNames& shown);

}  // namespace ferry::detail
