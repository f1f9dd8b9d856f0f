#include "store/card_space.hpp"

#include "store/card_link.hpp"

namespace ferry::detail {
namespace {

// Of a rank's part of the card, so little is left free however much another process has taken. It is for the CardLink,
// kernels' stacks and the driver's rounding.
constexpr std::size_t kCardOverMargin = 16;

Index signed_bytes(std::size_t bytes) { return static_cast<Index>(std::min(bytes, std::size_t{1} << 60U)); }

}  // namespace

// Ranks that share a GPU are at the same point of one plan, so each is about to take as much as the others.
Index CardSpace::least_free(bool drops_spares) const {
  const World& world = session_.world();
  if (drops_spares) world.agree([&] { session_.device().drop_spares(); });
  std::size_t free = 0;
  world.agree([&] { free = session_.device().free_bytes(); });
  const int sharers =
      world.size() == 1 ? 1 : session_.resources().at(static_cast<std::size_t>(world.rank())).gpu_sharers;
  return world.min(signed_bytes(free) / sharers) - signed_bytes(session_.machine().device_bytes / kCardOverMargin);
}

bool CardSpace::set_aside(std::size_t buffers, std::size_t wanted) {
  const std::size_t all = session_.machine().device_bytes;
  limit_ = signed_bytes(all) - signed_bytes(kCardLanes * card_lane_bytes(all)) - signed_bytes(buffers);
  if (!link_ && wanted == 0) return true;
  const Index taken = signed_bytes(taken_->card);
  const Index needed = -session_.world().min(-signed_bytes(buffers + wanted));
  if (least_free(false) < needed) limit_ = std::min(limit_, taken + least_free(true) - signed_bytes(buffers));
  return session_.world().min(limit_ - taken) >= 0;
}

std::shared_ptr<TieredTiles> CardSpace::hold(const Array& array, const Tiling& tiling, TileRange share, Tiers planned,
                                             bool overflows, std::size_t spared) {
  const World& world = session_.world();
  const auto bytes = [&](Index tiles) { return bytes_of_tiles(array, tiling, tiles); };
  Tiers tiers = planned;
  Buffer memory;
  if (planned.card > 0) {
    if (!link_) link_ = std::make_shared<CardLink>(session_);
    const auto room = static_cast<std::size_t>(std::max<Index>(0, limit_ - signed_bytes(taken_->card)));
    if (bytes(planned.card) > room + spared) tiers.card = tiles_within_room(array, tiling, planned.card, room);
    // Free memory need not be in one piece, and may have gone this very moment.
    while (!memory && tiers.on_card(share).size() > 0) {
      try {
        link_->reserve();
        memory = session_.device().allocate(bytes(tiers.on_card(share).size()));
      } catch (const Error&) {
        tiers.card /= 2;
      }
    }
    tiers.card = world.min(tiers.card);
    if (tiers.card == 0) memory.reset();
    if (tiers.card == planned.card) limit_ += signed_bytes(spared);
  }
  const Index overflow =
      overflows && tiers.card < planned.card ? tiles_for_spare_host(array, tiling, planned.card - tiers.card) : 0;
  tiers.host += overflow;
  return lease(array, tiling, share, tiers, overflow, std::move(memory));
}

std::shared_ptr<TieredTiles> CardSpace::hold_on_spare_host(const Array& array, const Tiling& tiling, TileRange share,
                                                           Index tiles) {
  if (tiles_for_spare_host(array, tiling, tiles) < tiles) return nullptr;
  return lease(array, tiling, share, {.host = tiles}, tiles, nullptr);
}

Index CardSpace::tiles_for_spare_host(const Array& array, const Tiling& tiling, Index wanted) const {
  const std::size_t room = spare_host_bytes_ - std::min<std::size_t>(spare_host_bytes_, taken_->spare_host);
  return session_.world().min(tiles_within_room(array, tiling, wanted, room));
}

std::shared_ptr<TieredTiles> CardSpace::lease(const Array& array, const Tiling& tiling, TileRange share, Tiers tiers,
                                              Index overflow, Buffer memory) {
  const std::size_t card = bytes_of_tiles(array, tiling, tiers.card);
  const std::size_t host = bytes_of_tiles(array, tiling, overflow);
  taken_->card += card;
  taken_->spare_host += host;
  const std::shared_ptr<void> lease(nullptr, [taken = taken_, card, host](void*) {
    taken->card -= card;
    taken->spare_host -= host;
  });
  std::shared_ptr<TieredTiles> held;
  session_.world().agree(
      [&] { held = std::make_shared<TieredTiles>(array, tiling, share, tiers, std::move(memory), link_, lease); });
  return held;
}

}  // namespace ferry::detail
