#include "pipeline/launch_check.hpp"

#include "compile/cubin.hpp"
#include "program/call.hpp"

namespace ferry::detail {
namespace {

struct KernelLimits {
  BlockLimits block;
  std::vector<std::size_t> constant_bytes;
};

void check_tile(const Program& program, const Step& step, const Region& region, const KernelLimits& limits) {
  const KernelSpec& spec = *step.spec();
  const Launch launch = evaluate_call(program, step, region, nullptr).launch;
  const bool is_shared = spec.shared && launch.shared_bytes > limits.block.shared_bytes;
  blame(is_shared            ? spec.shared->place
        : spec.block.empty() ? spec.kernel.place
                             : spec.block[0].place,
        [&] { return geometry_of(launch, limits.block); });
  for (std::size_t i = 0; i < step.constants.size(); ++i) {
    const Array& array = program.arrays[step.constants[i]];
    const std::size_t bytes = array.box_in(region).count() * size_of(array.type);
    if (const Name& symbol = spec.constants[i].first; bytes > limits.constant_bytes[i]) {
      refuse(symbol.place, "the constant '{}' has {} bytes, but '{}' has {} ({} of {})", symbol.value,
             limits.constant_bytes[i], array.name(), bytes, array.box_in(region).count(), name_of(array.type));
    }
  }
}

void check_kernels(const Program& program, const Plan& plan, const std::function<KernelLimits(StepId)>& limits_of) {
  for_each_pass(plan.stages, [&](const Pass& pass, Index /*rounds*/) {
    for (const Op& op : pass.ops) {
      const auto* invoke = std::get_if<op::Invoke>(&op);
      if (invoke == nullptr || program.steps[invoke->step].as<UserKernel>() == nullptr) continue;
      const Step& step = program.steps[invoke->step];
      check_tile(program, step, pass.tiling.largest_region(invoke->extent),
                 blame(step.place, [&] { return limits_of(invoke->step); }));
    }
  });
}

}  // namespace

void check_launches(const Plan& plan, const LoadedProgram& loaded) {
  check_kernels(loaded.program(), plan, [&](StepId id) {
    const Kernel& kernel = loaded.shared_kernel(id);
    KernelLimits limits{kernel.limits(), {}};
    for (std::size_t i = 0; i < loaded.program().steps[id].constants.size(); ++i)
      limits.constant_bytes.push_back(kernel.constant(i).size());
    return limits;
  });
}

bool check_launches(const Plan& plan, const Program& program, const std::vector<Binary>& binaries,
                    const Target& target) {
  bool are_known = true;
  check_kernels(program, plan, [&](StepId id) {
    const KernelResources resources = resources_of(binaries[id]);
    are_known = are_known && resources.is_known;
    return KernelLimits{limits_on(target.capability(), resources), resources.constant_bytes};
  });
  return are_known;
}

}  // namespace ferry::detail
