#include "device/cpu/cpu_kernel.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "device/cpu/fibers.hpp"
#include "device/fault_guard.hpp"

namespace ferry::detail {
namespace {

std::string path_of(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

File make_memory_file() {
  const int descriptor = ::memfd_create("ferry-kernel", MFD_CLOEXEC);
  if (descriptor < 0) fail("cannot create a file in memory: {}", os_error(errno));
  const std::unique_ptr<const int, void (*)(const int*)> closer(&descriptor, [](const int* open) { ::close(*open); });
  return {path_of(descriptor), O_RDWR};
}

abi::Launch to_abi(const Geometry& geometry, std::span<void*> args) {
  abi::Launch launch{};
  std::copy(geometry.grid.begin(), geometry.grid.end(), launch.grid);
  std::copy(geometry.block.begin(), geometry.block.end(), launch.block);
  launch.args = args.data();
  return launch;
}

// Calls `body(first, last)` on pieces of [0, count): enough of them that a worker which falls idle finds some left.
void in_pieces(Index count, const Launch& launch, ThreadPool& thread_pool,
               const std::function<void(Index, Index)>& body) {
  const Index wanted = launch.in_order || thread_pool.count() == 1 ? 1 : Index{4} * thread_pool.count();
  const Index length = ceil_div(count, wanted);
  thread_pool.for_each(static_cast<std::size_t>(ceil_div(count, length)), [&](std::size_t piece) {
    const Index first = static_cast<Index>(piece) * length;
    run_guarded([&] { body(first, std::min(count, first + length)); });
  });
}

}  // namespace

// The loader gives one file one set of variables, so each kernel is loaded from a copy of its own.
CpuKernel::CpuKernel(const Binary& binary)
    : library_(nullptr, ::dlclose),
      synchronises_(binary.synchronises),
      needs_fibers_(binary.needs_fibers),
      has_shared_memory_(binary.has_shared_memory),
      launch_bound_(binary.launch_bound) {
  const std::string bytes = read_file(binary.file);
  const File image = make_memory_file();
  image.write(bytes.data(), bytes.size(), 0);
  // The loader knows a library by its path, and descriptors are reused, so each path is spelt in a new way.
  static std::atomic<unsigned> loaded;
  std::string name = "/proc/self/fd/";
  for (unsigned bits = ++loaded; bits != 0; bits /= 2) name += bits % 2 == 0 ? "./" : ".//";
  library_.reset(::dlopen((name + std::to_string(image.descriptor())).c_str(), RTLD_NOW | RTLD_LOCAL));
  if (library_) module_ = static_cast<const abi::Module*>(::dlsym(library_.get(), "ferry_module"));
  if (module_ == nullptr) fail("cannot load '{}': {}", binary.file.string(), ::dlerror());
  *module_->hooks = fiber_hooks();
}

std::span<std::byte> CpuKernel::constant(std::size_t index) const {
  const abi::Symbol& symbol = module_->symbols[index];
  return {static_cast<std::byte*>(symbol.address), symbol.bytes};
}

BlockLimits CpuKernel::limits() const {
  return {launch_bound_ == 0 ? kMaxBlockThreads : std::min(kMaxBlockThreads, (2 * launch_bound_) - 1)};
}

void CpuKernel::run(const Launch& launch, std::span<void*> args, ThreadPool& thread_pool) const {
  const Geometry geometry = geometry_of(launch, limits());
  const Index blocks = volume(geometry.grid);
  if (blocks == 0) return;
  // Threads that share nothing cannot tell how large their block is.
  if (module_->run_rows != nullptr && !launch.block && !launch.in_blocks && !synchronises_ && !has_shared_memory_ &&
      launch.extent[0] <= kMaxGrid[0] - abi::kWarpSize) {
    return run_rows(launch, args, thread_pool);
  }
  in_pieces(blocks, launch, thread_pool, [&](Index first, Index last) { run_blocks(geometry, args, first, last); });
}

void CpuKernel::run_blocks(const Geometry& geometry, std::span<void*> args, Index first, Index last) const {
  const abi::Launch shape = to_abi(geometry, args);
  if (!synchronises_) return module_->run_blocks(&shape, first, last);
  if (!needs_fibers_ && module_->run_ring != nullptr)
    return module_->run_ring(&shape, first, last, stack_tops(static_cast<std::size_t>(volume(geometry.block))));
  for (Index block = first; block < last; ++block) run_block_on_fibers(*module_, shape, block);
}

void CpuKernel::run_rows(const Launch& launch, std::span<void*> args, ThreadPool& thread_pool) const {
  // Whole warps, as on a GPU, so that a missing bounds check shows here too.
  const Index warps = ceil_div(launch.extent[0], abi::kWarpSize);
  const abi::Launch shape = to_abi({{1, launch.extent[1], launch.extent[2]}, {warps * abi::kWarpSize, 1, 1}}, args);
  const auto run = [&](Index first_row, Index last_row, Index first_warp, Index last_warp) {
    if (first_row >= last_row || first_warp >= last_warp) return;
    module_->run_rows(&shape, first_row, last_row, static_cast<int>(first_warp * abi::kWarpSize),
                      static_cast<int>(last_warp * abi::kWarpSize));
  };
  in_pieces(warps * launch.extent[1] * launch.extent[2], launch, thread_pool, [&](Index first, Index last) {
    const Index first_row = first / warps;
    const Index last_row = last / warps;
    if (first_row == last_row) return run(first_row, first_row + 1, first % warps, last % warps);
    run(first_row, first_row + 1, first % warps, warps);
    run(first_row + 1, last_row, 0, warps);
    run(last_row, last_row + 1, 0, last % warps);
  });
}

}  // namespace ferry::detail
