#include "engine/engine.hpp"

#include "core/checked.hpp"
#include "engine/batched_tiles.hpp"
#include "plan/homes.hpp"
#include "plan/traffic.hpp"
#include "system/traffic_meter.hpp"
#include "trace/trace.hpp"

namespace ferry::detail {
namespace {

TileSet union_over_ranks(const World& world, const TileSet& mine) {
  return {unpack<TileRange>(world.gather([&] { return pack(mine.ranges); },
                                         [](const World::Texts& texts) {
                                           TileSet all;
                                           for (const std::string_view text : texts)
                                             all.add(TileSet{unpack<TileRange>(text)});
                                           return pack(all.ranges);
                                         }))};
}

}  // namespace

void stop_if_cancelled(const World& world, const CancelToken& cancel, bool is_saved) {
  if (world.min(cancel.is_requested() ? 0 : 1) != 0) return;
  throw SharedError(
      {Status::kStopped,
       {},
       cancel.describe() + (is_saved ? ". The work is saved; run the same command again to resume it" : "")});
}

Engine::Engine(const Plan& plan, const LoadedProgram& loaded, const Session& session, ArrayVersions& versions,
               CancelToken cancel, Checkpointer* checkpointer, const RunState& start)
    : program_(loaded.program()),
      plan_(plan),
      loaded_(loaded),
      session_(session),
      world_(session.world()),
      versions_(versions),
      skipped_(program_, plan, start),
      cancel_(std::move(cancel)),
      checkpointer_(checkpointer),
      resume_at_(start.position),
      progress_(plan, session.log()) {
  // A later segment does not know how many of the tiles so far are its own.
  progress_.skip(skipped_.tile_count() - (start.path.empty() ? 0 : start.tiles));
}

// Only here is it known which of the loaded arrays still come from the inputs.
void Engine::take(const Statistics& statistics) {
  statistics_.add(statistics);
  const auto is_made = [&](ArrayId id) { return versions_.is_made(id); };
  for (const auto& [id, bytes] : statistics.bytes_read)
    count_traffic(&Traffic::read, bytes / size_of(program_.arrays[id].type) * input_width(program_, id, is_made));
}

void Engine::descend() { position_.push_back(position_.size() < resume_at_.size() ? resume_at_[position_.size()] : 0); }

void Engine::run(Inspector inspector) {
  inspector_ = std::move(inspector);
  versions_.set_spare_host_bytes(plan_.machine.host_bytes - std::min(plan_.machine.host_bytes, peak_host_bytes(plan_)));
  run(plan_.stages);
  for (const auto& [id, pass] : plan_.saves) {
    position_ = {std::ssize(plan_.stages) + static_cast<Index>(id)};
    if (!versions_.state().finished.contains(id)) stream(pass);
  }
  if (checkpointer_ == nullptr || !program_.segment.is_last) return;
  const RunState& state = versions_.state();
  RunState last{.run = state.run,
                .path = state.path,
                .position = {std::ssize(plan_.stages) + std::ssize(program_.arrays)},
                .tiles = state.tiles,
                .finished = state.finished};
  versions_.save_kept(last);
  checkpointer_->finish(last);
}

void Engine::run(const std::vector<Stage>& stages) {
  for (descend(); position_.back() < std::ssize(stages); ++position_.back()) {
    const Stage& stage = stages[static_cast<std::size_t>(position_.back())];
    if (skipped_.has(stage)) {
      skip(stage);
    } else if (const auto* pass = std::get_if<Pass>(&stage)) {
      stream(*pass);
    } else {
      run(std::get<Loop>(stage));
    }
  }
  position_.pop_back();
}

void Engine::skip(const Stage& stage) {
  resume_at_.clear();
  if (const auto* pass = std::get_if<Pass>(&stage)) versions_.skip(*pass);
}

// A checkpoint at the start of a round means that `until` was not met before it.
bool Engine::is_met(const Loop& loop) const {
  const Index round = position_.back();
  if (round == 0 || !loop.until || !resume_at_.empty()) return false;
  const bool holds =
      world_.value_on_first([&] { return read_all(*versions_.contents()[*loop.until]).data()[0] != std::byte{}; });
  if (holds) session_.log().detail(fmt::format("ferry: 'until' was met after {}", counted(round, "round")));
  return holds;
}

bool Engine::goes_on(const Loop& loop, const std::function<void()>& save) {
  if (is_met(loop)) return false;
  if (position_.back() < loop.count) return true;
  const bool is_saved = !std::exchange(resume_at_, {}).empty();
  if (!loop.until || loop.keeps_at_limit) return false;
  if (checkpointer_ != nullptr && !is_saved) save();
  throw SharedError(unmet_until(program_.arrays[*loop.until].spec.name.place, loop.count, checkpointer_ != nullptr));
}

void Engine::checkpoint_round(const Loop& loop) {
  Shape next = position_;
  next.push_back(0);
  const Stage* first = &loop.body.front();
  while (std::holds_alternative<Loop>(*first)) first = &std::get<Loop>(*first).body.front();
  PassResults nothing;
  checkpoint(next, std::get<Pass>(*first), nothing);
}

bool Engine::wants_checkpoint() const {
  return cancel_.is_requested() || (checkpointer_ != nullptr && checkpointer_->is_due());
}

bool Engine::checkpoint_is_due() const { return world_.min(wants_checkpoint() ? 0 : 1) == 0; }

void Engine::checkpoint(const Shape& position, const Pass& pass, PassResults& results) {
  if (checkpointer_ != nullptr) versions_.save(position, pass, results, *checkpointer_);
  stop_if_cancelled(world_, cancel_, checkpointer_ != nullptr);
}

void Engine::run(const Loop& loop) {
  descend();
  if (loop.residence) {
    run_resident(loop);
  } else {
    for (; goes_on(loop, [&] { checkpoint_round(loop); }); ++position_.back()) run(loop.body);
  }
  position_.pop_back();
}

// Its tiles change in place, so it can be saved only between rounds.
void Engine::run_resident(const Loop& loop) {
  const Residence& residence = checked(loop.residence);
  const Index first = position_.back();
  versions_.make_room(residence.enter, residence.memory.device);
  std::unique_ptr<ResidentArrays> resident;
  std::unique_ptr<Sweeps> sweeps;
  world_.agree([&] {
    resident = std::make_unique<ResidentArrays>(program_, residence, session_.device(), world_);
    sweeps = std::make_unique<Sweeps>(loop, *resident, world_, session_.machine().is_gpu, first);
  });
  const auto run_once = [&](const Pass& pass) {
    std::unique_ptr<Pipeline> pipeline;
    run_in_place(pass, pipeline, *resident, *sweeps, true);
  };
  run_once(residence.enter);
  std::vector<std::unique_ptr<Pipeline>> pipelines(loop.body.size());
  const auto save = [&] {
    const TrafficScope apart(Purpose::kCheckpoint);
    run_once(residence.snapshot);
    checkpoint_round(loop);
  };
  const auto is_inspected = [&](const Stage& stage) {
    return inspector_.is_due && inspector_.is_due(std::get<Pass>(stage));
  };
  for (;; ++position_.back()) {
    // The first round may drop arrays that earlier passes have left, which no rank may then be reading.
    const Index round = position_.back();
    const bool is_together = sweeps->stop_before(round, round == first || round >= loop.count || wants_checkpoint() ||
                                                            std::ranges::any_of(loop.body, is_inspected));
    if (!goes_on(loop, save)) break;
    resume_at_.clear();
    if (is_together && round > first && checkpoint_is_due()) save();
    for (std::size_t i = 0; i < loop.body.size(); ++i)
      run_in_place(std::get<Pass>(loop.body[i]), pipelines[i], *resident, *sweeps, is_together);
  }
  pipelines.clear();
  run_once(residence.leave);
}

void Engine::run_in_place(const Pass& pass, std::unique_ptr<Pipeline>& pipeline, ResidentArrays& resident,
                          Sweeps& sweeps, bool is_together) {
  if (inspector_.before && !inspector_.before(pass, versions_.contents(), &resident))
    stop_if_cancelled(world_, cancel_, false);
  PassResults results;
  versions_.begin(pass, results, false);
  sweeps.run(pass, [&](TileQueue& tiles, const Sweeps::OnTile& on_tile) {
    if (!pipeline) pipeline = std::make_unique<Pipeline>(pass, loaded_, session_);
    take(pipeline->run(tiles, versions_.contents(), results.sinks, &resident, on_tile));
  });
  if (is_together) sweeps.settle();
  versions_.complete(pass, results);
  progress_.complete(pass, 1);
}

void Engine::stream(const Pass& pass) {
  const trace::Span span([] { return trace::Label{"pass"}; });
  const bool is_resumed = std::exchange(resume_at_, {}) == position_;
  versions_.make_room(pass, pass.memory.device);
  PassResults results;
  const bool may_start = !inspector_.before || inspector_.before(pass, versions_.contents(), nullptr);
  if (!is_resumed && checkpoint_is_due()) checkpoint(position_, pass, results);
  if (!may_start) stop_if_cancelled(world_, cancel_, checkpointer_ != nullptr);
  versions_.begin(pass, results, is_resumed, skipped_.tiles_of(pass));

  const Index tiles = pass.tiling.count();
  const Index unit = scheduling_unit(pass, world_.size());
  const TileRange home = pass.keeps_shares
                             ? share_of(world_.rank(), world_.size(), tiles)
                             : TileScheduler::home_of(world_, results.done.missing_from({0, tiles}), unit);
  std::unique_ptr<Pipeline> pipeline;
  BatchedTiles batched(program_, pass, versions_.contents());
  while (true) {
    const TileSet left = results.done.missing_from({0, tiles});
    const double fraction = static_cast<double>(left.count()) / static_cast<double>(tiles);
    TileScheduler scheduler(world_, left, unit, home);
    if (pass.keeps_shares) scheduler.stop_stealing();
    world_.agree([] {});
    std::mutex mutex;
    TileSet mine;
    const auto on_tile = [&](Index tile) {
      batched.finish(tile);
      if (cancel_.is_requested()) scheduler.cancel();
      if (wants_checkpoint()) scheduler.pause();
      for (const auto& entry : results.reductions) {
        if (entry.second.is_crowded()) scheduler.stop_stealing();
      }
      progress_.update(pass, fraction * scheduler.progress());
      const std::lock_guard lock(mutex);
      mine.add({tile, tile + 1});
    };
    world_.agree([&] {
      try {
        if (home.size() == 0) return;
        if (!pipeline) pipeline = std::make_unique<Pipeline>(pass, loaded_, session_);
        batched.draw_from(scheduler,
                          [&] { take(pipeline->run(batched, versions_.contents(), results.sinks, nullptr, on_tile)); });
      } catch (...) {
        scheduler.cancel();
        throw;
      }
    });
    const TileSet done = world_.sum(mine.count()) == left.count() ? left : union_over_ranks(world_, mine);
    results.done.add(done);
    progress_.complete(pass, static_cast<double>(done.count()) / static_cast<double>(tiles));
    if (results.done.count() == tiles) break;
    checkpoint(position_, pass, results);
  }
  versions_.complete(pass, results);
}

}  // namespace ferry::detail
