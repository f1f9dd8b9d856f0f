#pragma once

#include "cluster/shares.hpp"
#include "cluster/world.hpp"
#include "device/device.hpp"
#include "io/source.hpp"
#include "plan/plan.hpp"

namespace ferry::detail {

/// This rank's tiles of the arrays that a loop keeps on the device, each with its halo.
class ResidentArrays {
 public:
  ResidentArrays(const Program& program, const Residence& residence, Device& device, const World& world);

  [[nodiscard]] TileRange tiles() const { return tiles_; }
  [[nodiscard]] std::byte* data(ArrayId array, Index tile) const;

  [[nodiscard]] const Residence& residence() const { return residence_; }
  /// On the first rank: the lengths of a region from the origin that lies within its tiles.
  [[nodiscard]] Shape reach() const;
  /// `contents`, with these arrays as they are now. They can be read within that region, by one thread, with the
  /// workers idle.
  [[nodiscard]] std::vector<SourcePtr> over(std::vector<SourcePtr> contents) const;

  // Refreshing halos from the neighbours' cores takes three calls, with the workers idle. Only the second waits for
  // other ranks, and only the others can fail.
  void start_refresh(const std::set<ArrayId>& arrays);
  void exchange();
  void finish_refresh();

 private:
  class Reader;
  struct Move {
    std::size_t to;  // Offsets, in the array's memory or in a buffer.
    std::size_t from;
    Runs runs;
  };
  /// The halos that go to other ranks, or come from them, packed by rank.
  struct HaloBuffer {
    std::vector<Move> moves;
    std::map<int, std::pair<std::size_t, std::size_t>> spans;
    std::size_t bytes = 0;
    Buffer device;
    Buffer host;

    void list_messages(std::vector<World::Message>& messages) const;
  };
  struct Held {
    std::size_t stride = 0;
    Buffer memory;
    std::vector<Move> local;
    HaloBuffer out;
    HaloBuffer in;
  };
  void plan_moves(const Array& array, const Tiling& tiling, Held& held) const;

  const Program& program_;
  const Residence& residence_;
  Device& device_;
  const World& world_;
  TileRange tiles_;
  std::map<ArrayId, Held> held_;
  std::set<ArrayId> refreshing_;
  std::unique_ptr<Stream> stream_;
};

}  // namespace ferry::detail
