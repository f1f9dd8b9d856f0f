// The loops that call a kernel. Each is flattened, so that the kernel's body is the loop's body and can be vectorised.
#pragma once

#include <utility>

extern "C" {
// As large as kMaxSharedBytes.
__attribute__((externally_visible, visibility("hidden"),
               aligned(128))) thread_local char ferry_dynamic_shared[227 * 1024];
}

namespace ferry_cpu {

using ferry::abi::Launch;
using Count = unsigned long long;

template <class Returned, class... Types, unsigned long... kIndices, class Body>
inline void unpack(Returned (*)(Types...), std::index_sequence<kIndices...>, const Launch& launch, Body body) {
  body(*static_cast<typename std::remove_reference<Types>::type*>(launch.args[kIndices])...);
}

/// Sets the launch's dimensions, and calls `body` with the kernel's arguments.
template <class Returned, class... Types, class Body>
inline void with_arguments(Returned (*kernel)(Types...), const Launch& launch, Body body) {
  gridDim = dim3(launch.grid[0], launch.grid[1], launch.grid[2]);
  blockDim = dim3(launch.block[0], launch.block[1], launch.block[2]);
  unpack(kernel, std::index_sequence_for<Types...>{}, launch, body);
}

inline uint3 position(Count number, const unsigned* shape) {
  return {unsigned(number % shape[0]), unsigned(number / shape[0] % shape[1]), unsigned(number / shape[0] / shape[1])};
}

template <class Kernel, Kernel kKernel>
struct Entry {
  __attribute__((noinline)) static void run_thread(const Launch* launch, Count block, unsigned thread) {
    const volatile Kernel kernel = kKernel;  // Keeps it a function of its own, whose alignment is its launch bound.
    blockIdx = position(block, launch->grid);
    threadIdx = position(thread, launch->block);
    with_arguments(kKernel, *launch, Kernel(kernel));
  }

  // The masks change no value. They tell the compiler that `blockIdx.x * blockDim.x + threadIdx.x` does not wrap,
  // without which it cannot see that neighbouring threads use neighbouring addresses.
  __attribute__((flatten)) static void run_blocks(const Launch* launch, Count first, Count last) {
    with_arguments(kKernel, *launch, [=](auto... arguments) {
      const int width = launch->block[0] & 0x7ff;
      const unsigned rows = launch->block[1] * launch->block[2];
      for (Count number = first; number < last; ++number) {
        const uint3 block = position(number, launch->grid);
        for (unsigned row = 0; row < rows; ++row) {
          if (block.x > 0x7ffff) {
            for (int x = 0; x < width; ++x) run_thread(launch, number, row * width + x);
            continue;
          }
          blockDim.x = width;
          blockIdx = {block.x & 0x7ffff, block.y, block.z};
          threadIdx.y = row % blockDim.y;
          threadIdx.z = row / blockDim.y;
#pragma GCC ivdep
          for (int x = 0; x < width; ++x) {
            threadIdx.x = x;
            kKernel(arguments...);
          }
        }
      }
    });
  }

  // With one block to a row, a thread's index is the loop's counter, and a test such as `i < n` splits the loop in
  // place of masking each store.
  __attribute__((flatten)) static void run_rows(const Launch* launch, Count first, Count last, int x_first,
                                                int x_last) {
    with_arguments(kKernel, *launch, [=](auto... arguments) {
      const unsigned height = launch->grid[1];
      gridDim.x = blockDim.y = blockDim.z = 1;
      threadIdx.y = threadIdx.z = 0;
      for (Count row = first; row < last; ++row) {
        blockIdx = {0, unsigned(row % height), unsigned(row / height)};
#pragma GCC ivdep
        for (int x = x_first & 0x7fffffff; x < x_last; ++x) {
          threadIdx.x = x;
          kKernel(arguments...);
        }
      }
    });
  }
};

}  // namespace ferry_cpu
