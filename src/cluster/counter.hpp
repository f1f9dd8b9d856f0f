#pragma once

#include <atomic>
#include <cstring>
#include <optional>

#include "cluster/service.hpp"
#include "cluster/world.hpp"

namespace ferry::detail {

/// A number that the first rank keeps for all. It opens a Service::Channel, whose rules apply.
class Counter {
 public:
  /// Only the first rank's `start` counts.
  Counter(const World& world, std::size_t start) : value_(start) {
    if (world.size() == 1) return;
    channel_.emplace(world.service(), [this](std::span<const std::byte> request, std::span<std::byte> reply) {
      std::size_t number = 0;
      std::memcpy(&number, request.data(), sizeof number);
      number = value_.fetch_add(number);
      std::memcpy(reply.data(), &number, sizeof number);
    });
  }

  /// Gives the value before. Any thread may call it.
  std::size_t add(std::size_t amount) {
    if (!channel_) return value_.fetch_add(amount);
    std::size_t before = 0;
    channel_->call(0, bytes_of(amount), bytes_of(before));
    return before;
  }

 private:
  std::atomic<std::size_t> value_;
  std::optional<Service::Channel> channel_;
};

}  // namespace ferry::detail
