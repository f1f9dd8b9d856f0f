#include "store/tiered_store.hpp"

#include "io/card_source.hpp"
#include "io/prefetch.hpp"
#include "store/finished_boxes.hpp"

namespace ferry::detail {
namespace {

/// The start of each rank's share is in its memory, and the end in a file. Every rank reaches the file by itself.
class PartlyInFile final : public Source, public Sink, public Prefetchable {
 public:
  PartlyInFile(const Array& array, const Tiling& tiling, int ranks, Tiers tiers, std::shared_ptr<TileStore> memory,
               std::shared_ptr<TileStore> file)
      : Source({array.shape, array.type}), memory_(std::move(memory)), file_(std::move(file)) {
    for (int rank = 0; rank < ranks; ++rank) in_file_.add(tiers.in_file(share_of(rank, ranks, tiling.count())));
    for (Box& box : boxes_of_tiles(array, tiling, in_file_)) parts_.emplace_back(std::move(box), file_.get());
    for (Box& box : boxes_of_tiles(array, tiling, in_file_.missing_from({0, tiling.count()})))
      parts_.emplace_back(std::move(box), memory_.get());
  }

  void write(Index tile, const Box& core, const std::byte* data, const Box& data_box) override {
    (in_file_.contains(tile) ? file_ : memory_)->write(tile, core, data, data_box);
  }

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    const std::size_t width = size_of(info().type);
    for (const auto& [where, store] : parts_) {
      const Box part = intersect(where, box);
      if (part.empty()) continue;
      const Runs runs(part, box, part, width);
      const Bytes dense(runs.loops.empty() ? 0 : part.count() * width);
      store->read(part, runs.loops.empty() ? to + runs.to : dense.data(), context);
      if (!runs.loops.empty()) copy_runs(to, dense.data(), runs);
    }
  }

  void announce(const Box& box, Prefetch& prefetch) const override {
    for (const auto& [where, store] : parts_) prefetch.announce(*store, intersect(where, box));
  }

 private:
  std::shared_ptr<TileStore> memory_;
  std::shared_ptr<TileStore> file_;
  TileSet in_file_;
  std::vector<std::pair<Box, const Source*>> parts_;
};

/// Gives the device a short way to this rank's tiles on the card. The host's way leads to all tiles.
class PartlyOnCard final : public CardSource, public CardSink, public Prefetchable {
 public:
  PartlyOnCard(std::shared_ptr<TieredTiles> held, TieredStore by_host)
      : CardSource(by_host.source->info()), held_(std::move(held)), by_host_(std::move(by_host)) {}

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    by_host_.source->read(box, to, context);
  }
  void write(Index tile, const Box& core, const std::byte* data, const Box& data_box) override {
    by_host_.sink->write(tile, core, data, data_box);
  }
  void announce(const Box& box, Prefetch& prefetch) const override { prefetch.announce(*by_host_.source, box); }

  void copy_to(Uploader& uploader, const Box& box, std::byte* to, const Box& to_box) const override {
    for (const Box& rest : held_->copy_on_card(uploader.stream(), box, to, to_box))
      uploader.upload(*by_host_.source, rest, to, to_box);
  }
  [[nodiscard]] std::byte* whole() const override { return held_->whole(); }

  bool take(Stream& stream, Index tile, const Box& core, const std::byte* data, const Box& data_box) override {
    if (!held_->is_on_card(tile)) return false;
    if (core.empty()) return true;
    const TieredTiles::Block& block = held_->block_of(core);
    stream.copy(block.data, data, Runs(core, block.box, data_box, size_of(info().type)));
    return true;
  }

 private:
  std::shared_ptr<TieredTiles> held_;
  TieredStore by_host_;
};

template <class Store>
TieredStore both_sides(const std::shared_ptr<Store>& store) {
  return {store, store.get()};
}

}  // namespace

TieredStore store_in_tiers(const Array& array, const Tiling& tiling, const World& world,
                           const std::shared_ptr<TieredTiles>& held, std::shared_ptr<TileStore> file) {
  const Tiers tiers = held->tiers();
  if (tiers == Tiers{} && file) return both_sides(file);
  const std::shared_ptr<TileStore> memory =
      store_on_ranks(array, tiling, world, [&](TileRange /*mine*/) { return held; });
  TieredStore store = both_sides(memory);
  if (file)
    store = both_sides(std::make_shared<PartlyInFile>(array, tiling, world.size(), tiers, memory, std::move(file)));
  return tiers.card == 0 ? store : both_sides(std::make_shared<PartlyOnCard>(held, std::move(store)));
}

}  // namespace ferry::detail
