#pragma once

#include <cstdint>
#include <optional>

#include "system/file.hpp"

namespace ferry::detail {

/// A file system, as this process sees it now.
struct Disk {
  std::uint64_t id = 0;
  std::size_t free_bytes = 0;  ///< Without reserved blocks, and without regard to quotas.
  /// Whether it may hold more than that, because it or a server behind it can compress.
  bool may_compress = false;
};

/// The one that holds `folder`, or that will once it is made. Nothing if it does not tell its size.
std::optional<Disk> disk_of(const fs::path& folder);

/// What a file, or all that is in a folder, takes on its disk. Holes take nothing, and nor does what is missing.
std::size_t bytes_on_disk(const fs::path& path);

}  // namespace ferry::detail
