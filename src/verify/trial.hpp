// One step, run on arrays in memory, tile by tile and with guards around everything that it is given.
#pragma once

#include "pipeline/executor.hpp"
#include "verify/guarded.hpp"

namespace ferry::detail {

/// Each array's contents.
using State = std::vector<std::vector<std::byte>>;

/// A promise that a step has broken.
class Finding : public Error {
 public:
  Finding(const Place& place, const std::string& message) : Error(Status::kFailed, place, message) {}
};

class Trial {
 public:
  /// It borrows `before`.
  Trial(const LoadedProgram& loaded, StepId id, const Tiling& tiling, const State& before);

  /// The arrays that the step writes, after it has run on the first `tiles`. It may be called once.
  /// Throws a Finding if the step faults, writes outside an array, or changes an array that is not its to change.
  std::map<ArrayId, std::vector<std::byte>> run(Index tiles = std::numeric_limits<Index>::max());
  /// Makes each timed run a batch of `launches`, each on a copy of the tile that no cache holds. Call it before `time`.
  void time_in_batches(int launches);
  /// The seconds of a launch on the first tile, in each of several runs. What it changes is put back before each.
  std::vector<double> time(int runs);
  /// Of all that a launch is given.
  [[nodiscard]] std::size_t tile_bytes() const;

 private:
  [[nodiscard]] bool is_on_host() const { return step_.runs_on_host(); }
  [[nodiscard]] std::string where(Index tile) const;
  void copy_before(ArrayId id, std::byte* to, const Box& box) const;
  void load(Index tile);
  /// On the tile itself, or on one of its `copies_`.
  void enqueue(Index tile, const std::vector<Buffer>* copy = nullptr);
  double time_a_batch();
  void call(Index tile);
  /// Null for a constant. Of several, one that is not const.
  [[nodiscard]] const Argument* argument_in(SlotId slot) const;
  void inspect(Index tile, SlotId slot);

  Device& device_;
  const Program& program_;
  const Step& step_;
  Pass pass_;
  const State& before_;
  Executor executor_;
  Scalars scalars_;
  std::vector<Guarded> parts_;  // For each slot.
  std::map<ArrayId, std::vector<std::byte>> after_;
  std::vector<std::pair<SlotMemory, Buffer>> originals_;
  std::vector<std::vector<Buffer>> copies_;
  Buffer cache_filler_;
  std::vector<std::unique_ptr<Event>> marks_;
  std::unique_ptr<Stream> stream_;  // Last, so that it drains before the rest goes.
};

}  // namespace ferry::detail
