#include "pipeline/pipeline.hpp"

#include "pipeline/tile_window.hpp"
#include "plan/card_ways.hpp"
#include "plan/homes.hpp"
#include "system/traffic_meter.hpp"

namespace ferry::detail {

Pipeline::Pipeline(const Pass& pass, const LoadedProgram& loaded, const Session& session)
    : pass_(pass),
      loaded_(loaded),
      program_(loaded.program()),
      session_(session),
      shared_(pass, loaded),
      workers_(static_cast<std::size_t>(pass.workers)) {}

Scalars Pipeline::read_scalars(const std::vector<SourcePtr>& contents, const ReadContext& reading) const {
  Scalars scalars;
  for (const StepId id : pass_.steps) {
    for (const ArrayId array : program_.steps[id].scalars)
      contents[array]->read({}, scalars[array].bytes.data(), reading);
  }
  return scalars;
}

// Another process may have taken the card's memory since the pass was planned. Half of the workers that fit then leave
// room for the workspaces and staging buffers that they allocate later.
void Pipeline::make_workers_on_card() {
  for (std::size_t i = 0; i < workers_.size(); ++i) {
    try {
      if (!workers_[i]) workers_[i] = std::make_unique<Worker>(pass_, loaded_);
    } catch (const Error& error) {
      if (i == 0) throw;
      workers_.resize((i + 1) / 2);
      loaded_.device().drop_spares();
      session_.log().detail(
          fmt::format("ferry: a pass goes on with {}: {}", counted(std::ssize(workers_), "worker"), error.message()));
    }
  }
}

Statistics Pipeline::run(TileQueue& scheduler, const std::vector<SourcePtr>& contents,
                         const std::vector<std::vector<Sink*>>& sinks, const ResidentArrays* resident,
                         const std::function<void(Index)>& on_tile) {
  Statistics statistics;
  const ReadContext reading{session_.thread_pool(), chunks_};
  shared_.load(contents, reading, statistics);
  const Scalars scalars = read_scalars(contents, reading);
  const PassContext context{contents, sinks, shared_, scalars, resident, reading, session_.options().streams == 1};

  if (session_.machine().is_gpu && !pass_.on_host) make_workers_on_card();

  const int ranks = session_.world().size();
  const Index tiles = pass_.tiling.count();
  const Index unit = scheduling_unit(pass_, ranks);
  std::mutex mutex;
  TileWindow window(tile_window(pass_));
  std::vector<Failure> failures;
  std::exception_ptr unmade;  // On a GPU, another worker's fault may be what kept a worker from being made.
  session_.thread_pool().for_each(workers_.size(), [&](std::size_t i) {
    try {
      if (!workers_[i]) workers_[i] = std::make_unique<Worker>(pass_, loaded_);
      if (resident != nullptr) resident->precede(workers_[i]->stream());
    } catch (...) {
      scheduler.cancel();
      const std::lock_guard lock(mutex);
      unmade = std::current_exception();
      return;
    }
    for (;;) {
      const TileWindow::Turn turn(window, [&] { return scheduler.next(); });
      const std::optional<Index>& tile = turn.tile();
      if (!tile) break;
      try {
        TrafficAccount account = TrafficAccount::present();
        if (resident == nullptr) account.home = home_rank(*tile, ranks, tiles, unit);
        const TrafficScope scope(account);
        workers_[i]->run(*tile, context);
        on_tile(*tile);
      } catch (...) {
        scheduler.cancel();
        const std::lock_guard lock(mutex);
        failures.push_back({current_error(), *tile, workers_[i]->suspects()});
        workers_[i].reset();  // Its stream may still be copying into results that are about to go.
        return;
      }
    }
  });
  loaded_.wait();  // Code that does not load is no tile's fault.
  if (!failures.empty()) report(std::move(failures));
  if (unmade) std::rethrow_exception(unmade);
  for (const auto& worker : workers_) {
    worker->finish(context);
    statistics.add(worker->take_statistics());
  }
  return statistics;
}

void Pipeline::report(std::vector<Failure> failures) const {
  std::sort(failures.begin(), failures.end(), [](const Failure& a, const Failure& b) {
    return std::pair(a.suspects.empty(), a.tile) < std::pair(b.suspects.empty(), b.tile);
  });
  const Failure& first = failures.front();
  if (first.suspects.empty()) {
    const std::string tile = fmt::format(" (at the tile {})", describe_tile(program_, pass_.tiling, first.tile));
    throw Error(Status::kFailed, first.error.place(), first.error.message() + (pass_.tiling.axes.empty() ? "" : tile));
  }

  // On a GPU one fault fails every stream, so any of the tiles that were on it may be the cause.
  std::set<StepId> suspects;
  Strings tiles;
  for (const Failure& failure : failures) {
    if (failure.suspects.empty() || (!session_.machine().is_gpu && !tiles.empty())) break;
    suspects.insert(failure.suspects.begin(), failure.suspects.end());
    tiles.push_back(describe_tile(program_, pass_.tiling, failure.tile));
  }
  Strings steps;
  for (const StepId id : suspects) steps.push_back(program_.steps[id].label);
  throw Error(Status::kFailed, program_.steps[*suspects.begin()].place,
              fmt::format("{} failed on {}{}: {}{}", join(steps, " or "), pass_.tiling.axes.empty() ? "" : "the tile ",
                          join(tiles, " or "), first.error.message(),
                          steps.size() + tiles.size() > 2 ? ". Run with --streams 1 to see which" : ""));
}

}  // namespace ferry::detail
