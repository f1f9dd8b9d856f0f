#pragma once

#include <optional>

#include <functional>
#include "system/cancel_token.hpp"
#include "system/file.hpp"

namespace ferry::detail {

/// The claim of a live run on an output. It needs no locks of the file system, which may have none, keep them to each
/// node, or keep a dead node's for ever. The file names its holder, which touches it every few seconds. On the holder's
/// own host, the list of processes says at once whether it lives.
class OutputLock {
 public:
  /// Throws if a live run holds it. To find out may take a quarter of a minute if the last holder was on another host.
  /// It calls `on_doubt` before it takes over from a holder that is silent, and may only be frozen.
  OutputLock(
      const fs::path& path, const fs::path& output, const CancelToken& cancel = {},
      const std::function<void()>& on_doubt = [] {});
  OutputLock(const OutputLock&) = delete;
  OutputLock& operator=(const OutputLock&) = delete;
  ~OutputLock();

  /// False if another run has taken this one for dead.
  [[nodiscard]] bool is_held() const { return file_ && file_->is_at_its_path(); }

 private:
  std::optional<File> file_;
};

}  // namespace ferry::detail
