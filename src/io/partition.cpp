#include "io/partition.hpp"

#include <algorithm>
#include <bit>
#include <deque>
#include <mutex>
#include <queue>

#include "core/error.hpp"

namespace ferry::detail {
namespace {

/// Single keys of the runs of one line. It keeps the last page of each run that a search has narrowed down to.
class KeyReader {
 public:
  KeyReader(const Source& keys, Box line, const Merging& merging, const ReadContext& context)
      : keys_(keys),
        line_(std::move(line)),
        context_(context),
        page_length_(std::clamp<Index>(merging.block / merging.fan, 1, 1024)),
        pages_(merging.fan) {}

  /// The last of `step` keys. The search will want none before those.
  std::uint64_t at(Index position, Index run, Index step) {
    const std::size_t width = size_of(keys_.info().type);
    Page& page = pages_[run];
    if (position < page.first || position >= page.first + static_cast<Index>(page.keys.size() / width)) {
      const bool is_near = step < page_length_;
      line_.start.back() = page.first = is_near ? position + 1 - step : position;
      line_.size.back() = is_near ? std::min(page_length_, keys_.info().shape.back() - page.first) : 1;
      page.keys.resize(line_.count() * width);
      keys_.read(line_, page.keys.data(), context_);
    }
    return static_cast<std::uint64_t>(
        std::get<Integer>(number_at(page.keys.data(), keys_.info().type, position - page.first)));
  }

 private:
  struct Page {
    Index first = 0;
    std::vector<std::byte> keys;
  };

  const Source& keys_;
  Box line_;
  const ReadContext& context_;
  Index page_length_;
  std::vector<Page> pages_;
};

class Partitioned final : public Source {
 public:
  Partitioned(SourcePtr keys, SourcePtr items, const Merging& merging)
      : Source({items->info().shape, items->info().type}),
        keys_(std::move(keys)),
        items_(std::move(items)),
        merging_(merging) {}

  [[nodiscard]] IndexRange chunk_at(std::size_t axis, Index index) const override {
    const Index length = axis + 1 == info().shape.size() ? merging_.block : 1;
    return {index / length * length, ((index / length) + 1) * length};
  }

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    if (box.empty()) return;
    const Index length = info().shape.back();
    const Index end = box.start.back() + box.size.back();
    if (box.start.back() % merging_.block != 0 || (end % merging_.block != 0 && end != length))
      fail("a sort's blocks cannot be cut");
    Box lines = box;
    lines.size.back() = 1;
    for (Index number = 0; number < volume(lines.size); ++number) {
      Box part{position_in(lines, number), Shape(box.size.size(), 1)};
      KeyReader keys(*keys_, part, merging_, context);
      for (Index at = box.start.back(); at < end; at += merging_.block) {
        const Index first = at / (merging_.run * merging_.fan) * (merging_.run * merging_.fan);
        part.start.back() = first;
        const Shape before = cut_at(keys, part.start, at - first);
        const Shape after = cut_at(keys, part.start, std::min(at + merging_.block, length) - first);
        for (Index run = 0; run < merging_.fan; ++run) {
          part.start.back() = first + (run * merging_.run) + before[run];
          part.size.back() = after[run] - before[run];
          if (!part.empty()) items_->read(part, to, context);
          to += part.count() * size_of(info().type);
        }
      }
    }
  }

 private:
  /// How many elements of each run are among the least `count` of the runs that begin at `start`.
  struct Cut {
    Shape start;
    Index count = 0;
    Shape taken;
  };

  // The search goes on from the nearest recent cut, because the workers take blocks in order. Neighbours need the same
  // cut at the same time, so one waits for the other's.
  [[nodiscard]] Shape cut_at(KeyReader& keys, const Shape& start, Index count) const {
    constexpr std::size_t kRemembered = 64;
    Cut cut{start, 0, Shape(merging_.fan)};
    const std::lock_guard lock(mutex_);
    for (const Cut& known : recent_) {
      if (known.start == start && known.count > cut.count && known.count <= count) cut = known;
    }
    if (cut.count == count) return cut.taken;
    cut = {start, count, advanced(keys, start.back(), cut.taken, count - cut.count)};
    if (recent_.size() == kRemembered) recent_.pop_front();
    return recent_.emplace_back(std::move(cut)).taken;
  }

  // Given how many elements are `taken` from each run that starts at `first` of the line, takes the next `count` in
  // order. Of keys a step ahead in each run, the least has at most `fan * step` before it, so that step is safe.
  [[nodiscard]] Shape advanced(KeyReader& keys, Index first, Shape taken, Index count) const {
    while (count > 0) {
      const auto step = static_cast<Index>(std::bit_floor<std::size_t>(std::max<Index>(1, count / merging_.fan)));
      using Look = std::tuple<std::uint64_t, Index, Index>;  // A key, its run, and how far ahead it is.
      std::priority_queue<Look, std::vector<Look>, std::greater<>> ahead;
      const auto look = [&](Index run) {
        const Index start = first + (run * merging_.run);
        const Index distance = std::min(step, std::min(merging_.run, info().shape.back() - start) - taken[run]);
        if (distance > 0) ahead.emplace(keys.at(start + taken[run] + distance - 1, run, distance), run, distance);
      };
      for (Index run = 0; run < merging_.fan; ++run) look(run);
      while (count >= (step == 1 ? 1 : step * merging_.fan)) {
        const auto [key, run, distance] = ahead.top();
        ahead.pop();
        taken[run] += distance;
        count -= distance;
        look(run);
      }
    }
    return taken;
  }

  SourcePtr keys_;
  SourcePtr items_;
  Merging merging_;
  mutable std::mutex mutex_;
  mutable std::deque<Cut> recent_;
};

}  // namespace

SourcePtr partitioned(SourcePtr keys, SourcePtr items, const Merging& merging) {
  return std::make_shared<Partitioned>(std::move(keys), std::move(items), merging);
}

}  // namespace ferry::detail
