#pragma once

#include "pipeline/invoker.hpp"

namespace ferry::detail {

/// Gives a stream what a pass does to one tile on the device: its fills, copies and steps. Its caller has the memory,
/// loads the slots before and takes the results after. That is a worker of a run, a trial of `verify` or `tune`, or the
/// library's `evaluate`.
class Executor {
 public:
  /// Must call `invoke`, once.
  using Around = std::function<void(StepId step, const std::function<void()>& invoke)>;

  /// With code of its own, unless the stream has `kept` some. It borrows its arguments.
  Executor(const Pass& pass, const LoadedProgram& loaded, StreamCode* kept = nullptr);

  /// `slots` has an entry for each of the pass's. One that only views another may be pointed into it.
  void run(Stream& stream, Index tile, std::vector<SlotMemory>& slots, const Scalars& scalars,
           const Around& around = {});
  /// Starts the totals that gather over tiles anew. False if no tile has run since the last call.
  bool restart() { return std::exchange(has_run_, false); }

  /// The part of its array that a slot holds.
  [[nodiscard]] Box box_of(SlotId slot, Index tile) const;

 private:
  void copy(Stream& stream, Index tile, const op::Copy& copy, std::vector<SlotMemory>& slots) const;
  void invoke(Stream& stream, Index tile, const op::Invoke& invoke, const std::vector<SlotMemory>& slots,
              const Scalars& scalars) const;
  [[nodiscard]] std::size_t element_bytes(SlotId slot) const {
    return size_of(program_.arrays[pass_.slots[slot].array].type);
  }

  const Pass& pass_;
  const Program& program_;
  std::size_t view_alignment_;
  std::map<StepId, Invoker> invokers_;
  bool has_run_ = false;
};

}  // namespace ferry::detail
