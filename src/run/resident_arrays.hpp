#pragma once

#include "cluster/shares.hpp"
#include "cluster/world.hpp"
#include "device/device.hpp"
#include "plan/plan.hpp"

namespace ferry::detail {

/// This rank's tiles of the arrays that a loop keeps on the device, each with its margin.
class ResidentArrays {
 public:
  ResidentArrays(const Model& model, const Residence& residence, Device& device, const World& world);

  [[nodiscard]] TileRange tiles() const { return tiles_; }
  [[nodiscard]] std::byte* data(ArrayId array, Index tile) const;

  // Refreshing margins from the neighbours' cores takes three calls, with the lanes idle. Only the second waits for
  // other ranks, and only the others can fail.
  void start_refresh(const std::set<ArrayId>& arrays);
  void exchange();
  void finish_refresh();

 private:
  struct Move {
    std::size_t to;  // Offsets, in the array's memory or in a parcel.
    std::size_t from;
    Runs runs;
  };
  /// The rims that go to other ranks, or come from them, packed by rank.
  struct Parcel {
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
    Parcel out;
    Parcel in;
  };
  void plan_moves(const Array& array, const Tiling& tiling, Held& held) const;

  const World& world_;
  TileRange tiles_;
  std::map<ArrayId, Held> held_;
  std::set<ArrayId> refreshing_;
  std::unique_ptr<Stream> stream_;
};

}  // namespace ferry::detail
