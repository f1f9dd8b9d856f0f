#include "trace/trace.hpp"

#include <unistd.h>

#include <deque>
#include <mutex>
#include <set>

#include "core/error.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "system/replacing.hpp"

#ifdef FERRY_HAS_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

namespace ferry::detail::trace {
namespace {

constexpr int kTracksOfAKind = 100000;

struct Entry {
  Label label;
  int track;
  Clock::time_point start;
  Clock::time_point end;
};

struct Book {
  std::mutex mutex;
  int recordings = 0;
  std::deque<Entry> entries;
  std::set<int> tracks;
};

// It is never destroyed, because threads and streams may outlive `main`.
Book& book() {
  static auto* const one = new Book;
  return *one;
}

std::string item(const nlohmann::ordered_json& json) { return dump_json(json); }

}  // namespace

// Nsight's tools reach NVTX through this variable.
std::atomic<int> listeners = environment("NVTX_INJECTION64_PATH") ? 1 : 0;

void Span::begin(Label label) {
#ifdef FERRY_HAS_CUDA
  nvtxRangePushA(label.name.c_str());
#endif
  label_ = std::move(label);
  start_ = Clock::now();
}

void Span::end() {
  static thread_local const Track track(Track::kWorker);
  if (label_) track.add(std::move(*label_), start_, Clock::now());
#ifdef FERRY_HAS_CUDA
  nvtxRangePop();
#endif
}

Track::Track(Kind kind) : id_((kind * kTracksOfAKind) + 1) {
  const std::lock_guard lock(book().mutex);
  while (!book().tracks.insert(id_).second) ++id_;
}

Track::~Track() {
  const std::lock_guard lock(book().mutex);
  book().tracks.erase(id_);
}

void Track::add(Label label, Clock::time_point start, Clock::time_point end) const {
  const std::lock_guard lock(book().mutex);
  if (book().recordings > 0 && book().entries.size() < kMaxSpans)
    book().entries.push_back({std::move(label), id_, start, end});
}

Recording::Recording() {
  const std::lock_guard lock(book().mutex);
  ++book().recordings;
  ++listeners;
}

Recording::~Recording() {
  const std::lock_guard lock(book().mutex);
  if (--book().recordings == 0) book().entries.clear();
  --listeners;
}

std::string Recording::events(int process, const std::string& process_name) const {
  const auto name = [&](const char* what, int track, const std::string& text) {
    return item({{"name", what}, {"ph", "M"}, {"pid", process}, {"tid", track}, {"args", {{"name", text}}}});
  };
  const auto microseconds = [](Clock::duration time) {
    return std::chrono::duration<double, std::micro>(time).count();
  };
  const std::lock_guard lock(book().mutex);
  std::string text = name("process_name", 0, process_name + (book().entries.size() == kMaxSpans ? " (cut short)" : ""));
  std::set<int> named;
  for (const auto& [label, track, start, end] : book().entries) {
    if (end < start_) continue;
    const bool is_stream = track > kTracksOfAKind;
    if (named.insert(track).second) {
      text += ",\n" + name("thread_name", track,
                           fmt::format("{} {}", is_stream ? "stream" : "worker", (track - 1) % kTracksOfAKind));
    }
    auto args = nlohmann::ordered_json::object();
    if (label.bytes > 0) args["bytes"] = label.bytes;
    if (!label.tile.empty()) args["tile"] = label.tile;
    if (label.where) args["source"] = fmt::format("{}:{}", label.where->file_name(), label.where->line());
    text += ",\n" + item({{"name", label.name},
                          {"cat", is_stream ? "device" : "host"},
                          {"ph", "X"},
                          {"pid", process},
                          {"tid", track},
                          {"ts", microseconds(start - start_)},
                          {"dur", microseconds(end - start)},
                          {"args", args}});
  }
  return text;
}

void follow_environment() {
  struct Writer {
    std::string path = environment("FERRY_TRACE").value_or("");
    std::optional<Recording> recording;

    Writer() {
      if (path.empty()) return;
      if (const std::size_t at = path.find("%p"); at != std::string::npos)
        path.replace(at, 2, std::to_string(::getpid()));
      path = fs::absolute(path);
      recording.emplace();
    }
    ~Writer() {
      try {
        if (!recording) return;
        if (is_other_than_json_with(path, kFirstKey)) fail("'{}' is there and is no trace, so none is written", path);
        write_file(path, fmt::format("{}{}{}", kFileStart, recording->events(::getpid(), host_name()), kFileEnd));
      } catch (const Error& error) {
        fmt::print(stderr, "ferry: warning: FERRY_TRACE: {}\n", error.message());
      }
    }
  };
  static const Writer writer;
}

}  // namespace ferry::detail::trace
