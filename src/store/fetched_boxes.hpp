#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "io/prefetch.hpp"

namespace ferry::detail {

/// Boxes of a store that one Prefetch has asked for. Each is in parts, and the parts arrive in loads.
class FetchedBoxes final : public Prefetch::Fetched {
 public:
  struct Part {
    Box box;
    std::byte* data;
    std::size_t load;
    int holder;  ///< The rank that it comes from, if it does.
  };

  FetchedBoxes(std::vector<Box> boxes, Prefetch::Memory memory, std::size_t element_bytes);

  /// Gives `part` of a box the next place in the memory. It comes with the next load that is added.
  std::byte* add_part(std::size_t box, const Box& part, int holder = 0);
  /// `finish` returns once its parts are there. One thread calls it, when it first needs one of them.
  void add_load(std::function<void()> finish, bool has_begun);
  void settle() const override;

  using OnPart = std::function<void(const Part&, std::size_t bytes)>;
  /// If one of its boxes contains `box`, copies what that one's parts have of it. Any thread may call it.
  bool read(const Box& box, std::byte* to, const OnPart& on_part) const;

 private:
  struct Load {
    std::function<void()> finish;
    bool has_begun = false;
    std::mutex mutex;
    std::atomic<bool> is_done = false;

    bool arrive(bool may_wait);
  };

  Prefetch::Memory memory_;  // Before the loads, which may still be writing to it.
  std::byte* free_;
  std::size_t element_bytes_;
  std::vector<Box> boxes_;
  std::vector<std::vector<Part>> parts_;  // Of each box.
  mutable std::deque<Load> loads_;
  mutable std::atomic<std::size_t> last_found_ = 0;
};

/// Those of a store that still last. Any thread may use it.
class LiveFetches {
 public:
  void add(const std::shared_ptr<const FetchedBoxes>& fetched);
  /// As FetchedBoxes::read, from the oldest that can.
  bool read(const Box& box, std::byte* to, const FetchedBoxes::OnPart& on_part = {}) const;

 private:
  mutable std::mutex mutex_;
  std::vector<std::weak_ptr<const FetchedBoxes>> all_;
};

}  // namespace ferry::detail
