#pragma once

#include "core/text.hpp"
#include "system/file.hpp"

namespace ferry::detail {

/// While it lives, collects the files that opening inputs is led to, even if that then fails. One lives at a time.
class SoughtFiles {
 public:
  SoughtFiles();
  SoughtFiles(const SoughtFiles&) = delete;
  SoughtFiles& operator=(const SoughtFiles&) = delete;
  ~SoughtFiles();

  /// A file that is there, or a pattern for a series of files that may grow.
  static void note(const fs::path& file);
  [[nodiscard]] Strings take();

 private:
  Strings names_;
};

}  // namespace ferry::detail
