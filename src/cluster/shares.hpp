#pragma once

#include <optional>
#include <vector>

#include "core/shares.hpp"

namespace ferry::detail {

/// The ranks that `rank` asks for work: the next eight, and then those at distances of 16, 32, 64, ...
std::vector<int> neighbours_of(int rank, int ranks);

/// A rank works through its share from the front, so that neighbouring tiles share chunks and file pages. Others take
/// from the back.
class Share {
 public:
  explicit Share(TileRange range) : left_(range) {}

  std::optional<Index> take();
  /// The back half of what is left.
  TileRange give_half();

 private:
  TileRange left_;
  bool is_started_ = false;
};

}  // namespace ferry::detail
