#include "plan/room.hpp"

#include <algorithm>
#include <bit>

namespace ferry::detail {
namespace {

Period lower_half(Period period) { return {period.first, (period.first + period.last) / 2}; }
Period upper_half(Period period) { return {((period.first + period.last) / 2) + 1, period.last}; }

}  // namespace

Room::Room(std::size_t moments, Index bytes) : all_{0, std::bit_ceil(moments) - 1}, nodes_(2 * (all_.last + 1)) {
  nodes_[1] = {bytes, bytes};
}

void Room::add(std::size_t node, Period own, Period period, Index bytes) {
  if (period.last < own.first || period.first > own.last) return;
  if (period.first <= own.first && period.last >= own.last) {
    nodes_[node].added += bytes;
    nodes_[node].least += bytes;
    return;
  }
  add(2 * node, lower_half(own), period, bytes);
  add((2 * node) + 1, upper_half(own), period, bytes);
  nodes_[node].least = nodes_[node].added + std::min(nodes_[2 * node].least, nodes_[(2 * node) + 1].least);
}

Index Room::least(std::size_t node, Period own, Period period) const {
  if (period.first <= own.first && period.last >= own.last) return nodes_[node].least;
  const Period lower = lower_half(own);
  Index below = INT64_MAX;
  if (period.first <= lower.last) below = least(2 * node, lower, period);
  if (period.last > lower.last) below = std::min(below, least((2 * node) + 1, upper_half(own), period));
  return nodes_[node].added + below;
}

}  // namespace ferry::detail
