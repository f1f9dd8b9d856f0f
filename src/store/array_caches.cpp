#include "store/array_caches.hpp"

#include "bus/bus_uploader.hpp"
#include "core/checked.hpp"
#include "plan/traffic.hpp"
#include "trace/trace.hpp"

namespace ferry::detail {

ArrayCaches::ArrayCaches(const Program& program, const Session& session, CardSpace& space,
                         std::vector<SourcePtr>& contents)
    : program_(program), session_(session), space_(space), contents_(contents) {
  begin_segment();
}

void ArrayCaches::begin_segment() {
  if (!session_.machine().is_gpu) return;
  first_contents_ = contents_;
  aliases_.clear();
  for (ArrayId id = 0; id < program_.arrays.size(); ++id) {
    if (is_alias(program_, id)) aliases_.emplace(checked(program_.arrays[id].copy_of), id);
  }
  std::erase_if(entries_,
                [&](const auto& entry) { return !entry.second.source || !entry.second.plan.is_still_of(program_); });
  for (auto& [key, entry] : entries_) replace(key.first, entry.origin = first_contents_[key.first], entry.source);
}

std::vector<ArrayId> ArrayCaches::with_aliases(ArrayId id) const {
  std::vector<ArrayId> ids{id};
  for (std::size_t i = 0; i < ids.size(); ++i) {
    for (auto [at, end] = aliases_.equal_range(ids[i]); at != end; ++at) ids.push_back(at->second);
  }
  return ids;
}

void ArrayCaches::replace(ArrayId id, const SourcePtr& old, const SourcePtr& by) {
  for (const ArrayId each : with_aliases(id)) {
    if (contents_[each] != old) continue;
    contents_[each] = by;
    changed_.insert(each);
  }
}

// A pass in a loop may see the first contents in one round, and a version in the next.
SourcePtr ArrayCaches::origin_of(const ArrayCache& cache) const {
  const SourcePtr& first = first_contents_[cache.array];
  const SourcePtr& present = contents_[cache.array];
  if (!cache.is_of_version)
    return std::ranges::any_of(with_aliases(cache.array), [&](ArrayId id) { return contents_[id] == first; }) ? first
                                                                                                              : nullptr;
  const bool is_there = session_.world().size() == 1 && CardSource::of(*present) != nullptr;
  return present == first || stands_for(cache.array) || is_there ? nullptr : present;
}

bool ArrayCaches::stands_for(ArrayId id) const {
  return dynamic_cast<const CachedSource*>(contents_[id].get()) != nullptr;
}

std::size_t ArrayCaches::wanted_bytes(const Pass& pass) const {
  std::size_t bytes = 0;
  for (const ArrayCache& cache : pass.caches) {
    if (!entries_.contains({cache.array, cache.is_of_version}) && origin_of(cache))
      bytes += bytes_of_tiles(program_.arrays[cache.array], cache.tiling, cache.tiers.card);
  }
  return bytes;
}

void ArrayCaches::open(const Pass& pass) {
  for (const ArrayCache& cache : pass.caches) {
    const Key key{cache.array, cache.is_of_version};
    if (!entries_.contains(key)) {
      SourcePtr origin = origin_of(cache);
      if (!origin) continue;
      make(entries_[key] = {cache, std::move(origin), nullptr}, pass);
      if (cache.is_lazy) continue;
    }
    const std::shared_ptr<CachedSource>& source = entries_.at(key).source;
    if (!source || source->is_open_to_ranks()) continue;
    session_.world().agree([&] { load_all(*source, pass); });
    source->open_to_ranks();
  }
}

void ArrayCaches::make(Entry& entry, const Pass& pass) {
  const World& world = session_.world();
  const ArrayCache& cache = entry.plan;
  const Array& array = program_.arrays[cache.array];
  const auto is_shared = [&](const Slot& slot) {
    return slot.array == cache.array && slot.owner == Slot::Owner::kRank;
  };
  const bool is_used_in_place =
      cache.replicas > 0 && cache.tiers.card == cache.tiling.count() && std::ranges::any_of(pass.slots, is_shared);
  const auto held = space_.hold(array, cache.tiling, cache.share(world.rank(), world.size()), cache.tiers, false,
                                is_used_in_place ? array.bytes() : 0);
  if (held->tiers() == Tiers{}) return;
  const std::size_t width = input_width(program_, cache.array, [&](ArrayId /*id*/) { return cache.is_of_version; });
  entry.source = std::make_shared<CachedSource>(array, cache, world, entry.origin, width, held);
  replace(cache.array, entry.origin, entry.source);
}

// The pass's workers are not made yet, so their buses have room.
void ArrayCaches::load_all(CachedSource& source, const Pass& pass) const {
  const TileRange tiles = source.tiles();
  if (source.is_loaded()) return;
  const trace::Span span([&] { return trace::Label{"load a cache"}; });
  ChunkCache chunks(pass.chunk_cache_bytes);
  const ReadContext context{session_.thread_pool(), chunks};
  std::atomic<Index> next = tiles.first;
  const bool is_for_workers = pass.bus.slab_bytes >= pass.shared_bus.slab_bytes;
  const Index threads = is_for_workers ? std::clamp<Index>(pass.workers, 1, tiles.size()) : 1;
  BusSize size = is_for_workers ? pass.bus : pass.shared_bus;
  size.slab_bytes = std::max(size.slab_bytes, card_lane_bytes(session_.machine().device_bytes));
  session_.thread_pool().for_each(static_cast<std::size_t>(threads), [&](std::size_t /*thread*/) {
    Bus bus(session_.device(), session_.kernel_cache(), size);
    BusUploader uploader(bus, context);
    for (Index tile = next++; tile < tiles.last; tile = next++) source.load(uploader, tile);
  });
}

void ArrayCaches::drop(ArrayId id, bool is_of_version) {
  const auto found = entries_.find({id, is_of_version});
  if (found == entries_.end()) return;
  if (found->second.source) replace(id, found->second.source, found->second.origin);
  entries_.erase(found);
}

bool ArrayCaches::evict() {
  const auto bytes_of = [&](const auto& item) {
    const Entry& entry = item.second;
    return entry.source
               ? bytes_of_tiles(program_.arrays[entry.plan.array], entry.plan.tiling, entry.source->tiers().card)
               : 0;
  };
  const auto largest = std::ranges::max_element(entries_, {}, bytes_of);
  if (largest == entries_.end() || bytes_of(*largest) == 0) return false;
  Entry& entry = largest->second;
  replace(entry.plan.array, std::exchange(entry.source, nullptr), entry.origin);
  return true;
}

}  // namespace ferry::detail
