#include "run/reduction.hpp"

#include <fcntl.h>

#include <utility>

namespace ferry::detail {

Reduction::Partial Reduction::identity(const Box& box) const {
  Partial partial{box, Bytes(box.count() * size_of(info_.type))};
  fill_elements(partial.data.data(), box.count(), identity_of(op_, info_.type), size_of(info_.type));
  return partial;
}

// Tiles may contribute to different parts of the array. A node then covers the box around them.
Reduction::Partial Reduction::merged(Partial left, const Partial& right) const {
  if (const Box both = enclose(left.box, right.box); both != left.box) {
    Partial wider = identity(both);
    copy_overlap(wider.data.data(), both, left.data.data(), left.box, size_of(info_.type));
    left = std::move(wider);
  }
  combine(op_, info_.type, left.data.data(), left.box, right.data.data(), right.box);
  return left;
}

void Reduction::write(Index tile, const Box& core, const std::byte* data, const Box& /*data_box*/) {
  if (needs_fixed_order(op_, info_.type)) {
    Partial partial{core, Bytes(core.count() * size_of(info_.type))};
    std::copy_n(data, partial.data.size(), partial.data.data());
    return insert({0, tile}, std::move(partial));
  }
  const std::lock_guard lock(mutex_);
  if (nodes_.empty()) nodes_.emplace(Key{}, identity(Box::whole(info_.shape)));
  Partial& total = nodes_.begin()->second;
  combine(op_, info_.type, total.data.data(), total.box, data, core);
}

void Reduction::insert(Key key, Partial partial) {
  const bool ordered = needs_fixed_order(op_, info_.type);
  for (; ordered && Index{1} << key.first < tiles_; key = {key.first + 1, key.second / 2}) {
    const Key sibling{key.first, key.second ^ 1};
    if (sibling.second << sibling.first >= tiles_) continue;  // The tree ends before it.
    std::unique_lock lock(mutex_);
    auto other = nodes_.extract(sibling);
    if (other.empty()) {
      nodes_.emplace(key, std::move(partial));
      return;
    }
    lock.unlock();
    partial = key < sibling ? merged(std::move(partial), other.mapped()) : merged(std::move(other.mapped()), partial);
  }
  const std::lock_guard lock(mutex_);
  if (auto other = nodes_.extract(key); !other.empty()) partial = merged(std::move(other.mapped()), partial);
  nodes_.emplace(key, std::move(partial));
}

Shape Reduction::header_of(const Key& key, const Box& box) {
  Shape header{key.first, key.second};
  header.insert(header.end(), box.start.begin(), box.start.end());
  header.insert(header.end(), box.size.begin(), box.size.end());
  return header;
}

void Reduction::insert_from(const std::function<void(std::span<std::byte>)>& fill) {
  Shape header(2 + (2 * info_.shape.size()));
  fill(std::as_writable_bytes(std::span(header)));
  const auto middle = header.begin() + 2 + std::ssize(info_.shape);
  Partial partial = identity({{header.begin() + 2, middle}, {middle, header.end()}});
  fill(partial.data.span());
  insert({header[0], header[1]}, std::move(partial));
}

void Reduction::send_to(const World& world, int rank) {
  std::size_t count = nodes_.size();
  world.exchange({{rank, bytes_of(count)}}, {});
  for (; !nodes_.empty(); nodes_.erase(nodes_.begin())) {
    auto& [key, partial] = *nodes_.begin();
    Shape header = header_of(key, partial.box);
    world.exchange({{rank, std::as_writable_bytes(std::span(header))}, {rank, partial.data.span()}}, {});
  }
}

void Reduction::receive_from(const World& world, int rank) {
  std::size_t count = 0;
  world.exchange({}, {{rank, bytes_of(count)}});
  for (; count > 0; --count) insert_from([&](std::span<std::byte> data) { world.exchange({}, {{rank, data}}); });
}

void Reduction::gather_on_first(const World& world) {
  // Neighbouring ranks hold neighbouring tiles, so most nodes meet their siblings on the way to the first rank.
  for (int distance = 1; distance < world.size(); distance *= 2) {
    if (world.rank() % (2 * distance) == distance) send_to(world, world.rank() - distance);
    if (world.rank() % (2 * distance) == 0 && world.rank() + distance < world.size())
      receive_from(world, world.rank() + distance);
  }
}

void Reduction::save(const World& world, const fs::path& path) {
  gather_on_first(world);
  world.agree([&] {
    if (!world.is_first()) return;
    make_folders(path.parent_path());
    const File file(path, O_RDWR | O_CREAT | O_TRUNC);
    std::size_t at = 0;
    for (const auto& [key, partial] : nodes_) {
      const Shape header = header_of(key, partial.box);
      for (const std::span<const std::byte> bytes :
           {std::as_bytes(std::span(header)), std::as_bytes(partial.data.span())}) {
        file.write(bytes.data(), bytes.size(), at);
        at += bytes.size();
      }
    }
    file.sync();
  });
}

void Reduction::restore(const fs::path& path) {
  const File file(path, O_RDONLY);
  for (std::size_t at = 0, end = fs::file_size(path); at < end;) {
    insert_from(
        [&](std::span<std::byte> data) { file.read(data.data(), data.size(), std::exchange(at, at + data.size())); });
  }
}

SourcePtr Reduction::finish(const World& world, const Source& earlier, const ReadContext& context) {
  gather_on_first(world);
  const Box whole = Box::whole(info_.shape);
  Bytes result;
  world.agree([&] {
    result = Bytes(whole.count() * size_of(info_.type));
    if (!world.is_first()) return;
    earlier.read(whole, result.data(), context);
    const Partial& root = nodes_.begin()->second;
    combine(op_, info_.type, result.data(), whole, root.data.data(), root.box);
  });
  nodes_.clear();
  world.broadcast(result.span());
  return in_memory(info_, std::move(result));
}

}  // namespace ferry::detail
