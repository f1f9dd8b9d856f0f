#pragma once

#include <array>
#include <map>

#include "program/program.hpp"

namespace ferry::detail {

/// What a worker or a rank has done.
struct Statistics {
  enum Stage { kRead, kCopyIn, kInvoke, kCopyOut, kWrite };
  static constexpr std::array kStageNames{"read", "copy_in", "invoke", "copy_out", "write"};

  Index tiles = 0;
  std::array<double, kStageNames.size()> seconds{};  ///< Summed over workers, which overlap.
  std::map<ArrayId, std::size_t> bytes_read;

  void add(const Statistics& other) {
    tiles += other.tiles;
    for (std::size_t i = 0; i < seconds.size(); ++i) seconds[i] += other.seconds[i];
    for (const auto& [array, bytes] : other.bytes_read) bytes_read[array] += bytes;
  }
};

}  // namespace ferry::detail
