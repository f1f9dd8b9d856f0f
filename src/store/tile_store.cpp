#include "store/tile_store.hpp"

#include <fcntl.h>

#include <cstring>

#include "cluster/service.hpp"
#include "cluster/shares.hpp"
#include "core/grid.hpp"
#include "io/raw_array.hpp"
#include "system/traffic_meter.hpp"

namespace ferry::detail {
namespace {

class MemoryStore final : public TileStore {
 public:
  MemoryStore(const Array& array, const Tiling& tiling, const World& world, std::shared_ptr<HeldTiles> held)
      : TileStore(array, tiling),
        world_(world),
        tiles_(tiling.count()),
        held_(std::move(held)),
        channel_(world.service(), [this](auto request, auto reply) { answer(request, reply); }) {}

  void write(Index tile, const Box& core, const std::byte* data, const Box& data_box) override {
    count_access(world_.rank(), owner(tile), core.count() * element_bytes());
    if (owner(tile) == world_.rank()) return held_->write(tile, core, data, data_box);
    for_each_message(core, [&](const Box& part) {
      const Bytes request = make_request(tile, part, part.count() * element_bytes());
      copy_overlap(request.data() + header_bytes(), part, data, data_box, element_bytes());
      channel_.call(owner(tile), request.span(), {});
    });
  }

 private:
  void read_tile(Index tile, const Box& box, std::byte* to) const override {
    if (world_.size() > 1)
      count_access(world_.rank(), owner(tile), intersect(box, box_of(tile)).count() * element_bytes());
    if (owner(tile) == world_.rank()) return held_->read(intersect(box, box_of(tile)), to, box);
    for_each_message(intersect(box, box_of(tile)), [&](const Box& part) {
      const Bytes request = make_request(tile, part, 0);
      const Runs runs(part, box, part, element_bytes());
      if (runs.loops.empty()) return channel_.call(owner(tile), request.span(), {to + runs.to, runs.bytes});
      const Bytes reply(part.count() * element_bytes());
      channel_.call(owner(tile), request.span(), reply.span());
      copy_runs(to, reply.data(), runs);
    });
  }

  void for_each_message(const Box& box, const std::function<void(const Box&)>& visit) const {
    if (box.empty()) return;
    const Grid slabs =
        Grid::of_slabs(box.size, static_cast<Index>((Service::kLargestCall - header_bytes()) / element_bytes()));
    for (Index number = 0; number < slabs.count(); ++number) {
      Box part = slabs.clipped_cell(number);
      for (std::size_t i = 0; i < part.start.size(); ++i) part.start[i] += box.start[i];
      visit(part);
    }
  }

  // A request is a tile's number and a box, and then the box's data if it is a write.
  [[nodiscard]] std::size_t header_bytes() const { return (1 + (2 * info().shape.size())) * sizeof(Index); }

  [[nodiscard]] Bytes make_request(Index tile, const Box& box, std::size_t data_bytes) const {
    Shape header{tile};
    header.insert(header.end(), box.start.begin(), box.start.end());
    header.insert(header.end(), box.size.begin(), box.size.end());
    Bytes request(header_bytes() + data_bytes);
    std::memcpy(request.data(), header.data(), header_bytes());
    return request;
  }

  void answer(std::span<const std::byte> request, std::span<std::byte> reply) const {
    Shape header(header_bytes() / sizeof(Index));
    std::memcpy(header.data(), request.data(), header_bytes());
    const auto middle = header.begin() + 1 + std::ssize(info().shape);
    const Box box{{header.begin() + 1, middle}, {middle, header.end()}};
    if (reply.empty()) {
      held_->write(header[0], box, request.data() + header_bytes(), box);
    } else {
      held_->read(box, reply.data(), box);
    }
  }

  [[nodiscard]] int owner(Index tile) const { return owner_of(tile, world_.size(), tiles_); }

  const World& world_;
  Index tiles_;
  std::shared_ptr<HeldTiles> held_;
  Service::Channel channel_;
};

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

 private:
  void read_tile(Index tile, const Box& box, std::byte* to) const override { stored(tile).read(to, box); }

  [[nodiscard]] RawArray stored(Index tile) const {
    return {file_, static_cast<std::size_t>(tile) * stride_, box_of(tile), element_bytes()};
  }

  File file_;
  std::size_t stride_;
};

}  // namespace

void TileStore::read(const Box& box, std::byte* to, const ReadContext& /*context*/) const {
  for (const Index tile : tiling_.tiles_holding(array_, box)) read_tile(tile, box, to);
}

void check_scratch_is_shared(const fs::path& path) {
  check_is_shared(path, "--scratch must be a folder that all ranks share");
}

std::shared_ptr<TileStore> store_on_ranks(const Array& array, const Tiling& tiling, const World& world,
                                          const Hold& hold) {
  std::shared_ptr<TileStore> store;
  world.agree([&] {
    store =
        std::make_shared<MemoryStore>(array, tiling, world, hold(share_of(world.rank(), world.size(), tiling.count())));
  });
  return store;
}

std::shared_ptr<TileStore> store_in_memory(const Array& array, const Tiling& tiling, const World& world) {
  return store_on_ranks(array, tiling, world, [&](TileRange mine) { return hold_on_host(array, tiling, mine); });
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
