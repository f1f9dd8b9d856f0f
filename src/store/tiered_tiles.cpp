#include "store/tiered_tiles.hpp"

#include "store/card_link.hpp"
#include "store/finished_boxes.hpp"

namespace ferry::detail {
namespace {

/// An array of which only the box in someone else's buffer can be read.
class HostBox final : public Source {
 public:
  HostBox(DatasetInfo info, const std::byte* data, Box box)
      : Source(std::move(info)), data_(data), box_(std::move(box)) {}

  void read(const Box& box, std::byte* to, const ReadContext& /*context*/) const override {
    copy_overlap(to, box, data_, box_, size_of(info().type));
  }

 private:
  const std::byte* data_;
  Box box_;
};

}  // namespace

TieredTiles::TieredTiles(const Array& array, const Tiling& tiling, TileRange share, Tiers tiers, Buffer memory,
                         std::shared_ptr<CardLink> link, std::shared_ptr<void> lease)
    : shape_(array.shape),
      type_(array.type),
      tiers_(tiers),
      on_card_(tiers.on_card(share)),
      lease_(std::move(lease)),
      memory_(std::move(memory)),
      card_boxes_{boxes_of_tiles(array, tiling, {{on_card_}})},
      link_(std::move(link)),
      host_(hold_on_host(array, tiling, tiers.on_host(share))),
      host_boxes_(boxes_of_tiles(array, tiling, {{tiers.on_host(share)}})) {
  std::size_t used = 0;
  for (const Box& box : card_boxes_.boxes)
    blocks_.push_back({box, memory_.get() + std::exchange(used, used + (box.count() * size_of(type_)))});
}

const TieredTiles::Block& TieredTiles::block_of(const Box& part) const {
  const auto found =
      std::ranges::find_if(blocks_, [&](const Block& block) { return intersect(block.box, part) == part; });
  if (found == blocks_.end()) fail("{} of an array is not on this card", part.str());
  return *found;
}

std::byte* TieredTiles::whole() const {
  return !blocks_.empty() && blocks_[0].box.size == shape_ ? blocks_[0].data : nullptr;
}

std::vector<Box> TieredTiles::copy_on_card(Stream& stream, const Box& box, std::byte* to, const Box& to_box) const {
  for (const Block& block : blocks_) {
    const Box part = intersect(block.box, box);
    if (!part.empty()) stream.copy(to, block.data, Runs(part, to_box, block.box, size_of(type_)));
  }
  return card_boxes_.missing_from(box);
}

void TieredTiles::write(Index tile, const Box& part, const std::byte* from, const Box& from_box) {
  if (part.empty()) return;
  if (!is_on_card(tile)) return host_->write(tile, part, from, from_box);
  const Block& block = block_of(part);
  const HostBox data({shape_, type_}, from, from_box);
  ThreadPool alone(1);
  ChunkCache no_chunks(0);
  link_->use([&](Bus& bus) { bus.upload(data, part, block.data, block.box, {alone, no_chunks}); });
}

void TieredTiles::read(const Box& part, std::byte* to, const Box& to_box) const {
  for (const Box& box : host_boxes_) {
    if (const Box both = intersect(box, part); !both.empty()) host_->read(both, to, to_box);
  }
  for (const Block& block : blocks_) {
    if (const Box both = intersect(block.box, part); !both.empty())
      link_->use([&](Bus& bus) { bus.download(block.data, block.box, both, type_, to, to_box); });
  }
}

}  // namespace ferry::detail
