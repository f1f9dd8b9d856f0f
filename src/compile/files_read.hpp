// The files that compilers and linkers say they have read for a cache entry.
#pragma once

#include <chrono>
#include "compile/request.hpp"
#include "compile/workplace.hpp"

namespace ferry::detail {

bool is_beneath(const fs::path& folder, const fs::path& file);

/// Adds to the list of the build in `place`. Words that name no file are passed over.
void note_files_read(const Workplace& place, const Strings& files);
/// Those of a rule for make, as GCC's `-MD` writes it.
Strings prerequisites_in(std::string_view rule);

/// Ends that list, with each file's version, for a build that has `started` then.
void record_files_read(const Workplace& place, const Request& request, std::chrono::system_clock::time_point started);

/// What has become of an entry's files.
struct FilesRead {
  bool is_current = true;
  std::string versions;  ///< A digest of those that they have now.
  FileVersions own;      ///< Those that are the user's, and that `hash_sources` does not cover.

  FilesRead(const fs::path& entry, const Request& request);
};

}  // namespace ferry::detail
