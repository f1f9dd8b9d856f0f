#include "store/tile_store.hpp"

#include <fcntl.h>

#include "core/shares.hpp"
#include "io/raw_array.hpp"
#include "store/finished_boxes.hpp"
#include "system/traffic_meter.hpp"

namespace ferry::detail {
namespace {

// Tiles lie one after another, so that each is one write however the array was cut.
class FileStore final : public TileStore {
 public:
  FileStore(const Array& array, const Tiling& tiling, const World& world, const fs::path& path)
      : TileStore(array, tiling),
        file_(path, shared_write_flags(path.parent_path(), world.spans_nodes())),
        stride_(stride()) {}

  void sync() const override { file_.sync(); }

  void write(Index tile, const Box& core, const std::byte* data, const Box& data_box) override {
    stored(tile).write(core, data, data_box);
    count_traffic(&Traffic::scratch, core.count() * element_bytes());
  }

  void read(const Box& box, std::byte* to, const ReadContext& /*context*/) const override {
    if (!box.empty() && !fetches().read(box, to)) read_from_file(box, to);
  }

  // Nothing is gained but longer reads, and so nothing with a small box.
  void announce(const Box& box, Prefetch& prefetch) const override {
    constexpr std::size_t kLeastBytes = std::size_t{1} << 16U;
    if (box.count() * element_bytes() >= kLeastBytes) prefetch.add(*this, Prefetch::From::kFiles, box, element_bytes());
  }

 private:
  void read_from_file(const Box& box, std::byte* to) const {
    for (const Index tile : tiles_holding(box)) stored(tile).read(to, box);
  }

  // Workers read the parts when they first need them, side by side.
  void start(const std::vector<Box>& boxes, FetchedBoxes& fetched) const override {
    constexpr Index kMostParts = 32;
    for (std::size_t i = 0; i < boxes.size(); ++i) {
      for_each_share_of(boxes[i], static_cast<int>(std::min(kMostParts, tiling().count())), [&](int, const Box& part) {
        std::byte* const data = fetched.add_part(i, part);
        fetched.add_load([this, part, data] { read_from_file(part, data); }, false);
      });
    }
  }

  [[nodiscard]] RawArray stored(Index tile) const {
    return {file_, static_cast<std::size_t>(tile) * stride_, box_of(tile), element_bytes()};
  }

  File file_;
  std::size_t stride_;
};

}  // namespace

std::shared_ptr<const Prefetch::Fetched> TileStore::fetch(const std::vector<Box>& boxes,
                                                          Prefetch::Memory memory) const {
  const auto fetched = std::make_shared<FetchedBoxes>(boxes, std::move(memory), element_bytes());
  start(boxes, *fetched);
  fetches_.add(fetched);
  return fetched;
}

std::vector<Box> TileStore::boxes_of_share(int share, int shares) const {
  const TileRange tiles = share_of(share, shares, tiling_.count());
  return tiles.size() == 0 ? std::vector<Box>() : boxes_of_tiles(array_, tiling_, {{tiles}});
}

void TileStore::for_each_share_of(const Box& box, int shares, const std::function<void(int, const Box&)>& visit) const {
  const auto share_at = [&](Index element) {
    const Box point{position_in(box, element), Shape(box.size.size(), 1)};
    return owner_of(tiles_holding(point).front(), shares, tiling_.count());
  };
  const int first = share_at(0);
  const int last = share_at(volume(box.size) - 1);
  if (first == last) return visit(first, box);
  for (int share = first; share <= last; ++share) {
    for (const Box& held : boxes_of_share(share, shares)) {
      if (const Box part = intersect(box, held); !part.empty()) visit(share, part);
    }
  }
}

void check_scratch_is_shared(const fs::path& path) {
  check_is_shared(path, "--scratch must be a folder that all ranks share");
}

std::shared_ptr<TileStore> store_in_file(const Array& array, const Tiling& tiling, const World& world,
                                         const fs::path& path) {
  // Only the first rank creates it, so that a folder that the ranks do not share is an error and not a file of zeros.
  world.agree([&] {
    if (!world.is_first()) return;
    make_folders(path.parent_path());
    const File created(path, O_RDWR | O_CREAT);
  });
  std::shared_ptr<TileStore> store;
  world.agree([&] {
    check_scratch_is_shared(path);
    store = std::make_shared<FileStore>(array, tiling, world, path);
  });
  return store;
}

}  // namespace ferry::detail
