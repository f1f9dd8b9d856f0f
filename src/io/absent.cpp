#include "io/absent.hpp"

#include "core/error.hpp"
#include "io/recipe.hpp"

namespace ferry::detail {
namespace {

class Absent final : public Source {
 public:
  Absent(DatasetInfo info, Absence absence) : Source(std::move(info)), absence_(std::move(absence)) {}

  void read(const Box& box, std::byte* /*to*/, const ReadContext& /*context*/) const override {
    if (!box.empty()) fail("{}", absence_.cause);
  }

  [[nodiscard]] std::optional<Absence> find_absence(const Box& box) const override {
    return box.empty() ? std::nullopt : std::optional(absence_);
  }

  [[nodiscard]] Recipe recipe() const override {
    return {.kind = Recipe::Kind::kAbsent, .info = info(), .absence = absence_};
  }

 private:
  Absence absence_;
};

// The greatest number up to `most` that `holds` for. It holds for 0, and for all below any that it holds for.
Index greatest_that(Index most, const std::function<bool(Index)>& holds) {
  Index least = 0;
  while (least < most) {
    const Index middle = most - ((most - least) / 2);
    holds(middle) ? least = middle : most = middle - 1;
  }
  return least;
}

// It grows ranges from evenly spaced indices, so its time does not depend on the length that a file claims.
PresentRange longest_along(const Source& source, std::size_t axis) {
  constexpr Index kMostTried = 256;
  const Index size = source.info().shape[axis];
  const auto is_present = [&](Index start, Index end) {
    Box box = Box::whole(source.info().shape);
    box.start[axis] = start;
    box.size[axis] = end - start;
    return !source.find_absence(box);
  };
  PresentRange longest{axis};
  const Index step = ceil_div(size, kMostTried);
  for (Index at = 0; at < size; at += step) {
    if (!is_present(at, at + 1)) continue;
    const Index start = at - greatest_that(at, [&](Index count) { return is_present(at - count, at); });
    at += greatest_that(size - at, [&](Index count) { return is_present(at, at + count); });
    if (at - start > longest.end - longest.start) longest = {axis, start, at};
  }
  return longest;
}

}  // namespace

SourcePtr absent(DatasetInfo info, Absence absence) {
  return std::make_shared<Absent>(std::move(info), std::move(absence));
}

Piece absent_piece(const DatasetInfo& whole, std::vector<Picks> place, Absence absence) {
  DatasetInfo info{.type = whole.type, .record = whole.record};
  for (const Picks& axis : place) info.shape.push_back(axis.count);
  return {absent(std::move(info), std::move(absence)), std::move(place)};
}

std::optional<Absence> absence_in(const Source& source) { return source.find_absence(Box::whole(source.info().shape)); }

std::optional<PresentRange> present_range(const Source& source) {
  for (std::size_t axis = 0; axis < source.info().shape.size(); ++axis) {
    if (const PresentRange range = longest_along(source, axis); range.end > range.start) return range;
  }
  return std::nullopt;
}

}  // namespace ferry::detail
