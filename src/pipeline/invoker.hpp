#pragma once

#include "pipeline/loaded_program.hpp"
#include "program/scope.hpp"

namespace ferry::detail {

class Bus;

/// Where a slot is, for one tile.
struct SlotMemory {
  std::byte* device = nullptr;
  /// Where a host function finds it. If that is not `device`, it is copied there first, unless `host_is_current`.
  std::byte* host = nullptr;
  std::size_t bytes = 0;
  bool host_is_current = false;
  Bus* bus = nullptr;  ///< The stream's own, for those copies, unless `host` is pinned.
};

/// Calls one step's function on tiles, for one stream. The stream must be idle before the next call.
class Invoker {
 public:
  /// With code of its own, unless the stream has `kept` some.
  Invoker(const LoadedProgram& loaded, StepId step, StreamCode* kept = nullptr);

  /// `args` has an entry for each argument, which only arrays use.
  void call(Stream& stream, const Region& region, const Scalars& scalars, const std::vector<SlotMemory>& args,
            const std::vector<SlotMemory>& constants, bool in_order) const;

 private:
  void call_on_host(Stream& stream, const std::vector<SlotMemory>& args, const std::function<void()>& function) const;
  void call_python(Stream& stream, const Region& region, const Scalars& scalars,
                   const std::vector<SlotMemory>& args) const;

  unsigned long long load_texture(Stream& stream, std::size_t index, const Region& region,
                                  const SlotMemory& slot) const;

  const LoadedProgram& loaded_;
  StepId id_;
  const Step& step_;
  std::shared_ptr<const Kernel> kernel_;
  std::shared_ptr<Routine> routine_;
  // The values of scalars that a kernel takes by pointer.
  Buffer host_values_;
  Buffer device_values_;
  mutable std::map<std::size_t, std::pair<Shape, std::unique_ptr<Texture>>> textures_;  // By argument.
};

}  // namespace ferry::detail
