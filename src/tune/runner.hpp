// Variants run in a process of their own. A fault ruins a GPU's context for its whole process, and nothing less than
// ending the process stops a kernel that hangs.
#pragma once

#include "run/tuning_file.hpp"
#include "session/options.hpp"
#include "tune/options.hpp"

namespace ferry::detail::tune {

/// The first argument with which the program becomes that process.
inline constexpr std::string_view kRunnerFlag = "--run-variants";

/// What it needs to build a Bench.
struct Assignment {
  std::string job_text;
  std::string job_path;
  Params params;
  std::size_t kernel = 0;
  Options options;
  TuneOptions tune;
};

/// Starts that process, and starts it again after a variant has ended it.
class Runner {
 public:
  /// Throws what is wrong with the job, or with its default variant.
  explicit Runner(const Assignment& assignment);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() { stop(); }

  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] const std::string& tile() const { return tile_; }
  Measurement measure(const Variant& variant);

 private:
  void start();
  /// Gives the process's status.
  int stop();

  std::string assignment_;
  std::optional<double> timeout_;
  double patience_ = 0;  // In seconds.
  int process_ = -1;
  int socket_ = -1;
  int measured_ = 0;  // By this process.
  Target target_;
  std::string tile_;
};

/// The body of that process.
int serve_variants();

}  // namespace ferry::detail::tune
