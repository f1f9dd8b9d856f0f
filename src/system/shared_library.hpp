#pragma once

#include <string>

#include "core/text.hpp"
#include "system/file_versions.hpp"

namespace ferry::detail {

/// A library opened at run time. It stays mapped until the process ends: drivers and users' libraries start threads
/// and register handlers that would outlive it.
class SharedLibrary {
 public:
  /// Opens the first of `names` that loads. If none does, throws with the loader's reason for the first.
  explicit SharedLibrary(const Strings& names);
  /// A user's library as it is now, even if this process has loaded an earlier build of it.
  static SharedLibrary latest(const std::string& name);

  /// Null if there is no such symbol.
  [[nodiscard]] void* find(const std::string& symbol) const;
  /// The file that was loaded.
  [[nodiscard]] const std::string& path() const { return path_; }
  /// The libraries that the loader has found for it, directly or through others, but for the system's. Throws if one
  /// has changed since this process first asked, because the loader would keep the old one.
  [[nodiscard]] FileVersions needed() const;

  template <class Pointer>
  void bind(Pointer& pointer, const std::string& symbol) const {
    pointer = reinterpret_cast<Pointer>(require(symbol));
  }

 private:
  [[nodiscard]] void* require(const std::string& symbol) const;

  void* handle_ = nullptr;
  std::string path_;
};

// NVIDIA's headers turn a function's name into its versioned name with a macro, so the name is expanded first.
#define FERRY_SYMBOL_TEXT(name) #name
#define FERRY_DECLARE_FUNCTION(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
#define FERRY_BIND_FUNCTION(name) library.bind(name, FERRY_SYMBOL_TEXT(name));

}  // namespace ferry::detail
