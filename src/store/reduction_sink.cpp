#include "store/reduction_sink.hpp"

#include <fcntl.h>

#include <bit>
#include <utility>
#include "cluster/shares.hpp"
#include "io/raw_array.hpp"
#include "store/tile_store.hpp"
#include "system/traffic_meter.hpp"

namespace ferry::detail {

ReductionSink::Partial ReductionSink::identity(const Box& box) const {
  Partial partial{box, Bytes(box.count() * size_of(info_.type))};
  fill_elements(partial.data.data(), box.count(), reducer_.identity(info_.type), size_of(info_.type));
  return partial;
}

void ReductionSink::load(Partial& partial) const {
  if (!partial.file) return;
  partial.data = Bytes(bytes_in(partial.box));
  std::exchange(partial.file, nullptr)->read(partial.data.data(), partial.data.size(), partial.offset);
}

// Tiles may contribute to different parts of the array. A node then covers the box around them.
ReductionSink::Partial ReductionSink::merged(Partial left, Partial right) const {
  load(left);
  load(right);
  if (const Box both = enclose(left.box, right.box); both != left.box) {
    Partial wider = identity(both);
    copy_overlap(wider.data.data(), both, left.data.data(), left.box, size_of(info_.type));
    left = std::move(wider);
  }
  reducer_.combine(info_.type, left.data.data(), left.box, right.data.data(), right.box);
  return left;
}

void ReductionSink::write(Index tile, const Box& core, const std::byte* data, const Box& /*data_box*/) {
  if (reducer_.needs_fixed_order(info_.type)) {
    Partial partial{core, Bytes(core.count() * size_of(info_.type))};
    std::copy_n(data, partial.data.size(), partial.data.data());
    return insert({0, tile}, std::move(partial));
  }
  const std::lock_guard lock(mutex_);
  if (nodes_.empty()) nodes_.emplace(NodeKey{}, identity(Box::whole(info_.shape)));
  Partial& total = nodes_.begin()->second;
  load(total);
  reducer_.combine(info_.type, total.data.data(), total.box, data, core);
}

bool ReductionSink::take(Stream& stream, Index tile, const Box& core, const std::byte* data, const Box& /*data_box*/) {
  if (card_) card_->add(stream, tile, core, data, from_card());
  return card_ != nullptr;
}

CardTotals::Take ReductionSink::from_card() {
  return [this](NodeKey key, const Box& box, Bytes data) { insert(key, {box, std::move(data)}); };
}

void ReductionSink::insert(NodeKey key, Partial partial) {
  const bool ordered = reducer_.needs_fixed_order(info_.type);
  for (; ordered && Index{1} << key.first < tiles_; key = {key.first + 1, key.second / 2}) {
    const NodeKey sibling{key.first, key.second ^ 1};
    if (sibling.second << sibling.first >= tiles_) continue;  // The tree ends before it.
    std::unique_lock lock(mutex_);
    auto other = nodes_.extract(sibling);
    if (other.empty()) {
      nodes_.emplace(key, std::move(partial));
      return;
    }
    lock.unlock();
    partial = key < sibling ? merged(std::move(partial), std::move(other.mapped()))
                            : merged(std::move(other.mapped()), std::move(partial));
  }
  const std::lock_guard lock(mutex_);
  if (auto other = nodes_.extract(key); !other.empty()) partial = merged(std::move(other.mapped()), std::move(partial));
  nodes_.emplace(key, std::move(partial));
}

bool ReductionSink::is_crowded() const {
  const std::lock_guard lock(mutex_);
  const auto in_memory = std::ranges::count_if(nodes_, [](const auto& node) { return !node.second.file; });
  return in_memory > static_cast<Index>(std::bit_width(static_cast<std::size_t>(tiles_)));
}

Shape ReductionSink::header_of(const NodeKey& key, const Box& box) {
  Shape header{key.first, key.second};
  header.insert(header.end(), box.start.begin(), box.start.end());
  header.insert(header.end(), box.size.begin(), box.size.end());
  return header;
}

HeldNode ReductionSink::node_of(std::string_view header, int rank) const {
  const Shape words = unpack<Index>(header.substr(0, header_bytes()));
  const auto middle = words.begin() + 2 + std::ssize(info_.shape);
  return {{words[0], words[1]}, {{words.begin() + 2, middle}, {middle, words.end()}}, rank};
}

std::vector<HeldNode> ReductionSink::settle(const World& world, bool stay) {
  std::vector<HeldNode> all;
  std::vector<std::vector<NodeMove>> rounds;
  world.gather_on_all(
      [&] {
        if (card_) card_->copy_down(from_card());
        if (card_ && !stay) card_->clear();
        std::string headers;
        for (const auto& [key, partial] : nodes_) headers += pack(header_of(key, partial.box));
        return headers;
      },
      [&](const World::Texts& texts) {
        for (std::size_t rank = 0; rank < texts.size(); ++rank) {
          for (std::size_t at = 0; at < texts[rank].size(); at += header_bytes())
            all.push_back(node_of(texts[rank].substr(at), static_cast<int>(rank)));
        }
        last_held_ = all;
        rounds = reducer_.needs_fixed_order(info_.type) ? plan_merging(all, tiles_) : plan_merging_in_any_order(all);
      });
  for (const std::vector<NodeMove>& round : rounds) move(world, round);
  return all;
}

void ReductionSink::move(const World& world, const std::vector<NodeMove>& round) {
  std::vector<Partial> leaving;
  std::vector<std::pair<NodeKey, Partial>> coming;
  std::vector<World::Message> sends;
  std::vector<World::Message> receives;
  world.agree([&] {
    for (const auto& [node, to] : round) {
      if (node.rank == world.rank()) {
        load(leaving.emplace_back(std::move(nodes_.at(node.key))));
        nodes_.erase(node.key);
        sends.push_back({to, leaving.back().data.span()});
      } else if (to == world.rank()) {
        coming.emplace_back(node.key, Partial{node.box, Bytes(bytes_in(node.box))});
        receives.push_back({node.rank, coming.back().second.data.span()});
      }
    }
  });
  world.exchange(sends, receives);
  for (const World::Message& message : sends) count_traffic(&Traffic::between_ranks, message.data.size());
  leaving.clear();
  world.agree([&] {
    for (auto& [key, partial] : coming) insert(key, std::move(partial));
  });
}

void ReductionSink::save(const World& world, const fs::path& path) {
  const bool stay = world.size() == 1 && whole_on_card() != nullptr;
  const std::vector<HeldNode> all = settle(world, stay);
  world.agree([&] {
    if (!world.is_first()) return;
    make_folders(path.parent_path());
    const File created(path, O_RDWR | O_CREAT | O_TRUNC);
  });
  world.agree([&] {
    if (nodes_.empty()) return;
    check_scratch_is_shared(path);
    const auto file = std::make_shared<const File>(path, shared_write_flags(path.parent_path(), world.spans_nodes()));
    std::size_t at = 0;
    for (const HeldNode& node : all) {
      if (node.rank == world.rank()) {
        Partial& partial = nodes_.at(node.key);
        load(partial);
        file->write(header_of(node.key, node.box).data(), header_bytes(), at);
        file->write(partial.data.data(), partial.data.size(), at + header_bytes());
        count_traffic(&Traffic::scratch, partial.data.size());
        partial = {node.box, {}, file, at + header_bytes()};
      }
      at += header_bytes() + bytes_in(node.box);
    }
    file->sync();
  });
  if (stay) nodes_.clear();
}

void ReductionSink::restore(const World& world, const fs::path& path) {
  const std::string headers = world.on_first([&] {
    const File file(path, O_RDONLY);
    std::string all;
    std::string header(header_bytes(), '\0');
    for (std::size_t at = 0, end = fs::file_size(path); at < end;
         at += header_bytes() + bytes_in(node_of(header, 0).box)) {
      file.read(header.data(), header.size(), at);
      all += header;
    }
    return all;
  });
  world.agree([&] {
    check_scratch_is_shared(path);
    const auto file = std::make_shared<const File>(path, O_RDONLY);
    for (std::size_t i = 0, at = 0; i < headers.size(); i += header_bytes()) {
      const HeldNode node = node_of(std::string_view(headers).substr(i), 0);
      if (owner_of(node.key.second << node.key.first, world.size(), tiles_) == world.rank())
        insert(node.key, {node.box, {}, file, at + header_bytes()});
      at += header_bytes() + bytes_in(node.box);
    }
  });
}

void ReductionSink::read_result(const Source& earlier, const Box& box, std::byte* to, const ReadContext& context) {
  Partial& root = nodes_.begin()->second;
  load(root);
  earlier.read(box, to, context);
  reducer_.combine(info_.type, to, box, root.data.data(), root.box);
  if (is_gpu_) make_nans_plain(info_.type, {to, bytes_in(box)});
}

SourcePtr ReductionSink::finish(const World& world, const Source& earlier, const ReadContext& context) {
  const int holder = settle(world).at(0).rank;
  const Box whole = Box::whole(info_.shape);
  Bytes result;
  world.agree([&] {
    result = Bytes(bytes_in(whole));
    if (world.rank() == holder) read_result(earlier, whole, result.data(), context);
  });
  nodes_.clear();
  world.broadcast(result.span(), holder);
  count_access(world.rank(), holder, result.size());
  return in_memory(info_, std::move(result));
}

void ReductionSink::finish_into(const World& world, const Source& earlier, const ReadContext& context,
                                const std::vector<Box>& boxes, Sink& sink) {
  const int holder = settle(world).at(0).rank;
  world.agree([&] {
    for (std::size_t tile = 0; world.rank() == holder && tile < boxes.size(); ++tile) {
      const Bytes data(bytes_in(boxes[tile]));
      read_result(earlier, boxes[tile], data.data(), context);
      sink.write(static_cast<Index>(tile), boxes[tile], data.data(), boxes[tile]);
    }
  });
  nodes_.clear();
}

}  // namespace ferry::detail
