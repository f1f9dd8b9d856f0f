#pragma once

#include "device/timeline.hpp"
#include "io/sink.hpp"
#include "pipeline/executor.hpp"
#include "pipeline/resident_arrays.hpp"
#include "pipeline/shared_arrays.hpp"
#include "pipeline/statistics.hpp"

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
/// one thread drives it, so the stages of different workers overlap and nothing is allocated on the device meanwhile.
class Worker {
 public:
  Worker(const Pass& pass, const LoadedProgram& loaded);

  [[nodiscard]] Stream& stream() const { return *stream_; }
  void run(Index tile, const PassContext& context);
  /// Hands over what the tiles since the last call have accumulated.
  void finish(const PassContext& context);

  /// After `run` has thrown: the steps that may have been running, if the failure came from them or from the device.
  [[nodiscard]] const std::vector<StepId>& suspects() const { return suspects_; }
  Statistics take_statistics() { return std::exchange(statistics_, {}); }

 private:
  [[nodiscard]] Box box_of(SlotId slot) const;
  [[nodiscard]] std::byte* own_memory(SlotId slot) const;
  [[nodiscard]] SlotMemory memory_of(SlotId slot, const PassContext& context) const;
  /// For the trace.
  [[nodiscard]] trace::Label label(std::string_view stage, SlotId slot) const;

  void read(const PassContext& context);
  void copy_in(const PassContext& context);
  void enqueue(const PassContext& context);

  void write(Index tile, const PassContext& context);

  const Pass& pass_;
  const Program& program_;
  bool is_apart_;               // Whether the device has memory of its own.
  std::vector<Buffer> memory_;  // For each slot that the worker owns.
  Buffer pinned_;
  std::vector<std::byte*> staging_;  // For each slot, in that.
  std::optional<GpuDecoder> decoder_;
  Executor executor_;
  std::array<std::unique_ptr<Event>, 4> marks_;  // Around the three stages on the device.
  std::unique_ptr<Stream> stream_;               // Last, so that it drains before the rest goes.

  std::optional<Timeline> timeline_;

  // Of the current tile.
  Index tile_ = 0;
  std::array<Region, 3> regions_;  // By Extent.
  std::vector<SlotMemory> slots_;
  std::map<SlotId, EncodedUpload> encoded_;
  std::vector<StepId> suspects_;
  Statistics statistics_;
};

}  // namespace ferry::detail
