#pragma once

#include <map>
#include <mutex>

#include "bus/bus.hpp"
#include "io/card_source.hpp"
#include "plan/reduction_tree.hpp"
#include "program/reducer.hpp"

namespace ferry::detail {

/// The nodes of one total that are on this rank's card. They are merged there in the tree's order, with the bits that
/// the host would give. Each has a buffer for the whole array, of which its box is valid.
class CardTotals {
 public:
  /// Gets a node that has come down.
  using Take = std::function<void(NodeKey key, const Box& box, Bytes data)>;

  /// It has room for so many `nodes`.
  CardTotals(const Reducer& reducer, const DatasetInfo& info, Index tiles, Index nodes, Device& device,
             KernelCache& kernel_cache, const BusSize& bus);
  CardTotals(const CardTotals&) = delete;
  CardTotals& operator=(const CardTotals&) = delete;
  ~CardTotals();

  /// A tile's contribution to `box`, from the buffer that holds that, after the earlier work of `stream`. Any thread
  /// may call it. If the room runs out, the first node goes to `spill`.
  void add(Stream& stream, Index tile, const Box& box, const std::byte* data, const Take& spill);

  // These need the workers to be idle.
  void copy_down(const Take& take);
  void clear();
  /// After the last tile, if all were added here and none has left. `sink` gets the whole array as its one tile, merged
  /// with `earlier` if that is given.
  void finish(const Source* earlier, const ReadContext& context, Sink& sink);

 private:
  struct Node {
    Box box;
    Buffer data;
  };
  struct Operand {
    const std::byte* data = nullptr;  ///< Null if there is none.
    Box held;                         ///< What the buffer holds.
    Box box;                          ///< The valid part.
  };

  [[nodiscard]] Operand operand_of(const Node& node) const { return {node.data.get(), whole_, node.box}; }
  void add_in_order(Stream& stream, Index tile, const Operand& contribution, const Take& spill);
  Buffer spare_buffer(const Take& spill);
  void copy_down(NodeKey key, const Node& node, const Take& take);
  /// Over `box` of the node's buffer `to`.
  void merge(Stream& stream, std::byte* to, const Box& box, const Operand& left, const Operand& right) const;

  const Reducer& reducer_;
  DType type_;
  Box whole_;
  Index tiles_;
  std::shared_ptr<const Kernel> kernel_;
  std::mutex mutex_;
  std::map<NodeKey, Node> nodes_;  // Where the order does not matter, just one.
  std::vector<Buffer> spares_;
  std::unique_ptr<Event> merged_;  // After the latest merge, on whichever stream. Each merge waits for the one before.
  Bus bus_;
};

/// Gives each NaN among so many bytes the bits that a card's merge does.
void make_nans_plain(DType type, std::span<std::byte> data);

}  // namespace ferry::detail
