// The one measure by which ferry chooses how to do something: count the work, and ask what it takes in seconds.
#pragma once

#include "cost/profile.hpp"

namespace ferry::detail {

/// Counts of what a machine has to do, in the units that a MachineProfile has figures for.
struct Work {
  // Storage.
  double opens = 0;
  double reads = 0;
  double writes = 0;
  double read_bytes = 0;
  double written_bytes = 0;

  // Decoding.
  double chunks = 0;
  double decoded_bytes = 0;

  // The host.
  double tiles = 0;
  double pieces = 0;
  double runs = 0;
  double lone_elements = 0;
  double copied_bytes = 0;
  double allocated_bytes = 0;

  // The bus.
  double bus_copies = 0;
  double to_device_bytes = 0;
  double from_device_bytes = 0;

  // Kernels, on either kind of device.
  double launches = 0;
  double cached_bytes = 0;
  double memory_bytes = 0;
  double float32_operations = 0;  ///< Integers of up to 32 bits count here too.
  double float64_operations = 0;

  // The network.
  double messages = 0;
  double network_bytes = 0;

  /// Adds `other`, so many times.
  Work& add(const Work& other, double times = 1);
  friend Work operator+(Work a, const Work& b) { return a.add(b); }
  friend Work operator*(const Work& a, double times) { return Work().add(a, times); }
};

/// The time of each kind of work by itself, for one thread, one device or one rank's link.
struct StageSeconds {
  double storage = 0;
  double decoding = 0;
  double host = 0;
  double bus = 0;
  double kernels = 0;
  double network = 0;
};
StageSeconds seconds_by_stage(const Work& work, const MachineProfile& profile);

/// The time of one worker that does all of it, with nothing overlapped. It serves to rank ways of doing one thing.
double seconds(const Work& work, const MachineProfile& profile);

}  // namespace ferry::detail
