#pragma once

#include "input/patterns.hpp"
#include "job/job.hpp"
#include "system/file.hpp"

namespace ferry::detail {

/// Whether or not `path` exists. `flags` are further ones for `fnmatch`.
bool is_match(const std::string& pattern, const fs::path& path, int flags = 0);

/// Polls the patterns of a `foreach`. Listing a large folder is expensive, so it mostly looks only at folders' times.
class Listing {
 public:
  explicit Listing(Entries<std::vector<Name>> params) : params_(std::move(params)) {}

  /// Each param's values, if they differ from those that it gave last. `now` is in seconds.
  std::optional<std::vector<Strings>> poll(double now);

 private:
  [[nodiscard]] std::size_t stamp_of_folders() const;
  void choose_folders();

  Entries<std::vector<Name>> params_;
  Strings folders_;  // Those in which a file is most likely to arrive.
  std::size_t stamp_ = 0;
  std::optional<std::size_t> sum_;  // Of the values' hashes.
  double changed_ = 0;
  double listed_ = 0;
  double cost_ = 0;  // Of the last listing.
};

}  // namespace ferry::detail
