#include "run/engine.hpp"

#include <bit>

#include "core/grid.hpp"
#include "run/reduction.hpp"
#include "run/tile_store.hpp"

namespace ferry {
namespace {

// The output's lock makes the folder this run's, and the same command finds what a killed run left there.
fs::path scratch_folder(const Options& options, const fs::path& output) {
  if (!options.scratch) return partial_path(output).string() + ".scratch";
  return *options.scratch /
         fmt::format("{}.{}.scratch", output.filename().string(), digest(output.string()).substr(0, 12));
}

// A sum in a fixed order is handed out in whole subtrees, each of which a rank can add up by itself.
Index dealing_unit(const Pass& pass, int ranks) {
  const auto share = static_cast<std::size_t>(pass.tiling.count() / ranks);
  return pass.fixed_order ? static_cast<Index>(std::bit_floor(std::max<std::size_t>(1, share / 8))) : 1;
}

}  // namespace

Engine::Engine(const Prepared& prepared, const Plan& plan, const Functions& functions, const Session& session,
               Outputs& outputs)
    : model_(prepared.model),
      plan_(plan),
      functions_(functions),
      session_(session),
      world_(session.world()),
      outputs_(outputs),
      scratch_(scratch_folder(session.options(), outputs.first_path())),
      contents_(prepared.contents),
      progress_(plan, session.log()) {}

Engine::~Engine() {
  contents_.clear();
  if (std::error_code ignored; world_.is_first()) fs::remove_all(scratch_, ignored);
}

void Engine::run() {
  run(plan_.stages);
  for (const ArrayId id : plan_.saves) save(id);
}

void Engine::run(const std::vector<Stage>& stages) {
  for (const Stage& stage : stages) {
    if (const auto* pass = std::get_if<Pass>(&stage)) {
      run_once(*pass);
    } else {
      run(std::get<Loop>(stage));
    }
  }
}

bool Engine::goes_on(const Loop& loop, Index round) const {
  if (round == 0 || !loop.until) return round < loop.count;
  bool is_met = false;
  ChunkCache no_chunks(0);
  world_.agree([&] {
    if (world_.is_first()) contents_[*loop.until]->read({}, bytes_of(is_met).data(), {session_.workers(), no_chunks});
  });
  world_.broadcast(bytes_of(is_met));
  if (is_met) session_.log().detail(fmt::format("ferry: 'until' was met after {}", counted(round, "round")));
  return !is_met && round < loop.count;
}

void Engine::run(const Loop& loop) {
  if (!loop.residence) {
    for (Index round = 0; goes_on(loop, round); ++round) run(loop.body);
    return;
  }
  std::optional<ResidentArrays> resident;
  world_.agree([&] { resident.emplace(model_, *loop.residence, session_.device(), world_); });
  run_once(loop.residence->enter, &*resident);
  {
    std::vector<std::unique_ptr<Pipeline>> pipelines(loop.body.size());
    for (Index round = 0; goes_on(loop, round); ++round) {
      for (std::size_t i = 0; i < loop.body.size(); ++i) run(std::get<Pass>(loop.body[i]), pipelines[i], &*resident);
    }
  }
  run_once(loop.residence->leave, &*resident);
}

void Engine::run_once(const Pass& pass, ResidentArrays* resident) {
  std::unique_ptr<Pipeline> pipeline;
  run(pass, pipeline, resident);
}

// Gives the store if the array can be read from that home afterwards.
SourcePtr Engine::add_home(const Pass& pass, const Result& result, Home home, std::vector<Sink*>& sinks) {
  const Array& array = model_.arrays[result.array];
  if (home == Home::kOutput) {
    sinks.push_back(&outputs_.sink(result.array));
    return nullptr;
  }
  const auto store = home == Home::kMemory
                         ? store_in_memory(array, pass.tiling, world_)
                         : store_in_file(array, pass.tiling, world_, scratch_ / std::to_string(scratch_files_++));
  sinks.push_back(store.get());
  return store;
}

void Engine::run(const Pass& pass, std::unique_ptr<Pipeline>& pipeline, ResidentArrays* resident) {
  const Index tiles = pass.tiling.count();
  std::vector<std::vector<Sink*>> sinks(pass.results.size());
  std::map<ArrayId, SourcePtr> next;
  std::map<ArrayId, Reduction> reductions;
  for (std::size_t i = 0; i < sinks.size(); ++i) {
    const Result& result = pass.results[i];
    if (result.across_tiles) {
      sinks[i].push_back(
          &reductions.try_emplace(result.array, *result.reduce, model_.arrays[result.array].info(), tiles)
               .first->second);
    }
    for (const Home home : result.homes) {
      if (SourcePtr store = add_home(pass, result, home, sinks[i])) next[result.array] = std::move(store);
    }
  }

  const Index unit = resident != nullptr ? 1 : dealing_unit(pass, world_.size());
  std::optional<Dealer> dealer;
  if (resident != nullptr) {
    dealer.emplace(share_of(world_.rank(), world_.size(), tiles));
  } else {
    dealer.emplace(world_, tiles, unit);
    world_.agree([] {});
  }
  world_.agree([&] {
    if (resident != nullptr) resident->finish_refresh();
    try {
      if (share_of(world_.rank(), world_.size(), ceil_div(tiles, unit)).size() > 0) {
        if (!pipeline) pipeline = std::make_unique<Pipeline>(pass, functions_, session_);
        tally_.add(pipeline->run(*dealer, contents_, sinks, resident, progress_));
      }
    } catch (...) {
      dealer->cancel();
      throw;
    }
    if (resident != nullptr) resident->start_refresh(pass.stale_rims);
  });
  if (resident != nullptr) resident->exchange();

  ChunkCache no_chunks(0);
  for (const Result& result : pass.results) {
    if (!result.across_tiles) continue;
    const Array& array = model_.arrays[result.array];
    const SourcePtr earlier =
        result.replaces ? constant(array.info(), identity_of(*result.reduce, array.type)) : contents_[result.array];
    next[result.array] = reductions.at(result.array).finish(world_, *earlier, {session_.workers(), no_chunks});
  }
  for (auto& [id, store] : next) contents_[id] = std::move(store);
  for (const ArrayId id : pass.last_use) contents_[id] = constant(model_.arrays[id].info(), {});
  progress_.complete(pass);
}

void Engine::save(ArrayId id) {
  const Array& array = model_.arrays[id];
  const std::size_t slab_bytes = std::min(std::size_t{1} << 20U, plan_.machine.host_bytes / 8);
  const Grid slabs = Grid::of_slabs(array.shape, static_cast<Index>(slab_bytes / size_of(array.type)),
                                    array.chunk.empty() ? contents_[id]->info().chunk : array.chunk);
  const TileRange mine = share_of(world_.rank(), world_.size(), slabs.count());
  ChunkCache no_chunks(0);
  world_.agree([&] {
    session_.workers().for_each(static_cast<std::size_t>(mine.size()), [&](std::size_t i) {
      const Index number = mine.first + static_cast<Index>(i);
      const Box box = slabs.clipped_cell(number);
      const Bytes data(box.count() * size_of(array.type));
      contents_[id]->read(box, data.data(), {session_.workers(), no_chunks});
      outputs_.sink(id).write(number, box, data.data(), box);
    });
  });
}

}  // namespace ferry
