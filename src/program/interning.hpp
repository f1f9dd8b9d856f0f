// Finding an equal term or node in constant time.
#pragma once

#include <cstdint>

#include "program/node.hpp"

namespace ferry::detail {

std::uint64_t hash_of(const Term& term);
std::uint64_t hash_of(const HeavyNode& node);
/// Constants are compared by their bits, so 0 is not -0, and a NaN is itself.
bool operator==(const Term& a, const Term& b);

/// A set of positions in a list of values. It is one flat array, since a million terms would not stay in the cache
/// as linked buckets.
class InternTable {
 public:
  /// The position of the value with this hash that `is_equal` accepts. Without one, it adds and gives `next`.
  template <class IsEqual>
  std::size_t find_or_add(std::uint64_t hash, std::size_t next, const IsEqual& is_equal) {
    if (2 * next >= slots_.size()) grow();
    const auto tag = static_cast<std::uint32_t>(hash >> 32U);
    for (std::size_t i = tag;; ++i) {
      Slot& slot = slots_[i & (slots_.size() - 1)];
      if (slot.position == kEmpty) slot = {tag, static_cast<std::uint32_t>(next)};
      if (slot.tag == tag && (slot.position == next || is_equal(slot.position))) return slot.position;
    }
  }

 private:
  static constexpr std::uint32_t kEmpty = UINT32_MAX;
  struct Slot {
    std::uint32_t tag = 0;
    std::uint32_t position = kEmpty;
  };

  void grow();

  std::vector<Slot> slots_;  // A power of two, and at most half full.
};

}  // namespace ferry::detail
