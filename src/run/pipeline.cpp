#include "run/pipeline.hpp"

#include "trace/trace.hpp"

namespace ferry::detail {

Pipeline::Pipeline(const Pass& pass, const Functions& functions, const Session& session)
    : pass_(pass),
      model_(functions.model()),
      session_(session),
      upload_done_(session.device().make_event()),
      upload_stream_(session.device().make_stream()) {
  for (SlotId id = 0; id < pass.slots.size(); ++id) {
    if (pass.slots[id].owner == Slot::Owner::kRank) shared_.try_emplace(id, pass.slots[id], session.device());
  }
  for (int i = 0; i < pass.lanes; ++i) lanes_.push_back(std::make_unique<Lane>(pass, functions));
}

// The lanes start reading while these copies run, and their streams wait for them.
void Pipeline::upload_shared(const std::vector<SourcePtr>& contents, const ReadContext& reading, Tally& tally) {
  const trace::Span span([&] { return trace::Label{"read shared arrays"}; });
  bool copied = false;
  for (const auto& [id, memory] : shared_) {
    const Slot& slot = pass_.slots[id];
    if (uploaded_[id].lock() == contents[slot.array]) continue;
    uploaded_[id] = contents[slot.array];
    const Stopwatch stopwatch;
    contents[slot.array]->read(Box::whole(model_.arrays[slot.array].shape), memory.host(), reading);
    tally.seconds[Tally::kRead] += stopwatch.seconds();
    tally.bytes_read[slot.array] += slot.bytes;
    if (!memory.staging) continue;
    upload_stream_->copy_in(memory.device.get(), memory.staging.get(), slot.bytes);
    copied = true;
  }
  if (!copied) return;
  upload_stream_->record(*upload_done_);
  for (const auto& lane : lanes_) lane->stream().wait_for(*upload_done_);
}

Scalars Pipeline::read_scalars(const std::vector<SourcePtr>& contents, const ReadContext& reading) const {
  Scalars scalars;
  for (const StepId id : pass_.steps) {
    for (const ArrayId array : model_.steps[id].scalars)
      contents[array]->read({}, scalars[array].bytes.data(), reading);
  }
  return scalars;
}

Tally Pipeline::run(Dealer& dealer, const std::vector<SourcePtr>& contents,
                    const std::vector<std::vector<Sink*>>& sinks, const ResidentArrays* resident,
                    const std::function<void(Index)>& on_tile) {
  Tally tally;
  const ReadContext reading{session_.workers(), chunks_};
  upload_shared(contents, reading, tally);
  const Scalars scalars = read_scalars(contents, reading);
  const Round round{contents, sinks, shared_, scalars, resident, reading, session_.options().streams == 1};

  std::mutex mutex;
  std::vector<Failure> failures;
  session_.workers().for_each(lanes_.size(), [&](std::size_t i) {
    while (const auto tile = dealer.next()) {
      try {
        lanes_[i]->run(*tile, round);
        on_tile(*tile);
      } catch (...) {
        dealer.cancel();
        const std::lock_guard lock(mutex);
        failures.push_back({current_error(), *tile, lanes_[i]->suspects()});
      }
    }
  });
  if (!failures.empty()) report(std::move(failures));
  for (const auto& lane : lanes_) {
    lane->finish(round);
    tally.add(lane->take_tally());
  }
  return tally;
}

void Pipeline::report(std::vector<Failure> failures) const {
  std::sort(failures.begin(), failures.end(), [](const Failure& a, const Failure& b) {
    return std::pair(a.suspects.empty(), a.tile) < std::pair(b.suspects.empty(), b.tile);
  });
  const Failure& first = failures.front();
  if (first.suspects.empty())
    fail("{} (at the tile {})", first.error.message(), describe_tile(model_, pass_.tiling, first.tile));

  // On a GPU one fault fails every stream, so any of the tiles that were on it may be the cause.
  std::set<StepId> suspects;
  Strings tiles;
  for (const Failure& failure : failures) {
    if (failure.suspects.empty() || (!session_.machine().is_gpu && !tiles.empty())) break;
    suspects.insert(failure.suspects.begin(), failure.suspects.end());
    tiles.push_back(describe_tile(model_, pass_.tiling, failure.tile));
  }
  Strings steps;
  for (const StepId id : suspects) steps.push_back(model_.steps[id].label);
  throw Error(Status::kFailed, model_.steps[*suspects.begin()].spec.kernel.place,
              fmt::format("{} failed on {}{}: {}{}", join(steps, " or "), pass_.tiling.axes.empty() ? "" : "the tile ",
                          join(tiles, " or "), first.error.message(),
                          steps.size() + tiles.size() > 2 ? ". Run with --streams 1 to see which" : ""));
}

}  // namespace ferry::detail
