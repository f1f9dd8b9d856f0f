// Python steps. The engine knows no Python; the package gives it a loader.
#pragma once

#include <variant>

#include "device/device.hpp"
#include "job/job.hpp"

namespace ferry::detail {

/// An array's part for one tile, dense and in C order.
struct TileArray {
  std::byte* data = nullptr;
  Shape shape;
  DType type = DType::kFloat64;
  bool is_written = false;
  std::string name;
};

/// The stream of a GPU, whose context is current.
struct GpuStream {
  int ordinal = 0;
  void* native = nullptr;
};

class PythonFunction {
 public:
  using Argument = std::variant<TileArray, Number>;

  virtual ~PythonFunction() = default;

  /// Of the code that it runs.
  [[nodiscard]] virtual std::string source_hash() const = 0;
  /// The user's modules that `source_hash` leaves out: those that loading it has used,
  [[nodiscard]] virtual FileVersions loaded() const = 0;
  /// and all that it may have used so far.
  [[nodiscard]] virtual FileVersions imported() const = 0;
  /// From many threads at once. With a `stream` the arrays are on its GPU. An exception's traceback is thrown as an
  /// Error.
  virtual void call(const std::vector<Argument>& args, const std::optional<GpuStream>& stream) const = 0;
};

using PythonLoader = std::function<std::shared_ptr<const PythonFunction>(const KernelSpec&, const fs::path& job_path)>;

/// It is empty unless the process is Python.
inline PythonLoader& python_loader() {
  static PythonLoader loader;
  return loader;
}

}  // namespace ferry::detail
