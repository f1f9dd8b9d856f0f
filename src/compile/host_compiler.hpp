#pragma once

#include <string>

#include "compile/object_file.hpp"
#include "compile/request.hpp"
#include "compile/workplace.hpp"

namespace ferry::detail {

/// Builds one request with GCC, in a folder of its own.
class HostCompiler {
 public:
  /// Whatever changes the code that the compiler for `language` makes: its file, and this processor's features.
  static std::string identity(Language language);

  HostCompiler(const Request& request, Workplace place) : request_(request), place_(std::move(place)) {}

  /// CUDA source for the CPU device.
  [[nodiscard]] Binary kernel() const;
  /// A formula's loops, as a kernel of the CPU device.
  [[nodiscard]] Binary loops() const;
  /// What `kernel` reads first, for Workplace::precompiled.
  void precompile_prelude() const;
  /// C, C++ or Fortran. Unless the request has a prototype, the result has the compiler's signature.
  [[nodiscard]] Binary host_function() const;
  /// The signature of the request's prototype.
  [[nodiscard]] Signature prototype() const;
  /// The user's headers that CUDA source includes when it is compiled for a GPU, as far as GCC's preprocessor can tell.
  [[nodiscard]] Strings headers_for_a_gpu(const Target& target) const;

 private:
  /// Runs the compiler of `language`, and throws its errors. Gives what it has printed.
  std::string run(Language language, const Strings& arguments) const;
  /// Compiles `text` with the request's flags, and gives the object file.
  fs::path compile(Language language, const std::string& text, const Strings& options) const;
  void link(Language language, Strings arguments) const;
  [[nodiscard]] Signature c_signature() const;
  [[nodiscard]] Strings kernel_options() const;
  void link_kernel(const fs::path& object_path, const ObjectFile& object, Strings arguments) const;

  const Request& request_;
  Workplace place_;
};

/// The name of the loadable file in a cache entry.
inline constexpr std::string_view kBinaryName = "binary";

}  // namespace ferry::detail
