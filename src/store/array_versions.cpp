#include "store/array_versions.hpp"

#include "cluster/shares.hpp"
#include "plan/card_ways.hpp"
#include "plan/homes.hpp"
#include "store/read_in_slabs.hpp"
#include "store/tiered_store.hpp"
#include "system/stopwatch.hpp"
#include "system/traffic_meter.hpp"
#include "trace/trace.hpp"

namespace ferry::detail {

ArrayVersions::ArrayVersions(const Program& program, const Session& session, Bindings bindings, RunState start)
    : program_(program),
      session_(session),
      world_(session.world()),
      bindings_(std::move(bindings)),
      state_(std::move(start)) {
  if (state_.position.empty()) return;
  world_.agree([&] {
    if (!world_.is_first()) return;
    std::error_code missing;
    for (const fs::directory_entry& file : fs::directory_iterator(bindings_.scratch, missing))
      files_.insert(file.path().filename());
    remove_unused_files();
  });
  ++state_.run;
  for (const auto& [id, saved] : state_.arrays) {
    const ArrayForm form = state_.forms.contains(id) ? state_.forms.at(id) : ArrayForm::of(program_.arrays[id]);
    versions_[id] = open_file(form, saved.tiling, saved.file);
  }
  adopt_versions();
}

std::map<ArrayId, SourcePtr> open_saved_arrays(const RunState& state, const World& world, const fs::path& scratch) {
  std::map<ArrayId, SourcePtr> sources;
  for (const auto& [id, form] : state.forms)
    sources[id] = store_in_file(form.array(), state.arrays.at(id).tiling, world, scratch / state.arrays.at(id).file);
  return sources;
}

void ArrayVersions::adopt_versions() {
  std::set<ArrayId> changed;
  for (const auto& [id, version] : versions_) {
    if (!program_.arrays.at(id).is_shaped) continue;
    bindings_.contents[id] = version.source;
    changed.insert(id);
  }
  adopt_caches(std::move(changed));
}

void ArrayVersions::adopt_caches(std::set<ArrayId> changed) {
  changed.merge(caches_.take_changed());
  refresh_views(program_, views_, bindings_.contents, changed);
}

void ArrayVersions::begin_segment(std::vector<SourcePtr> contents, const Shape& path, std::size_t needed_bytes) {
  const Segment& segment = program_.segment;
  state_.path = path;
  bindings_.contents = std::move(contents);
  views_ = views_by_base(program_);
  caches_.begin_segment();
  std::erase_if(versions_, [&](const auto& entry) {
    const auto& [id, version] = entry;
    return !segment.inherited.contains(id) || segment.stale.contains(id) ||
           (program_.arrays[id].is_shaped && ArrayForm::of(program_.arrays[id]) != version.form);
  });
  const std::size_t all = session_.machine().host_bytes;
  spill(all - std::min(all, needed_bytes));
  adopt_versions();
  remove_unused_files();
}

// The largest go first. Every rank counts the largest share, so that all decide alike.
void ArrayVersions::spill(std::size_t room) {
  std::vector<std::pair<std::size_t, ArrayId>> held;
  std::size_t total = 0;
  for (const auto& [id, version] : versions_) {
    const Index tiles = version.tiers.on_host(share_of(0, world_.size(), version.tiling.count())).size();
    total += held.emplace_back(bytes_of_tiles(version.form.array(), version.tiling, tiles), id).first;
  }
  std::ranges::sort(held, std::greater());
  for (const auto& [bytes, id] : held) {
    if (total <= room || bytes < kLeastSpilledBytes) break;
    move_to_file(versions_.at(id));
    total -= bytes;
  }
}

void ArrayVersions::move_to_file(Version& version) {
  save(version, {{{0, version.tiling.count()}}});
  version.source = version.store;
  version.tiers = {};
}

void ArrayVersions::make_room(const Pass& pass, std::size_t buffer_bytes) {
  if (!session_.machine().is_gpu) return;
  for (const ArrayId id : pass.dropped_caches) caches_.drop(id, false);
  if (pass.on_host) return adopt_caches();
  std::size_t wanted = caches_.wanted_bytes(pass);
  for (const Result& result : pass.results)
    wanted += bytes_of_tiles(program_.arrays[result.array], pass.tiling, result.tiers.card);
  do {
    adopt_caches();
    std::size_t in_place = 0;
    for (const Slot& slot : pass.slots) {
      const CardSource* source = slot.owner == Slot::Owner::kRank ? CardSource::of(*contents()[slot.array]) : nullptr;
      if (source != nullptr && source->whole() != nullptr) in_place += slot.bytes;
    }
    if (space_.set_aside(buffer_bytes - std::min(buffer_bytes, in_place), wanted)) return;
  } while (caches_.evict() || evict_version());
}

bool ArrayVersions::evict_version() {
  const auto bytes_of = [](const auto& entry) {
    return bytes_of_tiles(entry.second.form.array(), entry.second.tiling, entry.second.tiers.card);
  };
  const auto largest = std::ranges::max_element(versions_, {}, bytes_of);
  if (largest == versions_.end() || bytes_of(*largest) == 0) return false;
  const ArrayId id = largest->first;
  Version& version = largest->second;
  caches_.drop(id, true);
  const Array array = version.form.array();
  const TileRange share = share_of(world_.rank(), world_.size(), version.tiling.count());
  // If the host has a part already, it has no room for more.
  const bool is_all_on_card = version.tiers.card >= ceil_div(version.tiling.count(), world_.size());
  const auto held =
      is_all_on_card ? space_.hold_on_spare_host(array, version.tiling, share, version.tiers.card) : nullptr;
  if (held) {
    const TieredStore moved = store_in_tiers(array, version.tiling, world_, held, nullptr);
    world_.agree([&] { copy_tiles(version, {{share}}, *moved.sink); });
    version.source = moved.source;
    version.tiers = held->tiers();
  } else {
    move_to_file(version);
  }
  if (program_.arrays.at(id).is_shaped) bindings_.contents[id] = version.source;
  adopt_caches({id});
  return true;
}

void ArrayVersions::save_kept(RunState& state) {
  const TrafficScope apart(Purpose::kCheckpoint);
  for (auto& [id, version] : versions_) {
    if (!program_.segment.kept.contains(id)) continue;
    save(version, {{{0, version.tiling.count()}}});
    state.arrays[id] = {version.file, version.tiling};
    state.forms[id] = version.form;
  }
}

std::string ArrayVersions::new_file() {
  return *files_.insert(fmt::format("run{}.{}", state_.run, files_made_++)).first;
}

Version ArrayVersions::open_file(const ArrayForm& form, const Tiling& tiling, const std::string& name) const {
  const auto store = store_in_file(form.array(), tiling, world_, bindings_.scratch / name);
  return {store, tiling, store, name, {}, form, {}};
}

Sink* ArrayVersions::make_version(Version& version, const Array& array, const Tiling& tiling, Tiers planned) {
  const Index largest_share = ceil_div(tiling.count(), world_.size());
  if (planned.host >= largest_share) {
    const auto store = store_in_memory(array, tiling, world_);
    version = {store, tiling, nullptr, {}, {}, ArrayForm::of(array)};
    return store.get();
  }
  const auto held = space_.hold(array, tiling, share_of(world_.rank(), world_.size(), tiling.count()), planned, true);
  const Tiers tiers = held->tiers();
  version = tiers.card + tiers.host < largest_share ? open_file(ArrayForm::of(array), tiling, new_file())
                                                    : Version{.tiling = tiling, .form = ArrayForm::of(array)};
  const TieredStore store = store_in_tiers(array, tiling, world_, held, version.store);
  version.source = store.source;
  version.tiers = tiers;
  return store.sink;
}

Sink* ArrayVersions::output_sink(ArrayId id, PassResults& results) const {
  Sink* const sink = bindings_.outputs.at(id);
  const auto boxes = state_.boxes.find(id);
  if (boxes == state_.boxes.end()) return sink;
  return &results.remainders.try_emplace(id, *sink, boxes->second).first->second;
}

void ArrayVersions::begin(const Pass& pass, PassResults& results, bool is_resumed, const TileSet& skipped) {
  if (is_resumed) results.done = state_.done;
  const bool is_begun = results.done.count() > 0;
  for (const TileRange& range : skipped.ranges) {
    if (results.done.count_before(range.first) == results.done.count_before(range.last)) results.skipped.add(range);
  }
  results.done.add(skipped);
  caches_.open(pass);
  adopt_caches();
  for (const Result& result : pass.results) {
    const ArrayId id = result.array;
    const Array& array = program_.arrays[id];
    std::vector<Sink*>& sinks = results.sinks.emplace_back();
    if (result.across_tiles) {
      ReductionSink& reduction =
          results.reductions
              .try_emplace(id, *result.reduce, DatasetInfo{array.shape, array.type}, pass.tiling.count(),
                           session_.machine().is_gpu, card_totals(pass, result))
              .first->second;
      sinks.push_back(&reduction);
      if (is_begun) reduction.restore(world_, bindings_.scratch / state_.results.at(id));
    }
    for (const Storage storage : result.storages) {
      if (storage == Storage::kOutput) {
        if (!state_.finished.contains(id)) sinks.push_back(output_sink(id, results));
      } else if (!is_begun && result.tiers != Tiers{}) {
        sinks.push_back(make_version(results.versions[id], array, pass.tiling, result.tiers));
      } else {
        sinks.push_back((results.versions[id] = open_file(ArrayForm::of(array), pass.tiling,
                                                          is_begun ? state_.results.at(id) : new_file()))
                            .store.get());
      }
    }
  }
}

std::unique_ptr<CardTotals> ArrayVersions::card_totals(const Pass& pass, const Result& result) const {
  if (!result.merges_on_card) return nullptr;
  const Array& array = program_.arrays[result.array];
  try {
    return std::make_unique<CardTotals>(*result.reduce, DatasetInfo{array.shape, array.type}, pass.tiling.count(),
                                        nodes_on_card(program_, pass, result, pass.workers), session_.device(),
                                        session_.kernel_cache(),
                                        BusSize{.slab_bytes = pass.bus.slab_bytes, .slabs = pass.bus.slabs});
  } catch (const Error& error) {
    // Another process may have taken the room, and a job of cubins may run without NVRTC. The bits are the same.
    session_.log().detail(
        fmt::format("ferry: the host merges {}: {}", program_.describe(result.array), error.message()));
    return nullptr;
  }
}

Version ArrayVersions::finish_reduction(const Result& result, ReductionSink& reduction) {
  const Array& array = program_.arrays[result.array];
  const SourcePtr earlier =
      result.replaces ? constant(array.info(), result.reduce->identity(array.type)) : contents()[result.array];
  ChunkCache no_chunks(0);
  const ReadContext context{session_.thread_pool(), no_chunks};
  if (CardTotals* const totals = result.tiers.card > 0 ? reduction.whole_on_card() : nullptr) {
    Version version;
    Sink* const sink = make_version(version, array, {}, result.tiers);
    world_.agree([&] { totals->finish(result.replaces ? nullptr : earlier.get(), context, *sink); });
    return version;
  }
  const Tiling division = division_of(array, world_.size());
  if (division.axes.empty())
    return {.source = reduction.finish(world_, *earlier, context), .tiling = division, .form = ArrayForm::of(array)};
  const auto store = store_in_memory(array, division, world_);
  std::vector<Box> boxes;
  for (Index tile = 0; tile < division.count(); ++tile)
    boxes.push_back(array.box_in(division.region(tile, Extent::kCore)));
  reduction.finish_into(world_, *earlier, context, boxes, *store);
  return {.source = store, .tiling = division, .form = ArrayForm::of(array)};
}

namespace {

// A rank that takes tiles of a floating-point sum breaks another's subtrees up, so that other nodes move.
void count_stolen_nodes(const Array& array, const Pass& pass, const Result& result, const std::vector<HeldNode>& held,
                        int ranks) {
  const Index tiles = pass.tiling.count();
  const auto is_at_home = [&](const HeldNode& node) {
    const auto home = [&](Index tile) {
      return home_rank(std::min(tile, tiles - 1), ranks, tiles, scheduling_unit(pass, ranks));
    };
    const auto [level, number] = node.key;
    return home(number << level) == node.rank && home(((number + 1) << level) - 1) == node.rank;
  };
  if (!result.reduce->needs_fixed_order(array.type) || std::ranges::all_of(held, is_at_home)) return;
  const std::vector<HeldNode> at_home = home_subtrees(array, pass, ranks);
  const auto width = static_cast<Index>(size_of(array.type));
  count_as_stolen(&Traffic::between_ranks,
                  width * (elements_to_merge(held, tiles) - elements_to_merge(at_home, tiles)));
  if (!result.merges_on_card) return;
  for (const HeldNode& node : held) count_as_stolen(&Traffic::from_device, width * volume(node.box.size));
  for (const HeldNode& node : at_home) count_as_stolen(&Traffic::from_device, -width * volume(node.box.size));
}

}  // namespace

void ArrayVersions::complete(const Pass& pass, PassResults& results) {
  for (const Result& result : pass.results) {
    if (std::ranges::count(result.storages, Storage::kOutput) > 0) {
      state_.finished.insert(result.array);
      state_.boxes.erase(result.array);
    }
    if (!result.across_tiles) continue;
    ReductionSink& reduction = results.reductions.at(result.array);
    results.versions[result.array] = finish_reduction(result, reduction);
    if (world_.is_first())
      count_stolen_nodes(program_.arrays[result.array], pass, result, reduction.last_held(), world_.size());
  }
  // A file system may hold a node's writes back from the others until then.
  if (world_.spans_nodes() &&
      std::ranges::any_of(results.versions, [](const auto& entry) { return entry.second.store != nullptr; })) {
    world_.agree([&] {
      for (const auto& entry : results.versions) {
        if (entry.second.store) entry.second.store->sync();
      }
    });
  }

  std::set<ArrayId> changed;
  for (auto& [id, version] : results.versions) {
    caches_.drop(id, true);
    bindings_.contents[id] = (versions_[id] = std::move(version)).source;
    changed.insert(id);
  }
  for (const ArrayId id : pass.last_use) {
    // An output that is not in its file yet will be copied there at the end.
    const bool is_needed = program_.arrays[id].spec.role == Role::kOutput && !state_.finished.contains(id);
    if (is_needed || versions_.erase(id) == 0) continue;
    caches_.drop(id, true);
    bindings_.contents[id] = constant(program_.arrays[id].info(), {});
    changed.insert(id);
  }
  adopt_caches(std::move(changed));
  if (!pass.steps.empty()) state_.tiles += pass.tiling.count();
  remove_unused_files();
}

void ArrayVersions::copy_tiles(const Version& version, const TileSet& tiles, Sink& to) const {
  const Array array = version.form.array();
  ChunkCache no_chunks(0);
  for (const TileRange& range : tiles.ranges) {
    for (Index tile = range.first; tile < range.last; ++tile) {
      read_in_slabs(*version.source, array.box_in(version.tiling.region(tile, Extent::kCore)),
                    {session_.thread_pool(), no_chunks},
                    [&](const Box& slab, const std::byte* data) { to.write(tile, slab, data, slab); });
    }
  }
}

// Each rank copies the tiles that it holds, unless an earlier checkpoint has.
void ArrayVersions::save(Version& version, const TileSet& tiles) {
  if (!version.store) version.store = open_file(version.form, version.tiling, version.file = new_file()).store;
  world_.agree([&] {
    const TileRange held = version.tiers.in_memory(share_of(world_.rank(), world_.size(), version.tiling.count()));
    TileSet spared = tiles.missing_from(held);
    spared.add(version.saved);
    copy_tiles(version, spared.missing_from(held), *version.store);
    version.store->sync();
  });
  version.saved = tiles;
}

// Another plan's boxes may be scattered all over this one's tiles. They are recorded as boxes, and not as ranges too.
void ArrayVersions::note_tiles(const Pass& pass, const PassResults& results) {
  state_.done = {};
  std::ranges::set_difference(
      results.done.ranges, results.skipped.ranges, std::back_inserter(state_.done.ranges),
      [](const TileRange& a, const TileRange& b) { return std::pair(a.first, a.last) < std::pair(b.first, b.last); });
  for (const Result& result : pass.results) {
    const ArrayId id = result.array;
    if (state_.done.ranges.empty() || std::ranges::count(result.storages, Storage::kOutput) == 0 ||
        state_.finished.contains(id))
      continue;
    const auto earlier = results.remainders.find(id);
    BoxSet& boxes = state_.boxes[id] = earlier == results.remainders.end() ? BoxSet{} : earlier->second.finished();
    boxes.add(boxes_of_tiles(program_.arrays[id], pass.tiling, state_.done));
  }
}

void ArrayVersions::save(const Shape& position, const Pass& pass, PassResults& results, Checkpointer& checkpointer) {
  const trace::Span span([&] { return trace::Label{"checkpoint"}; });
  const TrafficScope apart(Purpose::kCheckpoint);
  const Stopwatch saving;
  state_.arrays.clear();
  state_.forms.clear();
  state_.results.clear();
  bool has_copied = false;
  const auto keep = [&](Version& version, const TileSet& tiles) {
    if (version.store && version.saved.count() == tiles.count()) return;
    save(version, tiles);
    has_copied = has_copied || version.store != version.source;
  };
  for (auto& [id, version] : versions_) {
    keep(version, {{{0, version.tiling.count()}}});
    state_.arrays[id] = {version.file, version.tiling};
    if (!state_.path.empty()) state_.forms[id] = version.form;
  }
  if (results.done.count() > 0) {
    for (auto& [id, version] : results.versions) {
      keep(version, results.done);
      state_.results[id] = version.file;
    }
    for (auto& [id, reduction] : results.reductions)
      reduction.save(world_, bindings_.scratch / (state_.results[id] = new_file()));
  }
  state_.position = position;
  state_.first_step = pass.steps.empty() ? std::nullopt : std::optional(pass.steps.front());
  state_.tiling = pass.tiling;
  note_tiles(pass, results);
  state_.superseded.clear();

  checkpointer.record(state_, has_copied ? saving.seconds() : 0);
  remove_unused_files();
}

// It is called only between passes, or when the last checkpoint names every file of the pass under way.
void ArrayVersions::remove_unused_files() {
  if (!world_.is_first()) return files_.clear();
  if (files_.empty()) return;
  std::set<std::string> used = state_.scratch_files();
  for (const auto& entry : versions_) used.insert(entry.second.file);
  std::erase_if(files_, [&](const std::string& name) {
    std::error_code ignored;
    return !used.contains(name) && (fs::remove(bindings_.scratch / name, ignored), true);
  });
}

}  // namespace ferry::detail
