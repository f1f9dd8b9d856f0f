#pragma once

#include "device/device.hpp"
#include "trace/trace.hpp"

namespace ferry::detail {

/// A stream's track in the trace, timed by the device's events. It costs one test while nothing is traced.
class Timeline {
 public:
  Timeline(Device& device, Stream& stream) : device_(device), stream_(stream) {}

  /// Calls `enqueue`, and labels the work that it gives the stream.
  template <class MakeLabel, class Enqueue>
  void span(const MakeLabel& make_label, const Enqueue& enqueue) {
    if (!trace::is_on()) return enqueue();
    Entry entry{make_label(), mark(), nullptr};
    {
      const trace::Span on_host([&] { return entry.label; });
      enqueue();
    }
    entry.end = mark();
    entries_.push_back(std::move(entry));
    if (entries_.size() == 1024) flush();
  }
  /// Waits for the labelled work, and adds it to the trace.
  void flush();

 private:
  struct Entry {
    trace::Label label;
    std::unique_ptr<Event> start;
    std::unique_ptr<Event> end;
  };

  std::unique_ptr<Event> mark();

  Device& device_;
  Stream& stream_;
  std::vector<Entry> entries_;
  std::optional<trace::Track> track_;
  trace::Clock::time_point last_end_;
};

}  // namespace ferry::detail
