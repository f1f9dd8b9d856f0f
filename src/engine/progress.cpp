#include "engine/progress.hpp"

#include <unistd.h>

#include <cstdio>

#include "plan/footprint.hpp"
#include "system/file.hpp"

namespace ferry::detail {
namespace {

constexpr int kBarWidth = 30;

// The bytes that go through the tiles' buffers.
double work_of(const Pass& pass) {
  return static_cast<double>(pass.tiling.count()) * static_cast<double>(std::max<std::size_t>(working_set(pass), 1));
}

// mpirun gives each rank a pseudo-terminal whatever its own output is, so it is mpirun's that counts.
bool writes_to_terminal() {
  if (environment("TERM") == "dumb") return false;
  if (!environment("OMPI_COMM_WORLD_SIZE")) return ::isatty(STDOUT_FILENO) != 0;
  std::error_code unknown;
  const std::string device = fs::read_symlink(fmt::format("/proc/{}/fd/1", ::getppid()), unknown);
  return device.starts_with("/dev/pts/") || device.starts_with("/dev/tty");
}

}  // namespace

Progress::Progress(const Plan& plan, const Log& log)
    : listener_(log.listener()),
      shown_(log.shows_progress()),
      is_terminal_(shown_ && (listener_ || writes_to_terminal())),
      next_seconds_(is_terminal_ ? 0.3 : 5) {
  for_each_pass(plan.stages, [&](const Pass& pass, Index rounds) {
    total_ += work_of(pass) * static_cast<double>(rounds);
    all_tiles_ += static_cast<double>(pass.tiling.count()) * static_cast<double>(rounds);
  });
}

Progress::~Progress() {
  if (!drawn_) return;
  std::fputs("\r\033[K", stdout);
  std::fflush(stdout);
}

void Progress::skip(Index tiles) {
  skipped_ = total_ * std::min(1.0, static_cast<double>(tiles) / std::max(1.0, all_tiles_));
}

void Progress::complete(const Pass& pass, double fraction) {
  done_ += work_of(pass) * fraction;
  update(pass, 0);
}

void Progress::update(const Pass& pass, double fraction) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  const double seconds = stopwatch_.seconds();
  if (!shown_ || !lock || seconds < next_seconds_) return;
  next_seconds_ = seconds + (is_terminal_ ? 0.2 : std::clamp(seconds, 10.0, 300.0));
  const double done = std::max(1.0, done_ + (fraction * work_of(pass)));
  const double share = std::min(1.0, (skipped_ + done) / std::max(1.0, total_));
  const std::string text = fmt::format("{:3.0f}%  {}/s  {} left", 100 * share, format_bytes(done / seconds),
                                       format_seconds(seconds * (1 - share) * total_ / done));
  const std::string bar =
      fmt::format("[{:{}}] {}", std::string(static_cast<std::size_t>(kBarWidth * share), '='), kBarWidth, text);
  if (listener_) return listener_(Log::Kind::kProgress, bar);
  if (is_terminal_) {
    fmt::print("\r{}\033[K", bar);
    drawn_ = true;
  } else {
    fmt::print("ferry: {}\n", text);
  }
  std::fflush(stdout);
}

}  // namespace ferry::detail
