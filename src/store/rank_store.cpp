// An array of which each rank holds its share. What a read wants of one rank goes in as few messages as can hold it,
// and the messages of all ranks are under way together.
#include <cstring>

#include "cluster/service.hpp"
#include "cluster/shares.hpp"
#include "core/grid.hpp"
#include "store/tile_store.hpp"
#include "system/traffic_meter.hpp"

namespace ferry::detail {
namespace {

// A request is this number and boxes, whose data is the reply. Or it is a tile's number, a box and the data to write.
constexpr Index kReadRequest = -1;

class RankStore final : public TileStore {
 public:
  RankStore(const Array& array, const Tiling& tiling, const World& world, std::shared_ptr<HeldTiles> held)
      : TileStore(array, tiling),
        rank_(world.rank()),
        ranks_(world.size()),
        held_(std::move(held)),
        own_(boxes_of_share(rank_, ranks_)),
        channel_(world.service(), [this](auto request, auto reply) { answer(request, reply); }) {}

  void write(Index tile, const Box& core, const std::byte* data, const Box& data_box) override {
    const int owner = owner_of(tile, ranks_, tiling().count());
    count_access(rank_, owner, bytes_of_box(core));
    if (owner == rank_) return held_->write(tile, core, data, data_box);
    std::deque<Service::Call> calls;
    for (const Box& slab : slabs_of(core)) {
      if (calls.size() == Service::kRoom / Service::kLargestCall) {
        calls.front().wait();
        calls.pop_front();
      }
      Shape header{tile};
      append(header, slab);
      const std::size_t header_bytes = header.size() * sizeof(Index);
      const Bytes request(header_bytes + bytes_of_box(slab));
      std::memcpy(request.data(), header.data(), header_bytes);
      copy_overlap(request.data() + header_bytes, slab, data, data_box, element_bytes());
      calls.emplace_back(channel_, owner, request.span(), std::span<std::byte>());
    }
    for (Service::Call& call : calls) call.wait();
  }

  void read(const Box& box, std::byte* to, const ReadContext& /*context*/) const override {
    if (box.empty()) return;
    if (ranks_ == 1) return held_->read(box, to, box);
    const auto count = [&](const FetchedBoxes::Part& part, std::size_t bytes) {
      count_access(rank_, part.holder, bytes);
    };
    if (is_all_here(box) || fetches().read(box, to, count)) return read_own(box, to);
    read_from_others(box, to);
  }

  void announce(const Box& box, Prefetch& prefetch) const override {
    if (!is_all_here(box)) prefetch.add(*this, Prefetch::From::kRanks, box, element_bytes());
  }

 private:
  /// What one rank is asked for at once.
  struct Message {
    int owner;
    std::vector<std::pair<std::size_t, Box>> parts;  // Each with the number of the box that it is of.
    Shape request{kReadRequest};
    std::size_t bytes = 0;
  };

  [[nodiscard]] std::size_t bytes_of_box(const Box& box) const { return box.count() * element_bytes(); }
  [[nodiscard]] std::size_t box_header_bytes() const { return 2 * info().shape.size() * sizeof(Index); }

  static void append(Shape& numbers, const Box& box) {
    numbers.insert(numbers.end(), box.start.begin(), box.start.end());
    numbers.insert(numbers.end(), box.size.begin(), box.size.end());
  }

  [[nodiscard]] std::vector<Box> slabs_of(const Box& box) const {
    if (box.empty()) return {};
    const std::size_t most = (Service::kLargestCall - sizeof(Index) - box_header_bytes()) / element_bytes();
    if (box.count() <= most) return {box};
    const Grid grid = Grid::of_slabs(box.size, static_cast<Index>(most));
    std::vector<Box> slabs;
    for (Index number = 0; number < grid.count(); ++number) {
      Box& slab = slabs.emplace_back(grid.clipped_cell(number));
      for (std::size_t i = 0; i < slab.start.size(); ++i) slab.start[i] += box.start[i];
    }
    return slabs;
  }

  [[nodiscard]] bool is_all_here(const Box& box) const {
    std::size_t here = 0;
    for (const Box& own : own_) here += intersect(box, own).count();
    return here == box.count();
  }

  void read_own(const Box& box, std::byte* to) const {
    for (const Box& own : own_) {
      const Box part = intersect(box, own);
      if (part.empty()) continue;
      held_->read(part, to, box);
      count_access(rank_, rank_, bytes_of_box(part));
    }
  }

  // Every owner gets its first before any gets a second. Each rank starts with the next one, so that no owner has all
  // ranks waiting for it.
  [[nodiscard]] std::vector<Message> messages_for(std::span<const Box> boxes) const {
    std::map<int, std::vector<Message>> by_distance;
    for (std::size_t i = 0; i < boxes.size(); ++i) {
      for_each_share_of(boxes[i], ranks_, [&](int owner, const Box& part) {
        if (owner == rank_) return;
        std::vector<Message>& messages = by_distance[(owner + ranks_ - rank_) % ranks_];
        for (Box& slab : slabs_of(part)) {
          const std::size_t more = box_header_bytes() + bytes_of_box(slab);
          if (messages.empty() ||
              (messages.back().request.size() * sizeof(Index)) + messages.back().bytes + more > Service::kLargestCall)
            messages.push_back({.owner = owner});
          append(messages.back().request, slab);
          messages.back().bytes += bytes_of_box(slab);
          messages.back().parts.emplace_back(i, std::move(slab));
        }
      });
    }
    std::vector<Message> all;
    for (std::size_t turn = 0; !by_distance.empty(); ++turn) {
      for (auto& entry : by_distance) all.push_back(std::move(entry.second[turn]));
      std::erase_if(by_distance, [&](const auto& entry) { return entry.second.size() == turn + 1; });
    }
    return all;
  }

  [[nodiscard]] Service::Call send(const Message& message, std::byte* reply) const {
    return {channel_, message.owner, std::as_bytes(std::span(message.request)), {reply, message.bytes}};
  }

  // This rank's own part is copied while the others' are on their way.
  void read_from_others(const Box& box, std::byte* to) const {
    struct Awaited {
      const Message* message;
      Bytes reply;  // Empty if that goes straight to its place.
      Service::Call call;
    };
    const std::vector<Message> messages = messages_for({&box, 1});
    std::deque<Awaited> awaited;
    std::size_t awaited_bytes = 0;
    const auto receive = [&] {
      Awaited& oldest = awaited.front();
      oldest.call.wait();
      const std::byte* from = oldest.reply.data();
      for (const auto& entry : oldest.message->parts) {
        if (from == nullptr) break;
        copy_overlap(to, box, from, entry.second, element_bytes());
        from += bytes_of_box(entry.second);
      }
      count_access(rank_, oldest.message->owner, oldest.message->bytes);
      awaited_bytes -= oldest.message->bytes;
      awaited.pop_front();
    };
    for (const Message& message : messages) {
      for (awaited_bytes += message.bytes; awaited_bytes > Service::kRoom;) receive();
      const Box& first = message.parts.front().second;
      const Runs runs(first, box, first, element_bytes());
      Bytes reply = message.parts.size() == 1 && runs.loops.empty() ? Bytes() : Bytes(message.bytes);
      std::byte* const place = reply.data() == nullptr ? to + runs.to : reply.data();
      awaited.push_back({&message, std::move(reply), send(message, place)});
    }
    read_own(box, to);
    while (!awaited.empty()) receive();
  }

  void start(const std::vector<Box>& boxes, FetchedBoxes& fetched) const override {
    for (const Message& message : messages_for(boxes)) {
      std::byte* reply = nullptr;
      for (const auto& [box, part] : message.parts) {
        std::byte* const place = fetched.add_part(box, part, message.owner);
        if (reply == nullptr) reply = place;
      }
      fetched.add_load([call = std::make_shared<Service::Call>(send(message, reply))] { call->wait(); }, true);
    }
  }

  void answer(std::span<const std::byte> request, std::span<std::byte> reply) const {
    const auto take = [&](std::size_t count) {
      Shape numbers(count);
      std::ranges::copy(request.first(count * sizeof(Index)), reinterpret_cast<std::byte*>(numbers.data()));
      request = request.subspan(count * sizeof(Index));
      return numbers;
    };
    const auto take_box = [&] { return Box{take(info().shape.size()), take(info().shape.size())}; };
    if (const Index tile = take(1)[0]; tile != kReadRequest) {
      const Box box = take_box();
      return held_->write(tile, box, request.data(), box);
    }
    while (!reply.empty()) {
      const Box box = take_box();
      held_->read(box, reply.data(), box);
      reply = reply.subspan(bytes_of_box(box));
    }
  }

  int rank_;
  int ranks_;
  std::shared_ptr<HeldTiles> held_;
  std::vector<Box> own_;
  Service::Channel channel_;
};

}  // namespace

std::shared_ptr<TileStore> store_on_ranks(const Array& array, const Tiling& tiling, const World& world,
                                          const Hold& hold) {
  std::shared_ptr<TileStore> store;
  world.agree([&] {
    store =
        std::make_shared<RankStore>(array, tiling, world, hold(share_of(world.rank(), world.size(), tiling.count())));
  });
  return store;
}

std::shared_ptr<TileStore> store_in_memory(const Array& array, const Tiling& tiling, const World& world) {
  return store_on_ranks(array, tiling, world, [&](TileRange mine) { return hold_on_host(array, tiling, mine); });
}

}  // namespace ferry::detail
