#include "cost/work.hpp"

#include <array>

namespace ferry::detail {
namespace {

constexpr std::array kCounts{&Work::opens,
                             &Work::reads,
                             &Work::writes,
                             &Work::read_bytes,
                             &Work::written_bytes,
                             &Work::chunks,
                             &Work::decoded_bytes,
                             &Work::tiles,
                             &Work::pieces,
                             &Work::runs,
                             &Work::lone_elements,
                             &Work::copied_bytes,
                             &Work::allocated_bytes,
                             &Work::bus_copies,
                             &Work::to_device_bytes,
                             &Work::from_device_bytes,
                             &Work::launches,
                             &Work::cached_bytes,
                             &Work::memory_bytes,
                             &Work::float32_operations,
                             &Work::float64_operations,
                             &Work::messages,
                             &Work::network_bytes};
static_assert(sizeof(Work) == kCounts.size() * sizeof(double), "a new count belongs here, and in a time below");

double storage_time(const Work& work, const MachineProfile::Storage& storage) {
  return (work.opens * storage.open_time) + (work.reads * storage.read_time) + (work.writes * storage.write_time) +
         (work.read_bytes / storage.read_rate) + (work.written_bytes / storage.write_rate);
}

double decoding_time(const Work& work, const MachineProfile::Decoding& decoding) {
  return (work.chunks * decoding.chunk_time) + (work.decoded_bytes / decoding.rate);
}

double host_time(const Work& work, const MachineProfile::Host& host) {
  return (work.tiles * host.tile_time) + (work.pieces * host.piece_time) + (work.runs * host.run_time) +
         (work.lone_elements * host.element_time) + (work.copied_bytes / host.copy_rate) +
         (work.allocated_bytes / host.allocate_rate);
}

double bus_time(const Work& work, const MachineProfile::Bus& bus) {
  return (work.bus_copies * bus.copy_time) + ((work.to_device_bytes + work.from_device_bytes) / bus.rate);
}

double kernel_time(const Work& work, const MachineProfile::Device& device) {
  return (work.launches * device.launch_time) + (work.cached_bytes / device.cache_rate) +
         (work.memory_bytes / device.memory_rate) + (work.float32_operations / device.float32_rate) +
         (work.float64_operations / device.float64_rate);
}

double network_time(const Work& work, const MachineProfile::Network& network) {
  return (work.messages * network.message_time) + (work.network_bytes / network.rate);
}

}  // namespace

Work& Work::add(const Work& other, double times) {
  for (const auto count : kCounts) this->*count += other.*count * times;
  return *this;
}

StageSeconds seconds_by_stage(const Work& work, const MachineProfile& profile) {
  return {storage_time(work, profile.storage), decoding_time(work, profile.decoding),
          host_time(work, profile.host),       bus_time(work, profile.bus),
          kernel_time(work, profile.device),   network_time(work, profile.network)};
}

double seconds(const Work& work, const MachineProfile& profile) {
  const StageSeconds each = seconds_by_stage(work, profile);
  return each.storage + each.decoding + each.host + each.bus + each.kernels + each.network;
}

}  // namespace ferry::detail
