#include "formats/writing/output_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include <csignal>
#include "core/error.hpp"
#include "core/text.hpp"
#include "system/cancel_token.hpp"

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

// Within this, a process's number means one thing.
std::string process_space() {
  std::error_code unknown;
  const fs::path boot = "/proc/sys/kernel/random/boot_id";
  static const std::string space =
      fs::exists(boot, unknown)
          ? std::string(trim(read_file(boot))) + fs::read_symlink("/proc/self/ns/pid", unknown).string()
          : "";
  return space;
}

// When a process was started, as field 22 of proc_pid_stat(5) has it. "dead" for a zombie, and empty if it is hidden.
std::string start_of(const std::string& process) {
  try {
    const std::string text = read_file("/proc/" + process + "/stat");
    const Strings fields = split(text.substr(text.rfind(')') + 1), " ");
    return fields.size() < 20 ? "" : fields[0] == "Z" ? "dead" : fields[19];
  } catch (const Error&) {
    return ::kill(static_cast<pid_t>(std::strtol(process.c_str(), nullptr, 10)), 0) != 0 && errno == ESRCH ? "dead"
                                                                                                           : "";
  }
}

// A holder's lines are its host, its process_space, its process and its start. An earlier ferry gave only the first.
std::string this_holder() {
  const std::string process = std::to_string(::getpid());
  return join({host_name(), process_space(), process, start_of(process)}, "\n");
}

// Clocks differ between hosts, so only a change counts. Opening the file makes NFS ask its server.
bool is_being_touched(const fs::path& path, const CancelToken& cancel) {
  const auto touched = [&] {
    const timespec time = status_of(File(path, O_RDONLY | O_CREAT)).st_mtim;
    return std::pair(time.tv_sec, time.tv_nsec);
  };
  const auto first = touched();
  for (const auto end = std::chrono::steady_clock::now() + kPatience; std::chrono::steady_clock::now() < end;) {
    cancel.throw_if_requested();
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
    if (touched() != first) return true;
  }
  return false;
}

enum class Holder { kAlive, kDead, kSilent };

// The file may be empty because its holder has only just made it, or because the file system writes behind.
Holder state_of(const Strings& holder, File::Lock lock, const fs::path& path, const CancelToken& cancel) {
  if (holder.size() == 4 && holder[1] == process_space()) {
    if (const std::string start = start_of(holder[2]); !start.empty())
      return start == holder[3] ? Holder::kAlive : Holder::kDead;
  }
  const bool is_here = !holder.empty() && holder[0] == host_name();
  if (is_here && lock == File::Lock::kHeldByAnother) return Holder::kAlive;
  if (is_here && lock == File::Lock::kTaken && holder.size() == 1) return Holder::kDead;
  return is_being_touched(path, cancel) ? Holder::kAlive : Holder::kSilent;
}

}  // namespace

// Whoever creates the file holds it. A dead holder's is removed, so that it can tell if it was only slow.
OutputLock::OutputLock(const fs::path& path, const fs::path& output, const CancelToken& cancel,
                       const std::function<void()>& on_doubt) {
  constexpr int kAttempts = 5;
  for (int attempt = 1;; ++attempt) {
    try {
      file_.emplace(path, O_RDWR | O_CREAT | O_EXCL);
      break;
    } catch (const Error&) {
      std::error_code missing;
      if (!fs::exists(path, missing) && attempt >= kAttempts) throw;
      if (!fs::exists(path, missing)) continue;  // Its holder may have just ended.
    }
    const File found(path, O_RDWR | O_CREAT);
    const File::Lock lock = found.lock();
    std::string text(static_cast<std::size_t>(status_of(found).st_size), '\0');
    found.read(text.data(), text.size(), 0);
    const Strings holder = split(text, "\n");
    const Holder state = state_of(holder, lock, path, cancel);
    if (state == Holder::kDead && lock == File::Lock::kHeldByAnother && attempt < kAttempts) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));  // Another run is about to take over.
      continue;
    }
    if (!found.is_at_its_path()) continue;
    if (state == Holder::kAlive) {
      fail("another ferry is writing '{}' now{}; wait for it, or choose another output", output.string(),
           holder.empty() || holder[0] == host_name() ? "" : ", on " + holder[0]);
    }
    if (state == Holder::kSilent) on_doubt();
    fs::remove(path);
  }
  static_cast<void>(file_->lock());
  const std::string holder = this_holder();
  file_->write(holder.data(), holder.size(), 0);
  Heart::get().set(*file_, true);
}

OutputLock::~OutputLock() {
  if (!file_) return;
  Heart::get().set(*file_, false);
  if (file_->is_at_its_path()) ::unlink(file_->path().c_str());
}

}  // namespace ferry::detail
