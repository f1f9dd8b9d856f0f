#include "pipeline/loaded_program.hpp"

namespace ferry::detail {

namespace {

/// Ferry's own code for a program. It has copies, since the program may go on to its next segment while this loads.
struct OwnCode {
  struct Module {
    Place place;
    Binary binary;
    std::vector<StepId> steps;
  };
  std::vector<Module> modules;
  std::vector<std::pair<Place, LibraryCall>> libraries;

  [[nodiscard]] auto load(Device& device, KernelCache& kernel_cache) const {
    for (const auto& library : libraries) blame(library.first, [&] { static_cast<void>(library.second.make(device)); });
    std::map<StepId, std::shared_ptr<const Kernel>> kernels;
    for (const Module& module : modules) {
      const auto kernel = blame(module.place, [&] { return kernel_cache.load(module.binary, device); });
      for (const StepId step : module.steps) kernels[step] = kernel;
    }
    return kernels;
  }
};

}  // namespace

LoadedProgram::LoadedProgram(const Program& program, const std::vector<Binary>& binaries, Device& device,
                             KernelCache& kernel_cache, bool in_background)
    : program_(program), binaries_(binaries), device_(device), kernel_cache_(kernel_cache) {
  OwnCode own;
  std::set<std::pair<std::string, DType>> libraries;
  // The cache forgets, if there are very many.
  std::map<std::string_view, std::size_t> modules;
  std::map<std::string_view, std::shared_ptr<const Kernel>> by_file;
  for (StepId id = 0; id < program.steps.size(); ++id) {
    const Step& step = program.steps[id];
    const auto* call = step.as<LibraryCall>();
    if (call != nullptr && libraries.emplace(call->name, call->type).second)
      own.libraries.emplace_back(step.place, *call);
    if (step.as<GeneratedKernel>() != nullptr) {
      const auto [module, is_new] = modules.try_emplace(binaries[id].file.native(), own.modules.size());
      if (is_new) own.modules.push_back({step.place, binaries[id], {}});
      own.modules[module->second].steps.push_back(id);
      continue;
    }
    blame(step.place, [&] {
      if (step.as<HostCall>() != nullptr && !binaries[id].python) host_functions_.try_emplace(id, binaries[id]);
      if (!step.is_kernel()) return;
      std::shared_ptr<const Kernel>& kernel = by_file[binaries[id].file.native()];
      if (!kernel) kernel = kernel_cache.load(binaries[id], device_);
      users_kernels_[id] = kernel;
    });
  }
  const bool is_apart = in_background && !device.shares_host_memory();
  own_kernels_ = std::async(is_apart ? std::launch::async : std::launch::deferred,
                            [own = std::move(own), &device, &kernel_cache] { return own.load(device, kernel_cache); });
  if (!is_apart) wait();
}

const std::shared_ptr<const Kernel>& LoadedProgram::loaded_kernel(StepId step) const {
  return (users_kernels_.contains(step) ? users_kernels_ : own_kernels_.get()).at(step);
}

std::shared_ptr<const Kernel> LoadedProgram::kernel(StepId step, StreamCode& code) const {
  const auto* generated = program_.steps[step].as<GeneratedKernel>();
  if (program_.steps[step].constants.empty() && (generated == nullptr || !generated->has_state))
    return loaded_kernel(step);
  wait();
  const Binary& binary = binaries_[step];
  if (code.kernels.size() == StreamCode::kMaxKernels) code.kernels.clear();
  std::shared_ptr<const Kernel>& kernel = code.kernels[binary.file];
  if (!kernel) kernel = device_.load(binary);
  return kernel;
}

std::shared_ptr<Routine> LoadedProgram::routine(StepId step, StreamCode& code) const {
  wait();
  const auto& call = std::get<LibraryCall>(program_.steps[step].action);
  std::shared_ptr<Routine>& routine = code.routines[{call.name, call.type}];
  if (!routine) routine = call.make(device_);
  return routine;
}

}  // namespace ferry::detail
