#pragma once

#include <condition_variable>

#include "io/card_source.hpp"
#include "io/prefetch.hpp"
#include "store/tiered_tiles.hpp"
#include "store/tile_store.hpp"

namespace ferry::detail {

/// Another Source, with a copy of some of its tiles on the cards and the hosts. Each is loaded by the first thread of
/// its own rank that needs a part of it. All ranks create it together, as they do a TileStore.
class CachedSource final : public CardSource, public Prefetchable {
 public:
  /// `input_width` is the bytes of an element in its input's file, or 0. It counts what it reads of that.
  CachedSource(const Array& array, const ArrayCache& plan, const World& world, SourcePtr origin,
               std::size_t input_width, std::shared_ptr<TieredTiles> held);

  [[nodiscard]] Tiers tiers() const { return held_->tiers(); }
  /// Those that this rank keeps.
  [[nodiscard]] TileRange tiles() const { return tiles_; }
  /// Loads one of those, unless another thread has or is about to.
  void load(Uploader& uploader, Index tile) const;
  [[nodiscard]] bool is_loaded() const { return left_ == 0; }
  /// All ranks have loaded all of theirs, and may now ask each other for them.
  void open_to_ranks();
  [[nodiscard]] bool is_open_to_ranks() const { return is_open_; }

  /// The host is better off with the origin than with what would have to come down from a card.
  void read(const Box& box, std::byte* to, const ReadContext& context) const override;
  void copy_to(Uploader& uploader, const Box& box, std::byte* to, const Box& to_box) const override;
  [[nodiscard]] std::byte* whole() const override { return is_loaded() ? held_->whole() : nullptr; }
  void announce(const Box& box, Prefetch& prefetch) const override;

 private:
  enum class State : char { kAbsent, kLoading, kLoaded };

  void load_box(Uploader& uploader, const Box& box) const;
  void load_claimed(Uploader& uploader, Index tile) const;
  void upload_from_origin(Uploader& uploader, const Box& box, std::byte* to, const Box& to_box) const;
  [[nodiscard]] State& state_of(Index tile) const { return states_[static_cast<std::size_t>(tile - tiles_.first)]; }

  Array array_;
  Tiling tiling_;
  SourcePtr origin_;
  std::size_t input_width_;
  std::shared_ptr<TieredTiles> held_;
  TileRange tiles_;

  // What reaches the device by way of the host: at first this rank's own tiles there, and once it is open, all ranks'.
  SourcePtr near_;
  BoxSet near_boxes_;
  BoxSet boxes_of_all_ranks_;
  bool is_open_ = false;

  mutable std::mutex mutex_;
  mutable std::condition_variable has_changed_;
  mutable std::vector<State> states_;
  mutable std::atomic<Index> left_;
};

}  // namespace ferry::detail
