// How long a plan will take, and why. It is an estimate from constant rates, for people: no choice rests on it.
#pragma once

#include "cost/work.hpp"
#include "plan/traffic.hpp"

namespace ferry::detail {

/// What can set the pace of a pass. Decoding includes compressing, and storage includes copies in the host's memory.
enum class Limit { kStorage, kDecoding, kBus, kKernels, kNetwork };
inline constexpr std::array kLimitNames{"storage", "decoding", "bus", "kernels", "network"};

struct Duration {
  using ByLimit = std::array<double, kLimitNames.size()>;

  double seconds = 0;
  ByLimit busy{};           ///< How long each would take by itself, with all threads and ranks that can work on it.
  ByLimit limited{};        ///< The parts of `seconds` in which each is the slowest.
  double compressing = 0;   ///< A part of decoding's `busy`.
  double float64 = 0;       ///< A part of the kernels'.
  double in_scratch = 0;    ///< A part of storage's.
  double on_few_ranks = 0;  ///< The part of `seconds` in which most ranks have no tile.

  void add(const Duration& other, double times);
  [[nodiscard]] Limit limit() const;
  [[nodiscard]] double busy_with(Limit limit) const { return busy.at(static_cast<std::size_t>(limit)); }
};

/// Of one run of a pass, with so many `threads` on each rank. It leaves out the arithmetic of users' code.
Duration duration_of(const Program& program, const Machine& machine, int threads, const PassTraffic& pass);

}  // namespace ferry::detail
