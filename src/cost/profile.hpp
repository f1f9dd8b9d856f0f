// How fast a kind of machine is taken to be. The figures are constants: nothing here is measured while ferry runs, so a
// choice that rests on them is the same wherever the model of the device is.
#pragma once

#include <cstddef>
#include <string_view>

namespace ferry::detail {

/// Times are in seconds and rates are for each second. The host's are for one thread, and are the same for all models.
struct MachineProfile {
  std::string_view name;
  bool is_gpu = false;
  double start_time = is_gpu ? 0.3 : 0.03;  ///< Of the process. A GPU's is what is commonly reported for a context.

  /// Calls count for a few times what they take in the page cache, since any real file system is slower.
  struct Storage {
    double open_time = 200e-6;       ///< It includes reading a file's header.
    double read_time = 1.5e-6;       ///< For each call.
    double write_time = 4e-6;        ///< For each call, which also takes the file's lock.
    double read_rate = 1 / 0.15e-9;  ///< A copy from the page cache.
    double write_rate = 1 / 0.5e-9;  ///< Each page must first be found and cleared.
    // What all of a rank's threads get together: about an NVMe disk, or a good link to a parallel file system.
    double rank_read_rate = 6e9;
    double rank_write_rate = 2e9;
  } storage;

  struct Decoding {
    double chunk_time = 5e-6;  ///< To find a chunk, and to start its codec.
    double rate = 1 / 1.5e-9;  ///< Of decoded bytes: between deflate's and LZ4's.
    double lz4_rate = 1 / 0.15e-9;
    double encoding_rate = 1 / 4e-9;  ///< Of deflate and Zstandard, at their low levels.
    double lz4_encoding_rate = 1 / 1e-9;
  } decoding;

  struct Host {
    double tile_time = 10e-6;           ///< To hand out a tile, and to note that it is done.
    double piece_time = 0.7e-6;         ///< To find the part that a tile shares with a chunk or another tile.
    double run_time = 12e-9;            ///< A call of memcpy, which mostly misses the cache.
    double element_time = 2e-9;         ///< A run of one element, which a loop copies.
    double copy_rate = 1 / 0.15e-9;     ///< Between buffers that exist.
    double allocate_rate = 1 / 0.5e-9;  ///< Of memory that is touched for the first time.
  } host;

  /// Between the host and a GPU. The CPU has none, and no work is counted on it.
  struct Bus {
    double copy_time = 10e-6;  ///< To queue a copy, and for its engine to start.
    double rate = 16e9;        ///< In one direction. This is PCIe 3.0 x16.
  } bus;

  /// Where kernels run. As given here it is one core of a CPU.
  struct Device {
    std::size_t memory_bytes = 0;  ///< Of a GPU: the least that its model is sold with.
    /// A tile should stay in a core's own cache from its read to its write.
    std::size_t tile_bytes = std::size_t{1} << 20U;
    double launch_time = 0.2e-6;                      ///< A call through libffi.
    std::size_t cache_bytes = std::size_t{4} << 20U;  ///< A core's own cache, and its share of the last one.
    double cache_rate = 1 / 0.15e-9;                  ///< For work that stays within that.
    double memory_rate = 1 / 0.25e-9;                 ///< A core's share of the memory's bandwidth.
    double float32_rate = 16e9;                       ///< Vectors of eight, at one instruction in a cycle and 2 GHz.
    double float64_rate = 8e9;                        ///< Vectors of four.
  } device;

  /// Between two ranks.
  struct Network {
    double message_time = 50e-6;  ///< A request and its answer, with the wait for the thread that serves it.
    double rate = 3e9;            ///< A rank's share of 100 Gbit/s, on a node of four.
  } network;
};

const MachineProfile& cpu_profile();

/// By the name that the driver gives, such as `NVIDIA H100 80GB HBM3`. An unknown or empty name gets the usual card of
/// the compute capability, such as 90. A GPU's rates are its data sheet's peaks, and have never been measured.
const MachineProfile& gpu_profile(std::string_view name, int capability);

}  // namespace ferry::detail
