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

  // Refreshing the halos of some arrays from the neighbours' cores: pack, pass the messages, and unpack.
  /// The tiles of which other ranks need a part.
  [[nodiscard]] std::set<Index> edges(const std::set<ArrayId>& arrays) const;
  void list_messages(const std::set<ArrayId>& arrays, Exchange::Messages& sends, Exchange::Messages& receives) const;
  /// Once the edges are done; other tiles may be under way. When it returns, the messages can be passed.
  void pack_halos(const std::set<ArrayId>& arrays);
  /// These two need all tiles done, and do not wait for the device.
  void copy_own_halos(const std::set<ArrayId>& arrays);
  void unpack_halos(const std::set<ArrayId>& arrays);
  /// Has a stream wait for them.
  void precede(Stream& stream) const;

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
    std::set<Index> edges;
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
  bool has_refreshed_ = false;
  std::unique_ptr<Event> packed_;
  std::unique_ptr<Event> refreshed_;
  std::unique_ptr<Stream> stream_;  // Last, so that it drains before the rest goes.
};

}  // namespace ferry::detail
