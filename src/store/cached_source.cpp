#include "store/cached_source.hpp"

#include "store/finished_boxes.hpp"
#include "store/read_in_slabs.hpp"
#include "system/traffic_meter.hpp"

namespace ferry::detail {
namespace {

/// Only boxes within the rank's tiles can be read.
class OwnTiles final : public Source {
 public:
  OwnTiles(DatasetInfo info, std::shared_ptr<HeldTiles> held) : Source(std::move(info)), held_(std::move(held)) {}

  void read(const Box& box, std::byte* to, const ReadContext& /*context*/) const override { held_->read(box, to, box); }

 private:
  std::shared_ptr<HeldTiles> held_;
};

}  // namespace

CachedSource::CachedSource(const Array& array, const ArrayCache& plan, const World& world, SourcePtr origin,
                           std::size_t input_width, std::shared_ptr<TieredTiles> held)
    : CardSource(origin->info()),
      array_{.type = array.type, .dims = array.dims, .shape = array.shape},
      tiling_(plan.tiling),
      origin_(std::move(origin)),
      input_width_(input_width),
      held_(std::move(held)),
      tiles_(tiers().in_memory(plan.share(world.rank(), world.size()))),
      near_boxes_{boxes_of_tiles(array, tiling_, {{tiles_}})},
      boxes_of_all_ranks_(near_boxes_),
      states_(static_cast<std::size_t>(tiles_.size())),
      left_(tiles_.size()) {
  if (plan.replicas > 0) {
    near_ = std::make_shared<OwnTiles>(DatasetInfo{array.shape, array.type}, held_);
    return;
  }
  near_ = store_on_ranks(array, tiling_, world, [&](TileRange /*mine*/) { return held_; });
  TileSet all;
  for (int rank = 0; rank < world.size(); ++rank) all.add(tiers().in_memory(plan.share(rank, world.size())));
  boxes_of_all_ranks_ = {boxes_of_tiles(array, tiling_, all)};
}

void CachedSource::open_to_ranks() {
  is_open_ = true;
  near_boxes_ = boxes_of_all_ranks_;
}

void CachedSource::read(const Box& box, std::byte* to, const ReadContext& context) const {
  count_traffic(&Traffic::read, box.count() * input_width_);
  origin_->read(box, to, context);
}

void CachedSource::announce(const Box& box, Prefetch& prefetch) const {
  if (!is_open_) return;
  for (const Box& held : near_boxes_.boxes) prefetch.announce(*near_, intersect(held, box));
}

void CachedSource::upload_from_origin(Uploader& uploader, const Box& box, std::byte* to, const Box& to_box) const {
  count_traffic(&Traffic::read, box.count() * input_width_);
  uploader.upload(*origin_, box, to, to_box);
}

void CachedSource::copy_to(Uploader& uploader, const Box& box, std::byte* to, const Box& to_box) const {
  if (left_ > 0) load_box(uploader, box);
  for (const Box& rest : held_->copy_on_card(uploader.stream(), box, to, to_box)) {
    const BoxSet near = near_boxes_.touching(rest);
    for (const Box& held : near.boxes) uploader.upload(*near_, intersect(held, rest), to, to_box);
    for (const Box& far : near.missing_from(rest)) upload_from_origin(uploader, far, to, to_box);
  }
}

// A thread loads all that it can before it waits for any tile of another's. If that one fails, it tries for itself.
void CachedSource::load_box(Uploader& uploader, const Box& box) const {
  std::vector<Index> needed = tiling_.tiles_holding(array_, box);
  std::erase_if(needed, [&](Index tile) { return tile < tiles_.first || tile >= tiles_.last; });
  while (!needed.empty()) {
    for (const Index tile : needed) load(uploader, tile);
    std::unique_lock lock(mutex_);
    for (const Index tile : needed) has_changed_.wait(lock, [&] { return state_of(tile) != State::kLoading; });
    std::erase_if(needed, [&](Index tile) { return state_of(tile) == State::kLoaded; });
  }
}

void CachedSource::load(Uploader& uploader, Index tile) const {
  std::unique_lock lock(mutex_);
  if (state_of(tile) != State::kAbsent) return;
  state_of(tile) = State::kLoading;
  lock.unlock();
  const auto become = [&](State state) {
    lock.lock();
    state_of(tile) = state;
    if (state == State::kLoaded) --left_;
    has_changed_.notify_all();
  };
  try {
    load_claimed(uploader, tile);
  } catch (...) {
    become(State::kAbsent);
    throw;
  }
  become(State::kLoaded);
}

void CachedSource::load_claimed(Uploader& uploader, Index tile) const {
  const Box box = array_.box_in(tiling_.region(tile, Extent::kCore));
  if (box.empty()) return;
  if (held_->is_on_card(tile)) {
    const TieredTiles::Block& block = held_->block_of(box);
    upload_from_origin(uploader, box, block.data, block.box);
    return uploader.finish();  // Other streams will read it.
  }
  count_traffic(&Traffic::read, box.count() * input_width_);
  read_in_slabs(*origin_, box, uploader.context(),
                [&](const Box& slab, const std::byte* data) { held_->write(tile, slab, data, slab); });
}

}  // namespace ferry::detail
