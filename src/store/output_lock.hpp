#pragma once

#include <optional>

#include "core/file.hpp"

namespace ferry::detail {

/// The claim of a live run on an output. On one host the kernel's lock decides. Between hosts it cannot be trusted: a
/// file system may have no locks, keep them to each node, or keep a dead node's for ever. So the file names its host,
/// and its holder touches it every few seconds.
class OutputLock {
 public:
  /// Throws if a live run holds it. To find out may take a quarter of a minute if the last holder was on another host.
  OutputLock(const fs::path& path, const fs::path& output);
  OutputLock(const OutputLock&) = delete;
  OutputLock& operator=(const OutputLock&) = delete;
  ~OutputLock();

 private:
  std::optional<File> file_;
};

}  // namespace ferry::detail
