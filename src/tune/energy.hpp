#pragma once

#include <string>

namespace ferry::detail::tune {

/// A GPU's energy counter, through NVML. Volta and later have one.
class EnergyMeter {
 public:
  /// Refuses a GPU whose counter cannot be read.
  explicit EnergyMeter(const std::string& uuid);

  /// Since the driver was loaded.
  [[nodiscard]] double joules() const;

 private:
  void check(int result) const;

  // The driver brings the library, but not every Toolkit has nvml.h. A result is an enum, and a device a pointer.
  const char* (*describe_)(int) = nullptr;
  int (*read_)(void*, unsigned long long*) = nullptr;
  void* device_ = nullptr;
};

}  // namespace ferry::detail::tune
