#include "cost/profile.hpp"

#include <array>
#include <cctype>

namespace ferry::detail {
namespace {

// Of an x16 link, in one direction.
constexpr double kPcie3 = 16e9;
constexpr double kPcie4 = 32e9;
constexpr double kPcie5 = 64e9;

// What is commonly reported for a launch from the driver's API. No data sheet gives it.
constexpr double kGpuLaunchTime = 5e-6;

// A tile's copies must take much longer than starting them does, and several tiles must fit in pinned memory.
constexpr std::size_t kGpuTileBytes = std::size_t{32} << 20U;

struct GpuModel {
  int capability;
  MachineProfile profile;
};

// No data sheet gives the rate of a GPU's cache, so it gets no credit for one.
constexpr GpuModel gpu_model(std::string_view name, int capability, std::size_t gigabytes, double bus_rate,
                             double memory_rate, double float32_rate, double float64_rate) {
  MachineProfile profile{.name = name, .is_gpu = true};
  profile.bus.rate = bus_rate;
  profile.device = {gigabytes * 1'000'000'000,
                    kGpuTileBytes,
                    kGpuLaunchTime,
                    0,
                    memory_rate,
                    memory_rate,
                    float32_rate,
                    float64_rate};
  return {capability, profile};
}

// In order of capability. The last of each is its usual card.
constexpr std::array kGpuModels{
    gpu_model("V100", 70, 16, kPcie3, 900e9, 15.7e12, 7.8e12),
    gpu_model("T4", 75, 16, kPcie3, 320e9, 8.1e12, 0.25e12),
    gpu_model("A100", 80, 40, kPcie4, 1555e9, 19.5e12, 9.7e12),
    gpu_model("A40", 86, 48, kPcie4, 696e9, 37.4e12, 0.58e12),
    gpu_model("L4", 89, 24, kPcie4, 300e9, 30.3e12, 0.47e12),
    gpu_model("L40S", 89, 48, kPcie4, 864e9, 91.6e12, 1.4e12),
    gpu_model("H200", 90, 141, kPcie5, 4800e9, 67e12, 34e12),
    gpu_model("H100", 90, 80, kPcie5, 3350e9, 67e12, 34e12),
    gpu_model("B200", 100, 180, kPcie5, 7700e9, 75e12, 37e12),
    gpu_model("RTX PRO 6000", 120, 96, kPcie5, 1597e9, 120e12, 1.9e12),
};

// An A40 is not an A4000.
bool names_model(std::string_view name, std::string_view model) {
  const std::size_t at = name.find(model);
  if (at == std::string_view::npos) return false;
  const auto is_within_word = [&](std::size_t i) {
    return i < name.size() && std::isalnum(static_cast<unsigned char>(name[i])) != 0;
  };
  return !is_within_word(at - 1) && !is_within_word(at + model.size());
}

}  // namespace

const MachineProfile& cpu_profile() {
  static constexpr MachineProfile kCpu{.name = "CPU"};
  return kCpu;
}

const MachineProfile& gpu_profile(std::string_view name, int capability) {
  const GpuModel* usual = kGpuModels.data();
  for (const GpuModel& model : kGpuModels) {
    if (names_model(name, model.profile.name)) return model.profile;
    if (model.capability <= capability) usual = &model;
  }
  return usual->profile;
}

}  // namespace ferry::detail
