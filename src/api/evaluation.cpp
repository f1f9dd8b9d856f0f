#include "api/evaluation.hpp"

#include <cstring>
#include <list>

#include "bind/segments.hpp"
#include "core/checked.hpp"
#include "io/source.hpp"
#include "pipeline/executor.hpp"
#include "plan/pass_builder.hpp"
#include "plan/tile_search.hpp"
#include "session/build_steps.hpp"

namespace ferry::detail {
namespace {

/// It lives until its kernels have run.
struct Code {
  Program program;
  std::vector<Binary> binaries;
  std::optional<LoadedProgram> loaded;
  std::list<Pass> passes;
  std::list<Executor> executors;
};

ferry::Array part_of(ferry::Array array, const Box& box) {
  for (std::size_t i = 0; i < box.size.size(); ++i)
    array = array.slice(static_cast<int>(i), box.start[i], box.start[i] + box.size[i]);
  return array;
}

// It waits for the queue.
SourcePtr copy_to_host(const ferry::Array& array, Queue& queue, const Queue::Where& where) {
  const std::optional<DType> type = array.type().number();
  if (!type) fail("records cannot give a dim its length");
  const ferry::Array own = ferry::Array::host(array.shape(), array.type());
  queue.copy(own, array, where);
  queue.finish();
  Bytes bytes(own.size() * own.type().bytes());
  std::memcpy(bytes.data(), own.data(), bytes.size());
  return in_memory({own.shape(), *type}, std::move(bytes));
}

class Evaluation {
 public:
  Evaluation(Program program, std::map<ArrayId, ferry::Array> inputs, Queue& queue, const Queue::Where& where)
      : queue_(queue), where_(where), arrays_(std::move(inputs)) {
    DeviceState& device = state_of(queue.device());
    ThreadPool alone(1);
    code_->program = std::move(program);
    code_->binaries = build_steps(program_, {device.kernel_cache, device.thread_pool ? *device.thread_pool : alone,
                                             library_log(), device.device->target()});
    code_->loaded.emplace(program_, code_->binaries, *device.device, device.kernel_cache);
  }

  void run() {
    for (StepId id = 0; id < program_.steps.size(); ++id) {
      for (const auto& [total, reducer] : program_.steps[id].reduce)
        queue_.fill(array(total), reducer->identity(program_.arrays[total].type), where_);
      for (const ArrayId check : program_.steps[id].checks) queue_.fill(array(check), {}, where_);
      const Pass& pass = code_->passes.emplace_back(build_lone_step(program_, id, fewest_tiles(program_, id)));
      Executor& executor = code_->executors.emplace_back(pass, checked(code_->loaded), &queue_.code());
      for (Index tile = 0; tile < pass.tiling.count(); ++tile) run(pass, executor, tile);
      for (const ArrayId check : program_.steps[id].checks) test(check);
    }
  }

  const ferry::Array& array(ArrayId id) {
    if (arrays_.contains(id)) return arrays_[id];
    const Array& wanted = program_.arrays[id];
    const ferry::Array& made = arrays_[id] = temporary_on(queue_.device(), wanted.shape, wanted.type);
    if (wanted.view) {
      const ferry::Array given = ferry::Array::host(wanted.shape, wanted.type);
      View::Sources bases;
      for (const ArrayId base : wanted.view->bases) bases.push_back(copy_to_host(array(base), queue_, where_));
      std::memcpy(given.data(), read_all(*wanted.view->open(bases)).data(), wanted.bytes());
      queue_.copy(made, given, where_);
    }
    return made;
  }

 private:
  void test(ArrayId check) {
    const ferry::Array found = ferry::Array::host({}, program_.arrays[check].type);
    queue_.copy(found, array(check), where_);
    queue_.finish();
    program_.arrays[check].test(static_cast<const std::byte*>(found.data()));
  }

  // Generated kernels merge into the totals that they are given, so a reduction carries on from tile to tile.
  void run(const Pass& pass, Executor& executor, Index tile) {
    std::vector<ferry::Array> parts;
    std::vector<SlotMemory> slots;
    std::size_t bytes = 0;
    for (SlotId slot = 0; slot < pass.slots.size(); ++slot) {
      const ferry::Array& part = parts.emplace_back(
          queue_.for_kernels(part_of(array(pass.slots[slot].array), executor.box_of(slot, tile)), where_));
      slots.push_back({.device = static_cast<std::byte*>(part.data()), .bytes = part.size() * part.type().bytes()});
      bytes += slots.back().bytes;
    }
    for (const ferry::Array& part : parts) queue_.keep(part);
    queue_.keep(code_);
    const auto* call = program_.steps[pass.steps[0]].as<LibraryCall>();
    queue_.submit(call != nullptr ? call->name : "compute", bytes, where_,
                  [&] { executor.run(queue_.stream(), tile, slots, {}); });
    for (const Result& result : pass.results) {
      Box core = program_.arrays[result.array].box_in(pass.tiling.region(tile, Extent::kCore));
      const ferry::Array target = part_of(array(result.array), core);
      std::ranges::transform(core.start, executor.box_of(result.slot, tile).start, core.start.begin(), std::minus());
      if (const ferry::Array made = part_of(parts[result.slot], core); made.data() != target.data())
        queue_.copy(target, made, where_);
    }
  }

  Queue& queue_;
  const Queue::Where& where_;
  std::shared_ptr<Code> code_ = std::make_shared<Code>();
  const Program& program_ = code_->program;
  std::map<ArrayId, ferry::Array> arrays_;
};

std::vector<ferry::Array> evaluate_program(Program program, std::map<ArrayId, ferry::Array> inputs,
                                           const std::vector<ArrayId>& results, Queue& queue,
                                           const Queue::Where& where) {
  std::optional<Evaluation> evaluation;
  blame({}, [&] { evaluation.emplace(std::move(program), std::move(inputs), queue, where); });
  checked(evaluation).run();
  std::vector<ferry::Array> arrays;
  arrays.reserve(results.size());
  for (const ArrayId id : results) arrays.push_back(checked(evaluation).array(id));
  return arrays;
}

}  // namespace

std::vector<NamedArray> evaluate_job(const Job& job, const std::map<std::string, DatasetInfo>& stored,
                                     std::map<ArrayId, ferry::Array> inputs, const std::vector<ArrayId>& results,
                                     Queue& queue, const Queue::Where& where) {
  Program program;
  TrialLength unused;
  SegmentBinder binder = blame({}, [&] { return SegmentBinder(program, job, stored, {queue.nominal()}, unused); });
  // What a segment keeps stays on the device, as an input of the later ones.
  const auto evaluate_segment = [&] {
    std::vector<ArrayId> kept;
    for (const Step& step : program.steps)
      std::ranges::set_intersection(step.writes, program.segment.kept, std::back_inserter(kept));
    const std::vector<ferry::Array> arrays = evaluate_program(program, inputs, kept, queue, where);
    for (std::size_t i = 0; i < kept.size(); ++i) inputs[kept[i]] = arrays[i];
  };
  binder.run_to_last(
      {.run = evaluate_segment, .contents = [&](ArrayId id) { return copy_to_host(inputs.at(id), queue, where); }});

  std::vector<Strings> dims(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    for (const DimId dim : program.arrays[results[i]].dims) dims[i].push_back(program.dims[dim].name);
  }
  std::vector<NamedArray> named;
  for (ferry::Array& array : evaluate_program(std::move(program), std::move(inputs), results, queue, where))
    named.push_back({std::move(array), std::move(dims[named.size()])});
  return named;
}

}  // namespace ferry::detail
