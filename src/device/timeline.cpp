#include "device/timeline.hpp"

#include <utility>

namespace ferry::detail {

std::unique_ptr<Event> Timeline::mark() {
  std::unique_ptr<Event> event = device_.make_event();
  stream_.record(*event);
  return event;
}

// A device tells only the time between two events. One that the host has just waited for ties them to its clock.
void Timeline::flush() {
  if (entries_.empty()) return;
  if (!track_) track_.emplace(trace::Track::kStream);
  std::vector<Entry> entries = std::exchange(entries_, {});
  const std::unique_ptr<Event> last = mark();
  last->wait();
  const trace::Clock::time_point now = trace::Clock::now();
  const auto time_of = [&](const Event& event) {  // Rounding must not make neighbours overlap.
    const auto before = std::chrono::duration<double>(last->seconds_since(event));
    return last_end_ = std::max(last_end_, now - std::chrono::duration_cast<trace::Clock::duration>(before));
  };
  for (Entry& entry : entries) {
    const trace::Clock::time_point start = time_of(*entry.start);
    track_->add(std::move(entry.label), start, time_of(*entry.end));
  }
}

}  // namespace ferry::detail
