#include "store/output_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "core/error.hpp"
#include "core/text.hpp"

namespace ferry::detail {
namespace {

constexpr auto kBeat = std::chrono::seconds(2);
constexpr auto kPatience = 6 * kBeat;

/// One thread touches all of the process's lock files.
class Heart {
 public:
  static Heart& get() {
    static Heart heart;
    return heart;
  }

  void set(const File& file, bool is_held) {
    const std::lock_guard lock(mutex_);
    if (is_held) {
      files_.insert(file.descriptor());
    } else {
      files_.erase(file.descriptor());
    }
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any never_;
  std::set<int> files_;
  std::jthread thread_{[this](const std::stop_token& stop) {
    for (std::unique_lock lock(mutex_); !never_.wait_for(lock, stop, kBeat, [&] { return stop.stop_requested(); });) {
      for (const int descriptor : files_) ::futimens(descriptor, nullptr);
    }
  }};
};

struct stat status_of(const File& file) {
  struct stat status{};
  ::fstat(file.descriptor(), &status);
  return status;
}

bool is_still_at_its_path(const File& file) {
  struct stat named{};
  return ::stat(file.path().c_str(), &named) == 0 && named.st_ino == status_of(file).st_ino;
}

// Clocks differ between hosts, so only a change counts. Opening the file makes NFS ask its server.
bool is_being_touched(const fs::path& path) {
  const auto touched = [&] {
    const timespec time = status_of(File(path, O_RDONLY | O_CREAT)).st_mtim;
    return std::pair(time.tv_sec, time.tv_nsec);
  };
  const auto first = touched();
  for (const auto end = std::chrono::steady_clock::now() + kPatience; std::chrono::steady_clock::now() < end;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
    if (touched() != first) return true;
  }
  return false;
}

}  // namespace

OutputLock::OutputLock(const fs::path& path, const fs::path& output) {
  const std::string here = host_name();
  while (true) {
    const bool is_free = file_.emplace(path, O_RDWR | O_CREAT).lock(false);
    if (!is_still_at_its_path(*file_)) continue;  // Its holder has just ended.
    std::string holder(static_cast<std::size_t>(status_of(*file_).st_size), '\0');
    file_->read(holder.data(), holder.size(), 0);
    const bool is_elsewhere = !holder.empty() && holder != here;
    if (is_elsewhere ? is_being_touched(path) : !is_free) {
      fail("another ferry is writing '{}' now{}; wait for it, or choose another output", output.string(),
           is_elsewhere ? ", on " + holder : "");
    }
    if (!is_elsewhere) break;
    if (is_still_at_its_path(*file_)) fs::remove(path);
  }
  file_->write(here.data(), here.size(), 0);
  Heart::get().set(*file_, true);
}

OutputLock::~OutputLock() {
  Heart::get().set(*file_, false);
  ::unlink(file_->path().c_str());
}

}  // namespace ferry::detail
