#include "start_up.hpp"

#include <filesystem>
#include <thread>

#include "core/text.hpp"
#include "state.hpp"

namespace standin {

bool start_up(const std::string& kind, double units) {
  using namespace std::chrono_literals;
  const std::string prefix = "STANDIN_" + kind;
  if (const long long microseconds = setting((prefix + "_MICROSECONDS").c_str(), 0); microseconds > 0) {
    static std::mutex one_at_a_time;  // As in the driver, more threads do not make these calls quicker.
    const std::lock_guard lock(one_at_a_time);
    std::this_thread::sleep_for(1us * units * microseconds);
  }
  const auto file = ferry::detail::environment((prefix + "_UNTIL").c_str());
  for (const auto deadline = std::chrono::steady_clock::now() + 60s; file && !std::filesystem::exists(*file);) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return setting((prefix + "_FAILS").c_str(), 0) == 0;
}

}  // namespace standin
