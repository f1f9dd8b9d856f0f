#include "pipeline/loaded_program.hpp"

namespace ferry::detail {

LoadedProgram::LoadedProgram(const Program& program, const std::vector<Binary>& binaries, Device& device,
                             KernelCache& kernel_cache)
    : program_(program), binaries_(binaries), device_(device), kernel_cache_(kernel_cache) {
  for (StepId id = 0; id < program.steps.size(); ++id) {
    const Step& step = program.steps[id];
    blame(step.place, [&] {
      if (step.as<LibraryCall>() != nullptr) static_cast<void>(step.as<LibraryCall>()->make(device));
      if (step.as<HostCall>() != nullptr && !binaries[id].python) host_functions_.try_emplace(id, binaries[id]);
      if (step.is_kernel()) kernels_[id] = kernel_cache.load(binaries[id], device_);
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
