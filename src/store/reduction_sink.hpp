#pragma once

#include <map>
#include <mutex>

#include "cluster/world.hpp"
#include "io/sink.hpp"
#include "io/source.hpp"
#include "plan/reduction_tree.hpp"
#include "program/reducer.hpp"
#include "store/card_totals.hpp"
#include "system/file.hpp"

namespace ferry::detail {

/// Combines the tiles' contributions to one array. Floating-point sums follow a binary tree over the tiles' numbers:
/// two siblings are added as soon as both are here, so neither the order of arrival nor the rank changes a bit.
class ReductionSink final : public CardSink {
 public:
  /// Without a `card` the host does all merging. On a GPU the result's NaNs are made alike, whichever has merged them.
  ReductionSink(const Reducer& reducer, DatasetInfo info, Index tiles, bool is_gpu = false,
                std::unique_ptr<CardTotals> card = nullptr)
      : reducer_(reducer), info_(std::move(info)), tiles_(tiles), is_gpu_(is_gpu), card_(std::move(card)) {}

  void write(Index tile, const Box& core, const std::byte* data, const Box& data_box) override;
  bool take(Stream& stream, Index tile, const Box& core, const std::byte* data, const Box& data_box) override;

  /// With one rank and after the last tile: null unless all of the total is on the card.
  [[nodiscard]] CardTotals* whole_on_card() const { return nodes_.empty() ? card_.get() : nullptr; }

  /// Whether this rank holds as many nodes as it should. Tiles from another rank's share would add to them.
  [[nodiscard]] bool is_crowded() const;

  // All ranks call these together.
  /// For a checkpoint: each rank writes its part of what has been combined so far to one file.
  void save(const World& world, const fs::path& path);
  /// Shares out what `save` has written, on any number of ranks.
  void restore(const World& world, const fs::path& path);
  /// After the last tile. Each rank gets the whole result, combined with `earlier`.
  SourcePtr finish(const World& world, const Source& earlier, const ReadContext& context);
  /// The same, but the result goes to `sink`, as tiles that have those boxes.
  void finish_into(const World& world, const Source& earlier, const ReadContext& context, const std::vector<Box>& boxes,
                   Sink& sink);
  /// The nodes that all ranks had before they were last merged.
  [[nodiscard]] const std::vector<HeldNode>& last_held() const { return last_held_; }

 private:
  /// What a checkpoint has saved stays in its file until it is needed.
  struct Partial {
    Box box;
    Bytes data;
    std::shared_ptr<const File> file;
    std::size_t offset = 0;
  };

  [[nodiscard]] std::size_t bytes_in(const Box& box) const { return box.count() * size_of(info_.type); }
  [[nodiscard]] Partial identity(const Box& box) const;
  void load(Partial& partial) const;
  [[nodiscard]] Partial merged(Partial left, Partial right) const;
  void insert(NodeKey key, Partial partial);
  [[nodiscard]] CardTotals::Take from_card();
  /// In a file, a node is its header and then its data.
  [[nodiscard]] static Shape header_of(const NodeKey& key, const Box& box);
  [[nodiscard]] std::size_t header_bytes() const { return (2 + (2 * info_.shape.size())) * sizeof(Index); }
  [[nodiscard]] HeldNode node_of(std::string_view header, int rank) const;
  /// Adds up all siblings, wherever they are, and gives the nodes that are left. The card's are copied if they `stay`.
  std::vector<HeldNode> settle(const World& world, bool stay = false);
  void move(const World& world, const std::vector<NodeMove>& round);
  void read_result(const Source& earlier, const Box& box, std::byte* to, const ReadContext& context);

  const Reducer& reducer_;
  DatasetInfo info_;
  Index tiles_;
  bool is_gpu_;
  std::unique_ptr<CardTotals> card_;  // Its nodes join the others when ranks or a checkpoint need them.
  std::vector<HeldNode> last_held_;
  mutable std::mutex mutex_;
  std::map<NodeKey, Partial> nodes_;  // Where the order does not matter, just one.
};

}  // namespace ferry::detail
