#include "run/functions.hpp"

#include "plan/call.hpp"

namespace ferry::detail {

Functions::Functions(const Prepared& prepared, Device& device, KernelShelf& shelf)
    : prepared_(prepared), device_(device) {
  for (StepId id = 0; id < prepared.binaries.size(); ++id) {
    const Binary& binary = prepared.binaries[id];
    blame(model().steps[id].spec.kernel.place, [&] {
      if (model().steps[id].routine) {
        static_cast<void>(routine(id));
      } else if (binary.is_host_function) {
        host_functions_.try_emplace(id, binary);
      } else {
        kernels_[id] = shelf.load(binary, device_);
      }
    });
  }
}

std::shared_ptr<const Kernel> Functions::kernel(StepId step) const {
  const bool has_variables = !model().steps[step].constants.empty() || model().steps[step].has_state;
  return has_variables ? device_.load(prepared_.binaries[step]) : kernels_.at(step);
}

std::unique_ptr<Routine> Functions::routine(StepId step) const {
  const Step::Routine& call = *model().steps[step].routine;
  return make_routine(call.name, call.type, device_.target());
}

void Functions::check_tile(StepId id, const Box& region) const {
  const Step& step = model().steps[id];
  const Kernel& kernel = *kernels_.at(id);
  blame(step.spec.block.empty() ? step.spec.kernel.place : step.spec.block[0].place,
        [&] { return geometry_of(evaluate_call(model(), step, region, nullptr).launch, kernel.max_threads()); });
  for (std::size_t i = 0; i < step.constants.size(); ++i) {
    const Array& array = model().arrays[step.constants[i]];
    const std::size_t bytes = array.box_in(region).count() * size_of(array.type);
    if (const Name& symbol = step.spec.constants[i].first; bytes > kernel.constant(i).size()) {
      refuse(symbol.place, "the constant '{}' has {} bytes, but '{}' has {} ({} of {})", symbol.value,
             kernel.constant(i).size(), array.name(), bytes, array.box_in(region).count(), name_of(array.type));
    }
  }
}

void Functions::check(const Plan& plan) const {
  for_each_pass(plan.stages, [&](const Pass& pass, Index /*rounds*/) {
    for (const Op& op : pass.ops) {
      const auto* invoke = std::get_if<op::Invoke>(&op);
      if (invoke != nullptr && kernels_.contains(invoke->step))
        check_tile(invoke->step, pass.tiling.largest_region(invoke->extent));
    }
  });
}

}  // namespace ferry::detail
