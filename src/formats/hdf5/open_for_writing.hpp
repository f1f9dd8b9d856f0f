// Noticing that an input is not finished.
#pragma once

#include "system/file.hpp"

namespace ferry::detail {

/// What an HDF5 file's superblock says of its writer. Only the format of HDF5 1.10 and later says anything.
enum class WriterMark { kNone, kWriter, kSwmrWriter };
WriterMark writer_mark(const File& file);

inline constexpr std::string_view kHeldByWriter = "is still open for writing";

/// What is known of a writer that has the file, such as kHeldByWriter; empty if nothing is.
std::string_view sign_of_writer(const fs::path& path);
/// Throws, with kHeldByWriter, if a writer holds the file other than by SWMR. For a SWMR writer it gives a warning.
std::string check_writer(const fs::path& path);

}  // namespace ferry::detail
