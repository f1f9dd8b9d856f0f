#include "pipeline/loaded_program.hpp"

namespace ferry::detail {

LoadedProgram::LoadedProgram(const Program& program, const std::vector<Binary>& binaries, Device& device,
                             KernelCache& kernel_cache)
    : program_(program), binaries_(binaries), device_(device), kernel_cache_(kernel_cache) {
  std::set<std::pair<std::string, DType>> libraries;
  std::map<std::string_view, std::shared_ptr<const Kernel>> by_file;  // The cache forgets, if there are very many.
  for (StepId id = 0; id < program.steps.size(); ++id) {
    const Step& step = program.steps[id];
    blame(step.place, [&] {
      const auto* call = step.as<LibraryCall>();
      if (call != nullptr && libraries.emplace(call->name, call->type).second) static_cast<void>(call->make(device));
      if (step.as<HostCall>() != nullptr && !binaries[id].python) host_functions_.try_emplace(id, binaries[id]);
      if (!step.is_kernel()) return;
      std::shared_ptr<const Kernel>& kernel = by_file[binaries[id].file.native()];
      if (!kernel) kernel = kernel_cache.load(binaries[id], device_);
      kernels_[id] = kernel;
    });
  }
}

std::shared_ptr<const Kernel> LoadedProgram::kernel(StepId step, StreamCode& code) const {
  const auto* generated = program_.steps[step].as<GeneratedKernel>();
  if (program_.steps[step].constants.empty() && (generated == nullptr || !generated->has_state))
    return kernels_.at(step);
  const Binary& binary = binaries_[step];
  if (code.kernels.size() == StreamCode::kMaxKernels) code.kernels.clear();
  std::shared_ptr<const Kernel>& kernel = code.kernels[binary.file];
  if (!kernel) kernel = device_.load(binary);
  return kernel;
}

std::shared_ptr<Routine> LoadedProgram::routine(StepId step, StreamCode& code) const {
  const auto& call = std::get<LibraryCall>(program_.steps[step].action);
  std::shared_ptr<Routine>& routine = code.routines[{call.name, call.type}];
  if (!routine) routine = call.make(device_);
  return routine;
}

}  // namespace ferry::detail
