#pragma once

#include <array>
#include <utility>

#include "core/box.hpp"

namespace ferry::detail {

/// The bytes that a job moves. A plan predicts them and a run counts them; docs/cost.md defines each.
struct Traffic {
  Index read = 0;
  Index to_device = 0;
  Index from_device = 0;
  Index between_ranks = 0;
  Index scratch = 0;
  Index written = 0;

  using Field = Index Traffic::*;

  /// Sums stop at 2^62.
  void add(const Traffic& other, Index times = 1);
  bool operator==(const Traffic&) const = default;
};

/// With their keys in JSON.
inline constexpr std::array<std::pair<const char*, Traffic::Field>, 6> kTrafficFields{
    {{"read", &Traffic::read},
     {"to_device", &Traffic::to_device},
     {"from_device", &Traffic::from_device},
     {"between_ranks", &Traffic::between_ranks},
     {"scratch", &Traffic::scratch},
     {"written", &Traffic::written}}};

/// For nlohmann's conversions.
template <class Json>
void to_json(Json& json, const Traffic& traffic) {
  for (const auto& [key, field] : kTrafficFields) json[key] = traffic.*field;
}

template <class Json>
void from_json(const Json& json, Traffic& traffic) {
  for (const auto& [key, field] : kTrafficFields) json.at(key).get_to(traffic.*field);
}

}  // namespace ferry::detail
