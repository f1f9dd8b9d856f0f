#pragma once

#include <string>

#include "compile/request.hpp"

namespace ferry::detail {

/// Builds one request with GCC, in a folder of its own.
class HostCompiler {
 public:
  /// Whatever changes the code that the compiler for `language` makes: its file, and this processor's features.
  static std::string identity(Language language);

  HostCompiler(const Request& request, fs::path runtime, fs::path folder)
      : request_(request), runtime_(std::move(runtime)), folder_(std::move(folder)) {}

  /// CUDA source for the CPU device.
  [[nodiscard]] Binary kernel() const;
  /// C, C++ or Fortran. Unless the request has a prototype, the result has the compiler's signature.
  [[nodiscard]] Binary host_function() const;
  /// The signature of the request's prototype.
  [[nodiscard]] Signature prototype() const;

 private:
  /// Runs the compiler of `language`, and throws its errors.
  void run(Language language, const Strings& arguments) const;
  /// Compiles `text` with the request's flags, and gives the object file.
  fs::path compile(Language language, const std::string& text, const Strings& options) const;
  void link(Language language, Strings arguments) const;
  [[nodiscard]] Signature c_signature() const;

  const Request& request_;
  fs::path runtime_;
  fs::path folder_;
};

/// The name of the loadable file in a cache entry.
inline constexpr std::string_view kBinaryName = "binary";

}  // namespace ferry::detail
