#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <set>

#include "core/number.hpp"

namespace ferry::detail {

/// Keeps a rank's workers from running far ahead of its oldest tile, so that few of a sum's nodes wait for that one.
class TileWindow {
 public:
  /// A tile, which is under way until this goes.
  class Turn {
   public:
    /// `next` gives the tile, if there is one.
    template <class Next>
    Turn(TileWindow& window, Next next) : window_(window) {
      if (window.width_ == 0) {
        tile_ = next();
        return;
      }
      std::unique_lock lock(window.mutex_);
      window.moved_.wait(lock,
                         [&] { return window.open_.empty() || window.turns_ < *window.open_.begin() + window.width_; });
      tile_ = next();
      if (tile_) window.open_.insert(number_ = window.turns_++);
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      if (number_ < 0) return;
      const std::lock_guard lock(window_.mutex_);
      window_.open_.erase(number_);
      window_.moved_.notify_all();
    }

    [[nodiscard]] const std::optional<Index>& tile() const { return tile_; }

   private:
    TileWindow& window_;
    std::optional<Index> tile_;
    Index number_ = -1;
  };

  /// With a `width` of 0 there is no limit.
  explicit TileWindow(Index width) : width_(width) {}

 private:
  Index width_;
  std::mutex mutex_;
  std::condition_variable moved_;
  std::set<Index> open_;
  Index turns_ = 0;
};

}  // namespace ferry::detail
