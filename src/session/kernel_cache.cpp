#include "session/kernel_cache.hpp"

#include "compile/locate.hpp"
#include "compile/source_text.hpp"

namespace ferry::detail {
namespace {

// A batch may give each combination a kernel of its own.
constexpr std::size_t kMaxCached = 512;

std::string key_of(const Request& request, const Target& target) {
  const bool is_users =
      request.parameters.empty() && request.language != Language::kPtx && request.language != Language::kCubin;
  Strings parts{target.arch,
                request.name,
                request.origin.str(),
                request.prototype,
                request.free_block ? "free" : "fixed",
                is_users ? hash_sources(request, Reach::kAllFolders) : digest(request.text)};
  for (const auto& [name, value] : request.defines) parts.push_back(name + "=" + value);
  parts.insert(parts.end(), request.symbols.begin(), request.symbols.end());
  parts.insert(parts.end(), request.flags.begin(), request.flags.end());
  return join(parts, std::string_view("\0", 1));
}

}  // namespace

const Compiler& KernelCache::compiler() {
  const std::lock_guard lock(mutex_);
  if (!compiler_) compiler_.emplace();
  return *compiler_;
}

Binary KernelCache::build(const Request& request, const Target& target, const CancelToken& cancel) {
  std::packaged_task<Binary()> task([&] { return compiler().build(request, target, cancel); });
  if (request.language == Language::kSharedObject)
    return compiler().build(request, target, cancel);  // It may be rebuilt.
  const std::string key = key_of(request, target);
  std::unique_lock lock(mutex_);
  if (built_.size() == kMaxCached) built_.clear();
  const auto [entry, is_new] = built_.try_emplace(key, task.get_future());
  const std::shared_future<Binary> binary = entry->second;
  lock.unlock();
  if (is_new) task();
  if (is_new && cancel.is_requested()) {
    lock.lock();
    built_.erase(key);
  }
  const auto is_current = [](const auto& file) { return version_of(file.first) == file.second; };
  if (is_new || std::ranges::all_of(binary.get().dependencies, is_current)) return binary.get();
  lock.lock();
  built_.erase(key);
  lock.unlock();
  return build(request, target, cancel);
}

bool KernelCache::must_compile(const Request& request, const Target& target) {
  const std::string key = key_of(request, target);
  if (const std::lock_guard lock(mutex_); built_.contains(key)) return false;
  return !compiler().has_built(request, target);
}

std::shared_ptr<const Kernel> KernelCache::load(const Binary& binary, Device& device) {
  const std::lock_guard lock(mutex_);
  if (loaded_.size() == kMaxCached) loaded_.clear();
  if (!loaded_.contains(binary.file)) loaded_.emplace(binary.file, device.load(binary));
  return loaded_.at(binary.file);
}

std::shared_ptr<const Kernel> KernelCache::load(const std::string& name, const std::string& text, Device& device) {
  return load(build(request_for_text(name, text), device.target()), device);
}

}  // namespace ferry::detail
