// Modules and launches. The image is the real NVRTC's; the kernel cache tells which source it came from.
#include <algorithm>
#include <cstring>

#include <numeric>
#include <random>
#include "compile/compiler.hpp"
#include "compile/cubin.hpp"
#include "compile/host_compiler.hpp"
#include "core/checked.hpp"
#include "device/cpu/cpu_kernel.hpp"
#include "device/fault_guard.hpp"
#include "start_up.hpp"
#include "state.hpp"

namespace fs = ferry::detail::fs;

struct CUfunc_st {
  ferry::detail::Signature signature;
  std::shared_ptr<ferry::detail::CpuKernel> kernel;
  ferry::detail::KernelResources resources;
  ferry::detail::BlockLimits limits;
  ferry::detail::Index max_shared_bytes = 0;  // Dynamic, until it has asked for more.
};

struct CUmod_st {
  std::vector<fs::path> entries;  // Of the cache, with this image.
  CUfunc_st function;
  std::map<std::string, std::pair<CUdeviceptr, std::size_t>> globals;
};

namespace standin {
namespace {

// An image has no stated length, so it is read only as far as it matches.
std::vector<fs::path> entries_with(const char* image) {
  std::vector<fs::path> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(ferry::detail::Cache::default_folder())) {
    std::error_code missing;
    if (entry.path().has_extension() || !fs::exists(entry.path() / ferry::detail::kBinaryName, missing)) continue;
    const std::string binary = ferry::detail::read_file(entry.path() / ferry::detail::kBinaryName);
    std::size_t same = 0;
    while (same < binary.size() && binary[same] == image[same]) ++same;
    if (same == binary.size()) entries.push_back(entry.path());
  }
  // Entries with one image differ in their sources' places, and an old place may be gone.
  std::sort(entries.begin(), entries.end(),
            [](const fs::path& a, const fs::path& b) { return fs::last_write_time(a) < fs::last_write_time(b); });
  return entries;
}

void load_function(CUmod_st& module, const std::string& name) {
  std::optional<ferry::detail::Request> request;
  ferry::detail::Binary image;
  std::map<std::string, std::string> symbols;  // From the name in the image to the name in the source.
  for (const fs::path& entry : module.entries) {
    const ferry::detail::Binary binary = ferry::detail::binary_of_entry(entry);
    if (binary.entry != name) continue;
    request = ferry::detail::request_of_entry(entry);
    image = binary;
    for (std::size_t i = 0; i < binary.symbols.size(); ++i) symbols[binary.symbols[i]] = request->symbols[i];
  }
  require(request &&
              ferry::detail::read_file(module.entries[0] / ferry::detail::kBinaryName).find(name) != std::string::npos,
          CUDA_ERROR_NOT_FOUND);
  ferry::detail::Request& source = ferry::detail::checked(request);
  if (source.language != ferry::detail::Language::kCuda) {  // Built elsewhere, from the .cu beside it.
    source.origin = {fs::path(source.origin.file).replace_extension(".cu")};
    source.text = ferry::detail::read_file(source.origin.file);
    source.language = ferry::detail::Language::kCuda;
    source.prototype.clear();
  }
  source.free_block = false;
  // A GPU and x86 convert a float that is out of range differently, so generated code must not leave it to them. Its
  // parameters are `void*`, so only its loads and stores tell what they must be aligned to.
  if (!source.parameters.empty())
    source.flags.insert(source.flags.end(),
                        {"-fsanitize=float-cast-overflow,alignment", "-fsanitize-undefined-trap-on-error"});
  source.symbols.clear();
  for (const auto& symbol : symbols) source.symbols.push_back(symbol.second);
  const ferry::detail::Binary binary = ferry::detail::Compiler().build(source, {});
  CUfunc_st& function = module.function = {binary.signature, std::make_shared<ferry::detail::CpuKernel>(binary),
                                           ferry::detail::resources_of(image)};
  function.limits = ferry::detail::limits_on(capability(), function.resources);
  function.limits.threads = std::min(function.limits.threads, function.kernel->limits().threads);  // PTX says nothing.
  function.max_shared_bytes = (ferry::detail::Index{48} * 1024) - function.resources.shared_bytes;
  for (const auto& symbol : symbols) {
    const std::span<std::byte> memory = module.function.kernel->constant(module.globals.size());
    module.globals[symbol.first] = {map_to_device(memory.data(), memory.size(), {}), memory.size()};
  }
}

// An argument's bytes, aligned for any type.
using Value = std::vector<ferry::detail::Element>;

void run(CUcontext context, const ferry::detail::CpuKernel& kernel, const ferry::detail::Launch& launch,
         std::vector<Value> values) {
  std::vector<void*> addresses;
  addresses.reserve(values.size());
  for (Value& value : values) addresses.push_back(value.data());
  // CUDA promises no order of blocks. The state's mutex guards these two.
  constexpr std::size_t kThreads = 3;
  static ferry::detail::ThreadPool thread_pool(kThreads);
  static std::mt19937 random;  // NOLINT(cert-msc51-cpp)
  std::vector<ferry::detail::Index> blocks(static_cast<std::size_t>(ferry::detail::volume(launch.extent)));
  std::iota(blocks.begin(), blocks.end(), 0);
  std::shuffle(blocks.begin(), blocks.end(), random);
  try {
    thread_pool.for_each(std::min(kThreads, blocks.size()), [&](std::size_t first) {
      ferry::detail::run_guarded([&] {
        for (std::size_t i = first; i < blocks.size(); i += kThreads)
          kernel.run_blocks({launch.extent, *launch.block}, addresses, blocks[i], blocks[i] + 1);
      });
    });
  } catch (const ferry::detail::Error& error) {
    context->fault = std::strstr(error.what(), "assertion") != nullptr ? CUDA_ERROR_ASSERT : CUDA_ERROR_ILLEGAL_ADDRESS;
  }
}

}  // namespace
}  // namespace standin

using namespace standin;  // NOLINT(google-build-using-namespace): the driver's functions are global.

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  if (!start_up("MODULE")) return CUDA_ERROR_OUT_OF_MEMORY;
  return in_context([&] {
    const auto* bytes = static_cast<const char*>(image);
    require(std::strncmp(bytes, "\177ELF", 4) == 0 || std::strstr(bytes, ".target") != nullptr,
            CUDA_ERROR_INVALID_IMAGE);
    ++state().counters["modules"];
    *module = new CUmod_st{entries_with(bytes), {}, {}};
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return in_context([&] {
    if (module->function.kernel.use_count() > 1) violation("a module was unloaded that a stream has yet to run");
    for (const auto& global : module->globals) unmap_from_device(global.second.first);
    delete module;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return in_context([&] {
    load_function(*module, name);
    *function = &module->function;
  });
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  return in_context([&] {
    require(module->globals.contains(name), CUDA_ERROR_NOT_FOUND);
    std::tie(*address, *bytes) = module->globals.at(name);
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return in_context([&] {
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK || attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    *value = static_cast<int>(attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES ? function->resources.shared_bytes
                                                                               : function->limits.threads);
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return in_context([&] {
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= function->limits.shared_bytes);
    function->max_shared_bytes = value;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** params,
                        void** extra) {
  return in_context([&] {
    require(grid_x >= 1 && grid_x <= INT32_MAX && grid_y >= 1 && grid_y <= 65535 && grid_z >= 1 && grid_z <= 65535);
    const ferry::detail::Launch launch{
        {grid_x, grid_y, grid_z}, true, ferry::detail::Dim3{block_x, block_y, block_z}, shared_bytes};
    require(ferry::detail::volume(*launch.block) >= 1 &&
            ferry::detail::volume(*launch.block) <= ferry::detail::kMaxBlockThreads && block_z <= 64);
    require(ferry::detail::volume(*launch.block) <= function->limits.threads, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    require(extra == nullptr && launch.shared_bytes <= function->max_shared_bytes);

    std::vector<Value> values(function->signature.size(), Value(1));
    std::vector<Region> used;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const ferry::detail::Parameter& parameter = function->signature[i];
      if (!parameter.is_pointer) {
        values[i].resize((parameter.bytes / sizeof(ferry::detail::Element)) + 1);
        std::memcpy(static_cast<void*>(values[i].data()), params[i], parameter.bytes);
        continue;
      }
      const CUdeviceptr address = *static_cast<const CUdeviceptr*>(params[i]);
      if (parameter.type && address % (parameter.bytes & -parameter.bytes) != 0)
        violation("a kernel was given a misaligned pointer");
      std::memcpy(values[i][0].bytes.data(), static_cast<const void*>(&used.emplace_back(on_device(address, 0)).data),
                  sizeof(void*));
    }
    ++state().counters["launches"];
    state().counters["threads"] += ferry::detail::volume(launch.extent) * ferry::detail::volume(*launch.block);
    enqueue(stream, [context = current_context(), kernel = function->kernel, launch, values, used] {
      run(context, *kernel, launch, values);
    });
    occupy(stream, "KERNEL");
  });
}
