#pragma once

#include "device/device.hpp"
#include "plan/tiers.hpp"
#include "store/box_set.hpp"
#include "store/held_tiles.hpp"

namespace ferry::detail {

class CardLink;

/// The tiles of a rank's share that are on its card or its host.
///
/// On the card they do not lie tile by tile. A range of tiles is under two boxes for each axis, and each of those is
/// one dense block. So any box comes out in a few strided copies, however many tiles it crosses.
class TieredTiles final : public HeldTiles {
 public:
  /// `memory` has room on the card for `tiers.on_card(share)`. It keeps `lease` for as long as it has that room.
  TieredTiles(const Array& array, const Tiling& tiling, TileRange share, Tiers tiers, Buffer memory,
              std::shared_ptr<CardLink> link, std::shared_ptr<void> lease);

  struct Block {
    Box box;
    std::byte* data;
  };

  [[nodiscard]] Tiers tiers() const { return tiers_; }
  [[nodiscard]] bool is_on_card(Index tile) const { return tile >= on_card_.first && tile < on_card_.last; }
  /// The one that holds a part of a tile which is on the card.
  [[nodiscard]] const Block& block_of(const Box& part) const;
  /// Null unless all of the array is on this card.
  [[nodiscard]] std::byte* whole() const;
  /// Copies what the card has of `box` into its buffer `to`, which holds `to_box`, and gives the rest of `box`.
  [[nodiscard]] std::vector<Box> copy_on_card(Stream& stream, const Box& box, std::byte* to, const Box& to_box) const;

  void write(Index tile, const Box& part, const std::byte* from, const Box& from_box) override;
  void read(const Box& part, std::byte* to, const Box& to_box) const override;

 private:
  Shape shape_;
  DType type_;
  Tiers tiers_;
  TileRange on_card_;
  std::shared_ptr<void> lease_;
  Buffer memory_;
  std::vector<Block> blocks_;
  BoxSet card_boxes_;
  std::shared_ptr<CardLink> link_;
  std::shared_ptr<HeldTiles> host_;
  std::vector<Box> host_boxes_;
};

}  // namespace ferry::detail
