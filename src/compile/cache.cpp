#include "compile/cache.hpp"

#include <fcntl.h>

#include <thread>
#include "core/error.hpp"
#include "core/text.hpp"

namespace ferry::detail {

fs::path Cache::default_folder() {
  for (const auto& [variable, beneath] :
       {std::pair{"FERRY_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "ferry"}, {"HOME", ".cache/ferry"}}) {
    if (const auto folder = environment(variable); folder && !folder->empty()) return fs::path(*folder) / beneath;
  }
  fail("there is no folder for compiled kernels; set FERRY_CACHE_DIR");
}

fs::path Cache::path_of(const std::string& key) const { return folder_ / digest(key); }

bool Cache::has(const std::string& key) const {
  std::error_code missing;
  return fs::exists(path_of(key), missing);
}

fs::path Cache::entry(const std::string& key, const CancelToken& cancel,
                      const std::function<void(const fs::path&)>& fill) const {
  fs::path entry = path_of(key);
  std::error_code error;
  if (fs::exists(entry, error)) return entry;

  const std::string name = entry.string();
  std::optional<File> lock;
  try {
    make_folders(folder_);
    lock.emplace(name + ".lock", O_RDWR | O_CREAT);
  } catch (const Error& cause) {
    fail("{}; set FERRY_CACHE_DIR to a folder that can be written", cause.message());
  }
  // The lock only saves others the work. Without one, the first rename wins.
  while (lock->lock() == File::Lock::kHeldByAnother) {
    cancel.throw_if_requested();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  if (!fs::exists(entry, error)) {
    const TemporaryFolder draft(name + ".draft-");
    fill(draft.path());
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(draft.path())) {
      File(file.path(), O_RDONLY).sync();  // Or a crash could leave an entry of empty files.
    }
    fs::permissions(draft.path(), fs::status(folder_).permissions());
    fs::rename(draft.path(), entry, error);
    if (error && !fs::exists(entry)) fail("cannot add '{}' to the kernel cache: {}", name, error.message());
  }
  fs::remove(lock->path(), error);
  return entry;
}

}  // namespace ferry::detail
