// What each thread and stream does and when, as Chrome trace JSON and as NVTX ranges.
#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <source_location>
#include <string>

namespace ferry::detail::trace {

using Clock = std::chrono::steady_clock;

/// How many spans a process keeps. Later ones are left out.
inline constexpr std::size_t kMaxSpans = 2'000'000;

struct Label {
  std::string name;
  std::size_t bytes = 0;
  std::string tile;
  std::optional<std::source_location> where;
};

/// The recordings under way, and one more if a profiler is listening to NVTX.
extern std::atomic<int> listeners;
inline bool is_on() { return listeners.load(std::memory_order_relaxed) > 0; }

/// The time between its construction and its end, on this thread's track. `make_label` is called only if that is
/// wanted.
class Span {
 public:
  template <class MakeLabel>
  explicit Span(const MakeLabel& make_label) {
    if (is_on()) begin(make_label());
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() {
    if (label_) end();
  }

 private:
  void begin(Label label);
  void end();

  std::optional<Label> label_;
  Clock::time_point start_;
};

/// A row of the trace. Its number is used again when it is gone, so that short-lived streams and threads share rows.
class Track {
 public:
  enum Kind { kWorker, kStream };

  explicit Track(Kind kind);
  Track(const Track&) = delete;
  Track& operator=(const Track&) = delete;
  ~Track();

  void add(Label label, Clock::time_point start, Clock::time_point end) const;

 private:
  int id_;
};

/// Spans are kept while one exists. Times count from its construction.
class Recording {
 public:
  Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  /// Items of `traceEvents`, with commas between them.
  [[nodiscard]] std::string events(int process, const std::string& process_name) const;

 private:
  Clock::time_point start_ = Clock::now();
};

// What goes around those items in a file.
inline constexpr std::string_view kFirstKey = "traceEvents";
inline constexpr std::string_view kFileStart = "{\"traceEvents\": [\n";
inline constexpr std::string_view kFileEnd = "\n]}\n";

/// If FERRY_TRACE names a file, records from the first call on and writes it when the process exits.
void follow_environment();

}  // namespace ferry::detail::trace
