#include "store/held_tiles.hpp"

#include "core/bytes.hpp"
#include "system/page_advice.hpp"

namespace ferry::detail {
namespace {

class HostTiles final : public HeldTiles {
 public:
  HostTiles(const Array& array, Tiling tiling, TileRange tiles)
      : array_{.type = array.type, .dims = array.dims, .shape = array.shape},
        tiling_(std::move(tiling)),
        first_(tiles.first),
        stride_(array_.bytes_in(tiling_.largest_region(Extent::kCore))),
        memory_(static_cast<std::size_t>(tiles.size()) * stride_) {
    prefer_huge_pages(memory_.span());
  }

  void write(Index tile, const Box& part, const std::byte* from, const Box& from_box) override {
    copy_runs(storage(tile), from, Runs(part, box_of(tile), from_box, size_of(array_.type)));
  }

  void read(const Box& part, std::byte* to, const Box& to_box) const override {
    for (const Index tile : tiling_.tiles_holding(array_, part)) {
      const Box box = box_of(tile);
      copy_runs(to, storage(tile), Runs(intersect(part, box), to_box, box, size_of(array_.type)));
    }
  }

 private:
  [[nodiscard]] Box box_of(Index tile) const { return array_.box_in(tiling_.region(tile, Extent::kCore)); }
  [[nodiscard]] std::byte* storage(Index tile) const {
    return memory_.data() + (static_cast<std::size_t>(tile - first_) * stride_);
  }

  Array array_;
  Tiling tiling_;
  Index first_;
  std::size_t stride_;
  Bytes memory_;
};

}  // namespace

std::shared_ptr<HeldTiles> hold_on_host(const Array& array, const Tiling& tiling, TileRange tiles) {
  return std::make_shared<HostTiles>(array, tiling, tiles);
}

}  // namespace ferry::detail
