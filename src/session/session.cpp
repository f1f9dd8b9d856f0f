#include "session/session.hpp"

#include "device/buffer_pool.hpp"
#include "device/cpu/cpu_device.hpp"
#include "plan/gpu_buffers.hpp"
#include "session/strided_copy.hpp"
#include "system/address_space.hpp"

namespace ferry::detail {
namespace {

// The rest of a rank's free memory is left to the page cache, and to what users' code allocates.
constexpr std::size_t kFreeOverTaken = 2;

}  // namespace

// A GPU has three engines, for copying in, computing and copying out. A worker for each keeps them busy while the other
// workers read and write.
int workers_for(const Options& options, int threads, bool is_gpu) {
  return is_gpu ? options.streams.value_or(std::min(threads + kGpuEngines, 16))
                : std::min(threads, options.streams.value_or(threads));
}

Machine share_of_machine(Machine machine, int sharers) {
  machine.ranks = 1;
  machine.workers = std::max(1, machine.workers / sharers);
  machine.host_bytes /= static_cast<std::size_t>(sharers);
  machine.device_bytes /= static_cast<std::size_t>(sharers);
  machine.pinned_bytes /= static_cast<std::size_t>(sharers);
  return machine;
}

Equipment::Equipment(const World& world, const Options& options, bool in_background)
    : resources(acquire_resources(world, options.device)), is_opening(in_background) {
  economise_on_address_space();
  for (RankResources& each : resources) each.threads = options.threads.value_or(each.threads);
  if (options.gpu) resources.front().gpu = list_gpus().gpus.at(static_cast<std::size_t>(*options.gpu));
  const RankResources& mine = resources.at(static_cast<std::size_t>(world.rank()));
  world.agree([&] {
    thread_pool =
        std::make_unique<ThreadPool>(std::max(mine.threads, workers_for(options, mine.threads, mine.gpu.has_value())));
    kernel_cache = std::make_shared<KernelCache>();
    // The device does not own the cache, whose kernels must go before it does.
    const auto load_copy = [cache = kernel_cache.get()](Device& gpu) { return load_strided_copy(gpu, *cache); };
    device = mine.gpu ? open_cuda_device(*mine.gpu, in_background, load_copy) : open_cpu_device(*thread_pool);
  });
}

Session::Session(const World& world, Options options, const Log& log, const Equipment& equipment)
    : world_(world),
      options_(std::move(options)),
      log_(log),
      resources_(equipment.resources),
      rank_(world.rank()),
      thread_pool_(equipment.thread_pool),
      device_(equipment.device),
      kernel_cache_(equipment.kernel_cache),
      first_gpu_(resources_.front().gpu) {
  const RankResources& resources = resources_.at(static_cast<std::size_t>(world.rank()));
  machine_ = {.nominal = nominal(Target{resources.gpu ? resources.gpu->arch : ""})};
  machine_.ranks = world.size();
  if (!equipment.is_opening || !machine_.is_gpu) wait_for_device();
  const auto broken = std::ranges::find_if(resources_, &RankResources::has_broken_driver);
  if (broken != resources_.end())
    log_.warn(broken_driver_warning(broken->why_no_gpu) + "; --device cpu drops this warning");
}

void Session::wait_for_device() const {
  if (has_memory_) return;
  const RankResources& resources = resources_.at(static_cast<std::size_t>(rank_));
  const int workers = workers_for(options_, resources.threads, machine_.is_gpu);
  if (machine_.is_gpu) world_.agree([&] { static_cast<void>(device_->make_current()); });
  // Only now does a shared GPU hold every rank's context.
  std::size_t device_bytes = 0;
  world_.agree(
      [&] { device_bytes = card_share(device_->free_bytes()) / static_cast<std::size_t>(resources.gpu_sharers); });

  const auto least = [&](std::size_t value) { return static_cast<std::size_t>(world_.min(static_cast<Index>(value))); };
  machine_.workers = static_cast<int>(world_.min(workers));
  machine_.host_bytes =
      least(options_.memory.value_or(std::min(resources.memory, address_space_left()) / kFreeOverTaken));
  machine_.device_bytes = least(std::min(device_bytes, options_.memory.value_or(device_bytes)));
  machine_.decodes_on_device = options_.decodes_on_device;
  if (machine_.is_gpu) {
    device_ = with_buffer_pool(device_, std::min(machine_.pinned_bytes, buffer_share(machine_.host_bytes)),
                               buffer_share(machine_.device_bytes));
  }
  has_memory_ = true;
}

Session::Session(const Session& whole, const World& alone, const Log& log, int sharers)
    : world_(alone),
      options_(whole.options_),
      log_(log),
      resources_{whole.resources_.at(static_cast<std::size_t>(whole.rank_))},
      rank_(whole.rank_),
      thread_pool_(whole.thread_pool_),
      kernel_cache_(whole.kernel_cache_),
      machine_(share_of_machine(whole.machine_, sharers)),
      has_memory_(true),
      first_gpu_(resources_.front().gpu) {
  device_ = machine_.is_gpu ? whole.device_
                            : with_buffer_pool(whole.device_, 0,
                                               std::min(tile_share(machine_.host_bytes, 1), std::size_t{256} << 20U));
}

NominalMachine Session::nominal(const Target& target) const {
  if (!target.is_cuda()) return {cpu_profile(), options_.memory};
  if (!first_gpu_) return {gpu_profile("", target.capability()), options_.memory};
  return {gpu_profile(first_gpu_->name, Target{first_gpu_->arch}.capability()), options_.memory, first_gpu_->bytes};
}

// This node's memory says nothing about one with GPUs. Those mostly have twice their cards' or more, and a run takes
// half.
Machine Session::usual_machine(const Target& target) const {
  Machine machine{.nominal = {gpu_profile("", target.capability()), options_.memory}};
  const std::size_t card = machine.nominal.profile->device.memory_bytes;
  machine.workers = workers_for(options_, resources_.front().threads, true);
  machine.host_bytes = options_.memory.value_or(card);
  machine.device_bytes = std::min(card_share(card), machine.host_bytes);
  machine.decodes_on_device = options_.decodes_on_device;
  return machine;
}

std::string describe_usual_card(const Target& target) {
  const MachineProfile& profile = gpu_profile("", target.capability());
  return fmt::format("the usual card of {}, the {} with {} GB", target.arch, profile.name,
                     profile.device.memory_bytes / 1'000'000'000);
}

std::string Session::describe() const {
  const RankResources& resources = resources_.front();
  return fmt::format("{}, {}, {}{}", resources.gpu ? fmt::format("cuda ({})", resources.gpu->name) : "cpu",
                     counted(world_.size(), "rank"), counted(resources.threads, "thread"),
                     world_.size() > 1 ? " each" : "");
}

void Session::warn_if_pinned() const {
  const auto pinned = std::count_if(resources_.begin(), resources_.end(),
                                    [](const RankResources& resources) { return resources.pinned; });
  if (pinned == 0 || options_.threads) return;
  log_.warn(
      fmt::format("{} pinned to one core, which reading, kernels and writing must share. If there are cores to spare, "
                  "use 'mpirun --bind-to none' or 'srun --cpus-per-task=N'",
                  pinned == 1 ? "a rank is" : fmt::format("{} ranks are each", pinned)));
}

}  // namespace ferry::detail
