// Operations that a numerical library does.
#pragma once

#include "device/device.hpp"
#include "program/step.hpp"

namespace ferry::detail {

/// A library call for one stream. It keeps its handles and plans from tile to tile.
class Routine {
 public:
  virtual ~Routine() = default;

  /// The device's context is current. `arrays` are on the device, and they and `sizes` are in the order of the step's
  /// arguments.
  virtual void run(Stream& stream, const std::vector<std::byte*>& arrays, const std::vector<int>& sizes) = 0;
};

/// A step for `Lowering::call`. It fills `outputs`, and is told the tile's length along each of `sizes`.
inline Step library_step(LibraryCall call, const std::vector<ArrayId>& outputs, const std::vector<ArrayId>& inputs,
                         const std::vector<Dims>& sizes, const Dims& split) {
  Step step{.label = call.name, .action = std::move(call), .split = {split.begin(), split.end()}};
  for (const ArrayId id : outputs) step.args.push_back(array_argument(id, Intent::kOut));
  for (const ArrayId id : inputs) step.args.push_back(array_argument(id, Intent::kIn));
  for (const Dims& dims : sizes) step.args.push_back(length_argument(dims));
  return step;
}

}  // namespace ferry::detail
