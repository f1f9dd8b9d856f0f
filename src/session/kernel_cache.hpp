#pragma once

#include <future>
#include <map>
#include <mutex>
#include "compile/compiler.hpp"
#include "device/device.hpp"

namespace ferry::detail {

/// The code that a process has built and loaded, kept for its later jobs. So is the error of what did not build. Code
/// is known by its text and its headers, so an edit is seen. Any thread may use it.
class KernelCache {
 public:
  Binary build(const Request& request, const Target& target, const CancelToken& cancel = {});
  /// Whether `build` would have to run a compiler.
  bool must_compile(const Request& request, const Target& target);
  std::shared_ptr<const Kernel> load(const Binary& binary, Device& device);
  /// Builds and loads CUDA source of ferry's own.
  std::shared_ptr<const Kernel> load(const std::string& name, const std::string& text, Device& device);

 private:
  const Compiler& compiler();

  std::mutex mutex_;
  std::optional<Compiler> compiler_;
  std::map<std::string, std::shared_future<Binary>> built_;
  std::map<fs::path, std::shared_ptr<const Kernel>> loaded_;
};

}  // namespace ferry::detail
