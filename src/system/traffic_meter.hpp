// Counting a run's bytes where they move. Several jobs of a batch share a device and threads, so the meter goes with
// the work: a thread has a present one, and ThreadPool hands that on to the threads that help it.
#pragma once

#include <atomic>
#include <optional>

#include "core/traffic.hpp"

namespace ferry::detail {

/// Why bytes move. A plan predicts only those of the job itself.
enum class Purpose {
  kJob,
  kCheckpoint,
  kSample,  ///< The test of a step's promise.
  /// What moves because one has taken tiles from another. It is negative if that rank held their data.
  kStolen,
};

using TrafficByPurpose = std::array<Traffic, 4>;

/// One job's counts on one rank. Any thread may add to them.
class TrafficMeter {
 public:
  void add(Purpose purpose, Traffic::Field field, Index bytes) {
    if (purpose == Purpose::kJob) purpose = of_all_work_;
    std::atomic_ref(counts_.at(static_cast<std::size_t>(purpose)).*field).fetch_add(bytes, std::memory_order_relaxed);
  }
  /// With no work under way.
  [[nodiscard]] const TrafficByPurpose& counts() const { return counts_; }

 private:
  friend class TrafficInterlude;

  TrafficByPurpose counts_;
  std::atomic<Purpose> of_all_work_ = Purpose::kJob;
};

/// Where a thread's bytes are counted.
struct TrafficAccount {
  TrafficMeter* meter = nullptr;  ///< Without one, nothing is.
  Purpose purpose = Purpose::kJob;
  std::optional<int> home;  ///< The rank whose share has the tile that the thread is working on.

  /// This thread's. Whoever starts a thread that moves bytes gives it this, in a TrafficScope.
  static TrafficAccount present();
};

/// Changes this thread's account while it lasts.
class TrafficScope {
 public:
  explicit TrafficScope(const TrafficAccount& account);
  /// Changes only the purpose, and only that of the job's own work.
  explicit TrafficScope(Purpose purpose);
  TrafficScope(const TrafficScope&) = delete;
  TrafficScope& operator=(const TrafficScope&) = delete;
  ~TrafficScope();

 private:
  TrafficAccount before_ = TrafficAccount::present();
};

/// While it lasts, all threads of this rank count for another purpose than the job's, also the one that answers other
/// ranks.
class TrafficInterlude {
 public:
  explicit TrafficInterlude(Purpose purpose) { set(purpose); }
  TrafficInterlude(const TrafficInterlude&) = delete;
  TrafficInterlude& operator=(const TrafficInterlude&) = delete;
  ~TrafficInterlude() { set(Purpose::kJob); }

 private:
  void set(Purpose purpose) const {
    if (meter_ != nullptr) meter_->of_all_work_ = purpose;
  }

  TrafficMeter* meter_ = TrafficAccount::present().meter;
};

void count_traffic(Traffic::Field field, std::size_t bytes);

/// So many of the bytes that were counted for the job have moved only because a rank took another's tiles.
void count_as_stolen(Traffic::Field field, Index bytes);

/// `rank` reads or writes so many bytes of an array that `holder` has. Call it also if the two are one: the tile may be
/// another rank's, and what taking it has changed is counted apart.
void count_access(int rank, int holder, std::size_t bytes);

}  // namespace ferry::detail
