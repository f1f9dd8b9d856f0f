#pragma once

#include <mutex>

#include "plan/plan.hpp"
#include "system/log.hpp"
#include "system/stopwatch.hpp"

namespace ferry::detail {

/// A bar on a terminal, or a line now and then in a log.
class Progress {
 public:
  Progress(const Plan& plan, const Log& log);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  /// Takes the bar away.
  ~Progress();

  /// `fraction` of one round of `pass` is done since the last `complete`. Any thread may call it, as often as it likes.
  void update(const Pass& pass, double fraction);
  void complete(const Pass& pass, double fraction);
  /// An earlier run has done that many of the job's tiles.
  void skip(Index tiles);

 private:
  const Log::Listener& listener_;
  bool shown_;
  bool is_terminal_;
  double total_ = 0;
  double all_tiles_ = 0;
  double done_ = 0;
  double skipped_ = 0;
  double next_seconds_;
  bool drawn_ = false;
  Stopwatch stopwatch_;
  std::mutex mutex_;
};

}  // namespace ferry::detail
