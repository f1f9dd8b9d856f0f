// What would like room in memory between passes, and what that would save.
#pragma once

#include "plan/lives.hpp"

namespace ferry::detail {

/// All versions that one result of one pass makes, or a cache, or a version that an earlier segment has left on the
/// card.
struct Claim {
  const Array* array = nullptr;
  ArrayId id = 0;
  Result* result = nullptr;
  std::optional<ArrayCache> cache;
  Tiling tiling;
  Index tiles = 0;  ///< In the largest share.
  /// If it is on the card already: its bytes there. It keeps all of those, or none.
  std::optional<std::size_t> inherited_bytes;

  /// In order. In a loop, one may start at the moment at which another ends.
  std::vector<Period> periods;
  std::vector<std::size_t> users;  ///< The moments at which devices write or read it.
  std::vector<std::size_t>
      whole_users;       ///< Those that need no buffer of their own for it, if all of it is on the card.
  bool is_kept = false;  ///< Whether the next segment gets it.

  /// How many times each byte that it holds there is spared the bus, or a file. It gets no room for 0 or less.
  double card_gain = 0;
  double host_gain = 0;
  Tiers tiers;

  [[nodiscard]] std::size_t bytes(Index count) const { return bytes_of_tiles(*array, tiling, count); }
};

std::vector<Claim> claims_of(const Program& program, const Lives& lives, const Machine& machine,
                             const CardContents& inherited);

}  // namespace ferry::detail
