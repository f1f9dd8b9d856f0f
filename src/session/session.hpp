#pragma once

#include "cluster/placement.hpp"
#include "cost/nominal.hpp"
#include "plan/plan.hpp"
#include "session/kernel_cache.hpp"
#include "session/options.hpp"
#include "system/log.hpp"
#include "system/thread_pool.hpp"

namespace ferry::detail {

/// What is slow to get: a rank's device, threads and kernels. All ranks construct it together.
struct Equipment {
  /// Of the options, only the device, the threads and the streams count. A GPU may open in the background.
  Equipment(const World& world, const Options& options, bool in_background = false);

  std::vector<RankResources> resources;
  std::shared_ptr<ThreadPool> thread_pool;
  std::shared_ptr<Device> device;
  std::shared_ptr<KernelCache> kernel_cache;
  bool is_opening;  ///< Whether a Session that has it needs `wait_for_device`.
};

/// A rank's equipment and its share of the memory, which last from job to job. All ranks construct it together.
class Session {
 public:
  Session(const World& world, const Options& options, const Log& log)
      : Session(world, options, log, Equipment(world, options)) {}
  Session(const World& world, Options options, const Log& log, const Equipment& equipment);

  /// For one of `sharers` jobs that run at once on this rank alone, with the threads and the device of `whole`.
  Session(const Session& whole, const World& alone, const Log& log, int sharers);

  /// Waits for a GPU that opens in the background, and divides the memory. Until then the machine has none and one
  /// worker, and the device gives only its name and target. All ranks call it together.
  void wait_for_device() const;

  [[nodiscard]] const World& world() const { return world_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Log& log() const { return log_; }
  [[nodiscard]] const std::vector<RankResources>& resources() const { return resources_; }
  [[nodiscard]] ThreadPool& thread_pool() const { return *thread_pool_; }
  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] KernelCache& kernel_cache() const { return *kernel_cache_; }
  /// Of this rank, among all.
  [[nodiscard]] int rank() const { return rank_; }
  /// The same on every rank: what the least equipped one has.
  [[nodiscard]] const Machine& machine() const { return machine_; }
  /// What choices that change bits may see, if the kernels are for `target`. That may be a GPU which is elsewhere.
  [[nodiscard]] NominalMachine nominal(const Target& target) const;
  /// One rank with the usual card of an architecture, for a check on a node that has none.
  [[nodiscard]] Machine usual_machine(const Target& target) const;

  /// `cuda (NVIDIA H100), 4 ranks, 8 threads each`.
  [[nodiscard]] std::string describe() const;
  void warn_if_pinned() const;

 private:
  const World& world_;
  Options options_;
  const Log& log_;
  std::vector<RankResources> resources_;
  int rank_;
  std::shared_ptr<ThreadPool> thread_pool_;
  mutable std::shared_ptr<Device> device_;
  std::shared_ptr<KernelCache> kernel_cache_;
  mutable Machine machine_;
  mutable bool has_memory_ = false;
  std::optional<GpuInfo> first_gpu_;  ///< The first rank's stands for all, so that they make one plan.
};

/// `the usual card of sm_90, the H100 with 80 GB`.
std::string describe_usual_card(const Target& target);

/// What each of so many jobs has that run at once on one rank.
Machine share_of_machine(Machine machine, int sharers);

/// How many tiles a rank with so many threads keeps under way.
int workers_for(const Options& options, int threads, bool is_gpu);

}  // namespace ferry::detail
