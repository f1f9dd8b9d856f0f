#pragma once

#include <map>
#include <mutex>

#include "cluster/world.hpp"
#include "core/combine.hpp"
#include "core/file.hpp"
#include "run/sink.hpp"
#include "store/source.hpp"

namespace ferry::detail {

/// Combines the tiles' contributions to one array. Floating-point sums follow a binary tree over the tiles' numbers:
/// two siblings are added as soon as both are here, so neither the order of arrival nor the rank changes a bit.
class Reduction final : public Sink {
 public:
  Reduction(ReduceOp op, DatasetInfo info, Index tiles) : op_(op), info_(std::move(info)), tiles_(tiles) {}

  void write(Index tile, const Box& core, const std::byte* data, const Box& data_box) override;

  /// For a checkpoint: all ranks call it, and the first writes what has been combined so far to a file.
  void save(const World& world, const fs::path& path);
  /// Adds what `save` has written. Only one rank calls it.
  void restore(const fs::path& path);

  /// All ranks call it after their last tile. Each gets the whole result, combined with `earlier`.
  SourcePtr finish(const World& world, const Source& earlier, const ReadContext& context);

 private:
  /// A node's level, and its number in that level.
  using Key = std::pair<Index, Index>;
  struct Partial {
    Box box;
    Bytes data;
  };

  [[nodiscard]] Partial identity(const Box& box) const;
  [[nodiscard]] Partial merged(Partial left, const Partial& right) const;
  void insert(Key key, Partial partial);
  [[nodiscard]] static Shape header_of(const Key& key, const Box& box);
  /// `fill` gives the header of a node, and then its data.
  void insert_from(const std::function<void(std::span<std::byte>)>& fill);
  void gather_on_first(const World& world);
  void send_to(const World& world, int rank);
  void receive_from(const World& world, int rank);

  ReduceOp op_;
  DatasetInfo info_;
  Index tiles_;
  std::mutex mutex_;
  std::map<Key, Partial> nodes_;  // Where the order does not matter, just one.
};

}  // namespace ferry::detail
