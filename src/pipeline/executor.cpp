#include "pipeline/executor.hpp"

#include "plan/group.hpp"

namespace ferry::detail {
namespace {

// Kernels may count on an array's start being aligned for any vector type.
constexpr std::size_t kVectorAlignment = 32;
// A library may pick its method by alignment. Whether it gets a view depends on the free memory, so a view must be
// aligned as a buffer of its own would be.
constexpr std::size_t kBufferAlignment = 256;

}  // namespace

Executor::Executor(const Pass& pass, const LoadedProgram& loaded, StreamCode* kept)
    : pass_(pass),
      program_(loaded.program()),
      view_alignment_(rounds_by_shape(program_, pass.steps) ? kBufferAlignment : kVectorAlignment) {
  for (const StepId id : pass.steps) invokers_.try_emplace(id, loaded, id, kept);
}

Box Executor::box_of(SlotId slot, Index tile) const {
  return program_.arrays[pass_.slots[slot].array].box_in(pass_.tiling.region(tile, pass_.slots[slot].extent));
}

void Executor::run(Stream& stream, Index tile, std::vector<SlotMemory>& slots, const Scalars& scalars,
                   const Around& around) {
  for (const Op& op : pass_.ops) {
    if (const auto* fill = std::get_if<op::Fill>(&op); fill != nullptr && !(fill->once && has_run_)) {
      const std::size_t width = element_bytes(fill->slot);
      stream.fill(slots[fill->slot].device, slots[fill->slot].bytes / width, fill->value, width);
    }
    if (const auto* move = std::get_if<op::Copy>(&op)) copy(stream, tile, *move, slots);
    if (const auto* call = std::get_if<op::Invoke>(&op)) {
      const auto invoke_it = [&] { invoke(stream, tile, *call, slots, scalars); };
      around ? around(call->step, invoke_it) : invoke_it();
    }
  }
  has_run_ = true;
}

void Executor::copy(Stream& stream, Index tile, const op::Copy& copy, std::vector<SlotMemory>& slots) const {
  const Box to = box_of(copy.to, tile);
  const Box from = box_of(copy.from, tile);
  const Runs runs(intersect(to, from), to, from, element_bytes(copy.to));
  SlotMemory& target = slots[copy.to];
  if (copy.view && runs.loops.empty() && runs.from % view_alignment_ == 0) {
    if (target.host == target.device) target.host = slots[copy.from].device + runs.from;
    target.device = slots[copy.from].device + runs.from;
  } else {
    stream.copy(target.device, slots[copy.from].device, runs);
  }
}

void Executor::invoke(Stream& stream, Index tile, const op::Invoke& invoke, const std::vector<SlotMemory>& slots,
                      const Scalars& scalars) const {
  const Step& step = program_.steps[invoke.step];
  std::vector<SlotMemory> args(step.args.size());
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (step.args[i].array() != nullptr) args[i] = slots[invoke.args[i]];
  }
  std::vector<SlotMemory> constants;
  constants.reserve(invoke.constants.size());
  for (const SlotId slot : invoke.constants) constants.push_back(slots[slot]);
  invokers_.at(invoke.step)
      .call(stream, pass_.tiling.region(tile, invoke.extent), scalars, args, constants, pass_.fixed_order);
}

}  // namespace ferry::detail
