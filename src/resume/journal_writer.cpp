#include "resume/journal_writer.hpp"

#include "engine/engine.hpp"

namespace ferry::detail {
namespace {

// With the time that syncing takes, finished work is then in the journal within about five seconds.
double checkpoint_seconds() {
  const auto text = environment("FERRY_CHECKPOINT_SECONDS");
  const auto number = text ? parse_number(*text) : Number{4.0};
  if (!number) refuse({}, "FERRY_CHECKPOINT_SECONDS must be a number, not '{}'", *text);
  return to_double(*number);
}

}  // namespace

JournalWriter::JournalWriter(const World& world, Outputs& outputs, Lease* lease, Checkpoint start, CancelToken cancel)
    : world_(world),
      outputs_(outputs),
      lease_(lease),
      checkpoint_(std::move(start)),
      cancel_(std::move(cancel)),
      has_journal_(!checkpoint_.position.empty()) {
  world_.agree([&] { interval_ = least_interval_ = checkpoint_seconds(); });
}

void JournalWriter::record(const RunState& state, double copy_seconds) {
  // Copying arrays out of memory is work that the job would not otherwise do, so it gets a twentieth of the time.
  const Index milliseconds = -world_.min(least_interval_ >= 1 ? static_cast<Index>(-20000 * copy_seconds) : 0);
  interval_ = std::max(least_interval_, static_cast<double>(milliseconds) / 1000);
  append(state);
}

void JournalWriter::finish(const RunState& state) {
  checkpoint_.is_last = true;
  interval_ = least_interval_;
  while (!outputs_.encode_pieces([&] { return cancel_.is_requested() || is_due(); })) {
    has_progressed_ = true;
    append(state);
    stop_if_cancelled(world_, cancel_, true);
  }
  if (has_journal_) append(state);
}

void JournalWriter::append(const RunState& state) {
  Shape last = checkpoint_.position;
  last.resize(std::max(last.size(), state.position.size()));
  const bool is_further = std::tie(state.path, state.position) > std::tie(checkpoint_.path, last) ||
                          state.done.count() > checkpoint_.done.count();
  static_cast<RunState&>(checkpoint_) = state;
  checkpoint_.work = outputs_.sync();
  world_.agree([&] {
    if (lease_ == nullptr) return;
    lease_->record(checkpoint_);
    has_progressed_ = has_progressed_ || is_further;
  });
  has_journal_ = true;
  since_checkpoint_.lap();
}

}  // namespace ferry::detail
