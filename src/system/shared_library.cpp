#include "system/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <unistd.h>
#include <map>
#include <mutex>
#include "core/error.hpp"
#include "system/file.hpp"
#include "system/process.hpp"

namespace ferry::detail {

namespace {

void add_needed(void* handle, FileVersions& files) {
  const link_map* map = nullptr;
  if (::dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return;
  const ElfW(Dyn)* table = map->l_ld;
  while (table->d_tag != DT_STRTAB) ++table;
  // The loader has relocated it, unless the section is read-only.
  const ElfW(Addr) names = table->d_un.d_ptr + (table->d_un.d_ptr < map->l_addr ? map->l_addr : 0);
  for (const ElfW(Dyn)* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag != DT_NEEDED) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): ELF keeps addresses as integers.
    void* needed = ::dlopen(reinterpret_cast<const char*>(names + entry->d_un.d_val), RTLD_LAZY | RTLD_NOLOAD);
    const link_map* found = nullptr;
    if (needed == nullptr || ::dlinfo(needed, RTLD_DI_LINKMAP, static_cast<void*>(&found)) != 0) continue;
    const fs::path file = fs::absolute(found->l_name);
    if (!is_system_file(file) && files.emplace(file, version_of(file)).second) add_needed(needed, files);
  }
}

}  // namespace

SharedLibrary::SharedLibrary(const Strings& names) {
  std::string reason;
  for (const std::string& name : names) {
    handle_ = ::dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (const link_map* map = nullptr; handle_ != nullptr) {
      if (::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) path_ = map->l_name;
      return;
    }
    const std::string this_reason = ::dlerror();
    if (reason.empty()) reason = this_reason;
  }
  fail("{}", reason);
}

// The loader knows a library by its name and by its inode, and either may be the earlier build's. So a later build is
// loaded from a copy, which for the sake of $ORIGIN is made beside it if that folder can be written.
SharedLibrary SharedLibrary::latest(const std::string& name) {
  static std::mutex mutex;
  static std::map<std::string, std::pair<std::string, SharedLibrary>> loaded;  // With its stamp, by name.
  const std::lock_guard lock(mutex);
  auto known = loaded.find(name);
  if (known == loaded.end()) {
    const SharedLibrary library({name});
    known = loaded.try_emplace(library.path(), file_stamp(library.path()), library).first;
    loaded.insert({name, known->second});
  }
  auto& [stamp, library] = known->second;
  const fs::path path = library.path();
  if (stamp == file_stamp(path)) return library;
  static int copies = 0;
  const fs::path folder =
      ::access(path.parent_path().c_str(), W_OK) == 0 ? path.parent_path() : fs::temp_directory_path();
  const fs::path copy =
      folder / fmt::format(".{}.{}.{}.{}", path.filename().string(), host_name(), ::getpid(), ++copies);
  const std::string new_stamp = file_stamp(path);
  const std::shared_ptr<void> remover(nullptr, [&](void*) { ::unlink(copy.c_str()); });
  fs::copy_file(path, copy);
  library = SharedLibrary({copy});
  library.path_ = path;
  stamp = new_stamp;
  return library;
}

FileVersions SharedLibrary::needed() const {
  FileVersions files;
  add_needed(handle_, files);
  static std::mutex mutex;
  static FileVersions first_seen;
  const std::lock_guard lock(mutex);
  for (const auto& [file, version] : files) {
    if (first_seen.try_emplace(file, version).first->second != version)
      fail("'{}' has changed since this process loaded it; start the process again", file);
  }
  return files;
}

void* SharedLibrary::find(const std::string& symbol) const { return ::dlsym(handle_, symbol.c_str()); }

void* SharedLibrary::require(const std::string& symbol) const {
  void* address = find(symbol);
  if (address == nullptr) fail("'{}' has no symbol '{}'", path(), symbol);
  return address;
}

}  // namespace ferry::detail
