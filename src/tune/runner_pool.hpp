#pragma once

#include "cluster/placement.hpp"
#include "cluster/service.hpp"
#include "compile/compiler.hpp"
#include "core/checked.hpp"
#include "system/thread_pool.hpp"
#include "tune/runner.hpp"

namespace ferry::detail::tune {

/// The ranks, while they measure one step's variants for the first. All construct it together.
class RunnerPool {
 public:
  /// The first rank's `keep` gets each measurement as soon as any rank has it, from any thread but one at a time.
  RunnerPool(const World& world, int threads, const KernelSpec& step, const Assignment& assignment,
             std::function<void(const Measurement&)> keep);

  [[nodiscard]] const std::string& tile() const { return checked(runner_).tile(); }
  /// Runs `body` on the first rank, while the others measure what it asks for. All ranks call it together.
  void lead(const std::function<void()>& body);
  /// Only from that `body`.
  void measure(const std::vector<Variant>& variants);

 private:
  /// False if the first rank has given none.
  bool work(const std::vector<Variant>& variants);

  const World& world_;
  const KernelSpec& step_;
  std::string job_path_;
  std::function<void(const Measurement&)> keep_;
  ThreadPool thread_pool_;
  std::optional<Runner> runner_;
  std::mutex mutex_;
  std::exception_ptr unkept_;
  Service::Channel channel_;
};

}  // namespace ferry::detail::tune
