#pragma once

#include "bus/bus.hpp"
#include "pipeline/loaded_program.hpp"
#include "pipeline/statistics.hpp"

namespace ferry::detail {

/// Loads a pass's arrays through one bus. The views that the plan names are made on the card, from boxes of their
/// bases, and all other arrays are uploaded. Its stream must be idle when it goes.
class ViewMaker {
 public:
  /// Where a load finds its data.
  struct Reading {
    Bus& bus;
    const std::vector<SourcePtr>& contents;
    const ReadContext& context;
    /// Gives one of the pass's shared arrays on the device.
    std::function<const std::byte*(ArrayId)> shared;
    Statistics& statistics;
    Bus::Labeller label;
  };

  /// It borrows its arguments.
  ViewMaker(const Pass& pass, const LoadedProgram& loaded);

  /// As Bus::upload, into the buffer that holds just `box`.
  void load(ArrayId id, const Box& box, std::byte* to, const Reading& reading) { load(id, box, {to, box}, reading, 0); }

 private:
  struct Target {
    std::byte* data;
    Box box;  ///< What the buffer holds.
  };

  /// The windows from number `depth` on are free.
  void load(ArrayId id, const Box& box, const Target& to, const Reading& reading, std::size_t depth);
  void make_strided(const Array& array, CardView::Way way, const Box& box, const Target& to, const Reading& reading,
                    std::size_t depth);
  void gather_elements(const Array& array, const Box& box, const Target& to, const Reading& reading, std::size_t depth);
  void gather_rows(const Array& array, const Box& box, const Target& to, const Reading& reading, std::size_t depth);
  void list_places(const Array& array, const Box& box, const Target& to, const Reading& reading, std::size_t depth);
  void deal_runs(const Array& array, const Box& box, const Target& to, const Reading& reading);
  /// Of the file in src/kernels that has its name.
  const Kernel& kernel(const std::string& name, int pointers, const std::string& layout, std::size_t layout_bytes);

  const Pass& pass_;
  const Program& program_;
  const LoadedProgram& loaded_;
  std::vector<Buffer> windows_;  // One for each level of views of views.
  std::map<std::string, std::shared_ptr<const Kernel>> kernels_;
};

}  // namespace ferry::detail
