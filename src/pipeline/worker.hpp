#pragma once

#include "bus/bus.hpp"
#include "io/sink.hpp"
#include "pipeline/executor.hpp"
#include "pipeline/resident_arrays.hpp"
#include "pipeline/shared_arrays.hpp"
#include "pipeline/statistics.hpp"
#include "pipeline/view_maker.hpp"

namespace ferry::detail {

/// What the workers share during one run of a pass.
struct PassContext {
  const std::vector<SourcePtr>& contents;
  const std::vector<std::vector<Sink*>>& sinks;  ///< For each of the pass's results.
  const SharedArrays& shared;
  const Scalars& scalars;
  const ResidentArrays* resident;
  ReadContext reading;
  bool step_by_step;  ///< Whether to wait for each step before starting the next.
};

/// One tile's way through a pass: read, copy in, invoke, copy out, write. A worker has its own stream and buffers, and
/// one thread drives it, so the stages of different workers overlap and nothing is allocated on the device between
/// tiles.
class Worker {
 public:
  Worker(const Pass& pass, const LoadedProgram& loaded);

  [[nodiscard]] Stream& stream() const { return bus_.stream(); }
  void run(Index tile, const PassContext& context);
  /// Hands over what the tiles since the last call have accumulated.
  void finish(const PassContext& context);

  /// After `run` has thrown: the steps that may have been running, if the failure came from them or from the device.
  [[nodiscard]] const std::vector<StepId>& suspects() const { return suspects_; }
  Statistics take_statistics();

 private:
  [[nodiscard]] Box box_of(SlotId slot) const;
  [[nodiscard]] std::byte* own_memory(SlotId slot) const;
  [[nodiscard]] SlotMemory memory_of(SlotId slot, const PassContext& context);
  /// For the trace.
  [[nodiscard]] Bus::Labeller labeller(SlotId slot) const;

  void load(const PassContext& context);
  void invoke(const PassContext& context);
  /// Of the pass's result number `index`.
  void store(std::size_t index, const PassContext& context);
  void write(std::size_t index, const std::vector<Sink*>& sinks, const Box& part, const std::byte* data,
             const Box& data_box, const PassContext& context);
  /// Calls `take` once the host has `box` of the slot, which is at the latest when the bus has finished.
  void fetch(SlotId slot, const Box& box, const Shape& unit, const Bus::Take& take);

  const Pass& pass_;
  const LoadedProgram& loaded_;
  const Program& program_;
  bool is_apart_;  // Whether the tile is in a device's own memory.
  std::vector<std::vector<SlotId>> loads_;
  std::vector<Buffer> memory_;        // For each slot that the worker owns.
  std::vector<Bytes> twins_;          // For each of those that a host step uses.
  std::optional<Executor> executor_;  // It waits for the code, which loads while the first tile is read.
  ViewMaker views_;
  std::array<std::unique_ptr<Event>, 2> marks_;  // Around the steps.
  Bus bus_;                                      // Last of the buffers, so that its stream drains before the rest goes.

  // Of the current tile.
  Index tile_ = 0;
  std::array<Region, 3> regions_;  // By Extent.
  std::vector<SlotMemory> slots_;
  std::vector<StepId> suspects_;
  Statistics statistics_;
};

}  // namespace ferry::detail
