// What the CPU device and a kernel compiled for it know about each other.
#pragma once

namespace ferry::abi {

inline constexpr unsigned kWarpSize = 32;
/// A kernel with `__launch_bounds__(n)` is aligned to this many bytes times n, rounded down to a power of two.
inline constexpr unsigned kAlignmentPerThread = 128;

struct Launch {
  unsigned grid[3];
  unsigned block[3];
  void* const* args;  // The address of each argument's value.
};

/// What the lanes of a warp brought to one barrier.
struct WarpValues {
  unsigned lanes;  // Those that took part.
  unsigned long long values[kWarpSize];
};

/// What a `cudaTextureObject_t` points to.
struct Texture {
  enum Kind { kUnsigned, kSigned, kFloat };
  enum Address { kWrap, kClamp, kMirror, kBorder };  // In CUDA's order.

  const void* data;
  int lengths[3];  // x, y and z, or the layers in place of the last.
  int dims;        // Without the layers; 0 for linear memory.
  bool is_layered, is_filtered, is_normalized;
  Address address;
  Kind kind;
  int bytes, channels;
};

/// Calls from a kernel into the device. The first three suspend the calling thread.
struct Hooks {
  /// Waits for the block. Gives how many threads arrived, and how many of them voted yes.
  void (*sync_block)(bool vote, unsigned* arrived, unsigned* yes);
  /// Waits for the lanes in `mask`; with 0, for whichever lanes get there. The result lasts until the next barrier.
  const WarpValues* (*sync_warp)(unsigned mask, unsigned long long value);
  /// Waits for the calling thread's tile of so many threads, which is several warps.
  void (*sync_tile)(unsigned threads);
  /// What a shuffle gets from a lane that took no part in it.
  unsigned long long (*absent_lane)();
  /// Ends the launch with an error. It does not return.
  void (*trap)(const char* message);
};

struct Symbol {
  void* address;
  unsigned long long bytes;
};

/// The one object that a compiled kernel exports, as `ferry_module`.
struct Module {
  /// Runs the blocks numbered [first, last), each thread to its end before the next.
  void (*run_blocks)(const Launch*, unsigned long long first, unsigned long long last);
  /// Runs one thread, on a fiber of its own.
  void (*run_thread)(const Launch*, unsigned long long block, unsigned thread);
  /// Runs threads [x_first, x_last) of blocks that are one row each. Null if the job sets the block itself.
  void (*run_rows)(const Launch*, unsigned long long first, unsigned long long last, int x_first, int x_last);
  /// Runs blocks whose threads wait only at `__syncthreads`, with the top of a stack for each thread. It may be null.
  void (*run_ring)(const Launch*, unsigned long long first, unsigned long long last, char* const* tops);
  const Symbol* symbols;  // The `__constant__` variables that the job names, in its order.
  Hooks* hooks;           // Filled in by the device.
};

}  // namespace ferry::abi
