#pragma once

#include <functional>
#include <string>

#include "system/cancel_token.hpp"
#include "system/file.hpp"

namespace ferry::detail {

/// Folders named by a digest of whatever their contents depend on. Any number of processes may fill one cache at
/// once: an entry appears by a rename, whole or not at all, and never changes.
class Cache {
 public:
  /// FERRY_CACHE_DIR, or else `ferry` in the XDG cache folder.
  static fs::path default_folder();

  explicit Cache(const fs::path& folder) : folder_(fs::absolute(folder)) {}

  /// The entry for `key`. If there is none, `fill` writes it into the folder that it is given.
  /// `cancel` ends a wait for another process that is writing it.
  fs::path entry(const std::string& key, const CancelToken& cancel,
                 const std::function<void(const fs::path&)>& fill) const;
  [[nodiscard]] bool has(const std::string& key) const;
  [[nodiscard]] fs::path path_of(const std::string& key) const;

 private:
  fs::path folder_;
};

}  // namespace ferry::detail
