// NVML's energy counter. A launch uses a millijoule for each of its threads, which is no model of any GPU.
#include "state.hpp"

extern "C" {

int nvmlInit_v2() {
  const std::lock_guard lock(standin::state().mutex);
  ++standin::state().counters["nvml_starts"];
  return 0;
}

const char* nvmlErrorString(int /*result*/) { return "the stand-in refused the call"; }

int nvmlDeviceGetHandleByUUID(const char* uuid, void** device) {
  const std::lock_guard lock(standin::state().mutex);
  *device = &standin::state();
  return standin::state().counters["nvml_starts"] > 0 && std::string_view(uuid).starts_with("GPU-a") ? 0 : 1;
}

int nvmlDeviceGetTotalEnergyConsumption(void* device, unsigned long long* millijoules) {
  const std::lock_guard lock(standin::state().mutex);
  *millijoules = static_cast<unsigned long long>(standin::state().counters["threads"]);
  return device == &standin::state() ? 0 : 2;
}
}
