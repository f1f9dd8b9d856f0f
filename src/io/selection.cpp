#include "io/selection.hpp"

#include <cstring>
#include "io/absent.hpp"
#include "io/prefetch.hpp"
#include "io/recipe.hpp"
#include "io/stored_form.hpp"

namespace ferry::detail {
namespace {

DatasetInfo info_of_selection(const DatasetInfo& whole, const std::vector<Picks>& picks) {
  DatasetInfo info{{}, whole.type, {}, whole.chunk_bytes(), whole.is_ragged, whole.record, whole.is_lz4};
  info.has_plain_chunks = whole.has_plain_chunks;
  for (std::size_t i = 0; i < picks.size(); ++i) {
    const Picks& axis = picks[i];
    if (axis.dropped) continue;
    info.shape.push_back(axis.count);
    if (!whole.part.empty()) info.part.push_back(ceil_div(whole.part[i], std::abs(axis.step)));
    if (whole.chunk.empty()) continue;
    info.chunk.push_back(ceil_div(whole.chunk[i], std::abs(axis.step)));
    const bool is_aligned = axis.list.empty() && !axis.mask && axis.step > 0 && whole.chunk[i] % axis.step == 0 &&
                            axis.start % whole.chunk[i] < axis.step;
    info.is_ragged = info.is_ragged || (info.chunk.back() > 1 && axis.count > 1 && !is_aligned);
  }
  return info;
}

// The picks of a start and a step that take indices in `range`. They may lie beyond the last.
IndexRange picks_within(const Picks& axis, IndexRange range) {
  const auto steps = [&](Index distance) { return ceil_div(std::max<Index>(distance, 0), std::abs(axis.step)); };
  return axis.step > 0 ? IndexRange{steps(range.first - axis.start), steps(range.end - axis.start)}
                       : IndexRange{steps(axis.start - range.end + 1), steps(axis.start - range.first + 1)};
}

/// Finds the runs among some picks that take indices in a range.
class PickFinder {
 public:
  PickFinder(const Picks& axis, IndexRange among) : axis_(axis), among_(among) {
    for (Index k = among.first; !axis.list.empty() && k < among.end; ++k) sorted_.emplace_back(axis.at(k), k);
    std::ranges::sort(sorted_);
  }

  [[nodiscard]] std::vector<IndexRange> runs_within(IndexRange range) const {
    std::vector<IndexRange> runs;
    if (axis_.list.empty()) {
      const IndexRange all = picks_within(axis_, range);
      const IndexRange run{std::max(all.first, among_.first), std::min(all.end, among_.end)};
      if (run.first < run.end) runs.push_back(run);
      return runs;
    }
    if (range.first <= sorted_.front().first && sorted_.back().first < range.end) return {among_};
    Shape found;
    for (auto at = std::ranges::lower_bound(sorted_, std::pair(range.first, Index{0}));
         at != sorted_.end() && at->first < range.end; ++at)
      found.push_back(at->second);
    std::ranges::sort(found);
    for (const Index k : found) {
      if (runs.empty() || runs.back().end != k) runs.push_back({k, k});
      ++runs.back().end;
    }
    return runs;
  }

 private:
  const Picks& axis_;
  IndexRange among_;
  std::vector<std::pair<Index, Index>> sorted_;  // A list's indices, and where it has them.
};

class Selection final : public Source, public Prefetchable {
 public:
  Selection(SourcePtr source, std::vector<Picks> picks)
      : Source(info_of_selection(source->info(), picks)),
        source_(std::move(source)),
        picks_(std::move(picks)),
        has_absent_parts_(absence_in(*source_).has_value()) {}

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    if (box.empty()) return;
    const Box wanted = with_dropped_axes(box);
    for_each_band(wanted, context.thread_pool, [&](const Box& part) { read_band(part, to, wanted, context); });
  }

  void announce(const Box& box, Prefetch& prefetch) const override {
    if (Prefetchable::of(*source_) == nullptr) return;
    ThreadPool alone(1);
    for_each_band(with_dropped_axes(box), alone,
                  [&](const Box& part) { prefetch.announce(*source_, span_of(part).first); });
  }

  [[nodiscard]] bool read_encoded(const Box& box, const Placement& to, EncodedTile& tile) const override {
    const Box wanted = with_dropped_axes(box);
    Placement placement{to.offset, {}};
    auto stride = to.strides.begin();
    for (const Picks& axis : picks_) placement.strides.push_back(axis.dropped ? 0 : *stride++);
    bool is_read = info().is_lz4;
    ThreadPool alone(1);
    for_each_band(wanted, alone, [&](const Box& part) {
      const auto [span, is_dense] = span_of(part);
      is_read = is_read && is_dense && source_->read_encoded(span, placement.of(part, wanted), tile);
    });
    return is_read;
  }

  [[nodiscard]] std::optional<Absence> find_absence(const Box& box) const override {
    return has_absent_parts_ && !box.empty() ? absence_among(with_dropped_axes(box)) : std::nullopt;
  }

  [[nodiscard]] Recipe recipe() const override {
    return {.kind = Recipe::Kind::kSelection, .parts = {source_->recipe()}, .picks = {picks_}};
  }

  [[nodiscard]] IndexRange chunk_at(std::size_t axis, Index index) const override {
    std::size_t i = 0;
    while (picks_[i].dropped || axis-- > 0) ++i;
    const Picks& picks = picks_[i];
    const IndexRange chunk = source_->chunk_at(i, picks.at(index));
    if (picks.list.empty()) return picks_within(picks, chunk);
    const auto is_in = [&](Index k) {
      return k >= 0 && k < picks.count && picks.at(k) >= chunk.first && picks.at(k) < chunk.end;
    };
    IndexRange run{index, index + 1};
    while (is_in(run.first - 1)) --run.first;
    while (is_in(run.end)) ++run.end;
    return run;
  }

 private:
  [[nodiscard]] std::shared_ptr<const StoredForm> make_stored_form() const override {
    return form_through(
        *source_, [&](const SourcePtr& values) { return selected(values, picks_); },
        [this](const Box& box) { return divide(box); });
  }

  [[nodiscard]] std::vector<StoredPart> divide(const Box& box) const {
    const Box wanted = with_dropped_axes(box);
    std::vector<PickFinder> finders;
    for (std::size_t i = 0; i < picks_.size(); ++i)
      finders.emplace_back(picks_[i], IndexRange{wanted.start[i], wanted.start[i] + wanted.size[i]});
    std::vector<StoredPart> parts;
    for (const StoredPart& inner : stored_parts(*source_, bounds_of(wanted).first)) {
      std::vector<Box> boxes(1);
      for (std::size_t i = 0; i < picks_.size(); ++i) {
        if (picks_[i].dropped) continue;
        std::vector<Box> longer;
        for (const IndexRange run :
             finders[i].runs_within({inner.box.start[i], inner.box.start[i] + inner.box.size[i]})) {
          for (const Box& shorter : boxes) {
            longer.emplace_back(shorter).start.push_back(run.first);
            longer.back().size.push_back(run.end - run.first);
          }
        }
        boxes = std::move(longer);
      }
      for (Box& each : boxes) parts.push_back({std::move(each), inner.conversion});
    }
    return parts;
  }

  // In picks.
  [[nodiscard]] Box with_dropped_axes(const Box& box) const {
    Box wanted = Box::whole(Shape(picks_.size(), 1));
    for (std::size_t i = 0, k = 0; i < picks_.size(); ++i) {
      if (picks_[i].dropped) continue;
      wanted.start[i] = box.start[k];
      wanted.size[i] = box.size[k++];
    }
    return wanted;
  }

  void for_each_band(const Box& wanted, ThreadPool& thread_pool, const std::function<void(const Box&)>& visit) const {
    std::vector<Shape> bands;
    Shape counts;
    for (std::size_t i = 0; i < picks_.size(); ++i)
      counts.push_back(std::ssize(bands.emplace_back(bands_of(i, wanted))) - 1);
    thread_pool.for_each(static_cast<std::size_t>(volume(counts)), [&](std::size_t number) {
      Box part{position_in(Box::whole(counts), static_cast<Index>(number)), counts};
      for (std::size_t i = 0; i < picks_.size(); ++i) {
        const auto band = static_cast<std::size_t>(part.start[i]);
        part.start[i] = bands[i][band];
        part.size[i] = bands[i][band + 1] - bands[i][band];
      }
      visit(part);
    });
  }

  // Picks that share a chunk, or are only a few pages apart, are read together with what lies between them.
  // Gives the bands' bounds.
  [[nodiscard]] Shape bands_of(std::size_t i, const Box& wanted) const {
    const Picks& axis = picks_[i];
    const Index end = wanted.start[i] + wanted.size[i];
    Shape bounds{wanted.start[i]};
    const DatasetInfo& whole = source_->info();
    const Index stride = volume(Shape(whole.shape.begin() + static_cast<Index>(i) + 1, whole.shape.end())) *
                         static_cast<Index>(size_of(whole.type));
    IndexRange chunk{};  // Of the pick before.
    for (Index k = bounds[0] + 1; k < end && !(axis.list.empty() && axis.step == 1); ++k) {
      const auto is_in_chunk = [&](Index pick) { return axis.at(pick) >= chunk.first && axis.at(pick) < chunk.end; };
      if (!whole.chunk.empty() && !is_in_chunk(k - 1)) chunk = source_->chunk_at(i, axis.at(k - 1));
      const Index span = std::abs(axis.at(k) - axis.at(bounds.back()));
      const bool is_near = whole.chunk.empty()
                               ? std::abs(axis.at(k) - axis.at(k - 1)) <= 4096 / stride && span <= 65536 / stride
                               : is_in_chunk(k);
      if (!is_near || (!axis.list.empty() && axis.at(k) < axis.at(k - 1))) bounds.push_back(k);
    }
    bounds.push_back(end);
    return bounds;
  }

  // The source's box around a band, and whether the band is all of that, in order.
  [[nodiscard]] std::pair<Box, bool> span_of(const Box& part) const {
    Box span = part;
    bool is_dense = true;
    for (std::size_t i = 0; i < picks_.size(); ++i) {
      const Index first = picks_[i].at(part.start[i]);
      const Index last = picks_[i].at(part.start[i] + part.size[i] - 1);
      span.start[i] = std::min(first, last);
      span.size[i] = std::abs(last - first) + 1;
      is_dense = is_dense && last - first + 1 == part.size[i];
    }
    return {span, is_dense};
  }

  // The source's box around any picks, and the first axis along which it has more than those.
  [[nodiscard]] std::pair<Box, std::optional<std::size_t>> bounds_of(const Box& part) const {
    Box bounds = span_of(part).first;
    std::optional<std::size_t> sparse;
    for (std::size_t i = 0; i < picks_.size(); ++i) {
      if (!picks_[i].list.empty()) {
        const auto [least, most] = std::ranges::minmax(std::span(picks_[i].list).subspan(part.start[i], part.size[i]));
        bounds.start[i] = least;
        bounds.size[i] = most - least + 1;
      }
      if (!sparse && bounds.size[i] != part.size[i]) sparse = i;
    }
    return {bounds, sparse};
  }

  static std::pair<Box, Box> halves_of(const Box& part, std::size_t axis) {
    std::pair halves(part, part);
    halves.first.size[axis] /= 2;
    halves.second.start[axis] += halves.first.size[axis];
    halves.second.size[axis] -= halves.first.size[axis];
    return halves;
  }

  [[nodiscard]] std::optional<Absence> absence_among(const Box& part) const {
    const auto [bounds, sparse] = bounds_of(part);
    auto absence = source_->find_absence(bounds);
    if (!absence || !sparse) return absence;
    const auto [first, second] = halves_of(part, *sparse);
    absence = absence_among(first);
    return absence ? absence : absence_among(second);
  }

  void read_band(const Box& part, std::byte* to, const Box& wanted, const ReadContext& context) const {
    const auto spanned = span_of(part);
    const Box& span = spanned.first;
    if (spanned.second) return read_into(*source_, span, part, to, wanted, context);
    // What lies between the picks may be absent.
    if (const auto sparse = has_absent_parts_ && source_->find_absence(span) ? bounds_of(part).second : std::nullopt) {
      const auto [first, second] = halves_of(part, *sparse);
      read_band(first, to, wanted, context);
      return read_band(second, to, wanted, context);
    }
    const std::size_t element_bytes = size_of(info().type);
    const Bytes data(span.count() * element_bytes);
    source_->read(span, data.data(), context);
    const auto gather = [&](const auto& self, std::size_t i, Index to_at, Index from_at) -> void {
      const bool is_row = i + 1 == picks_.size() && span.size[i] == part.size[i] && picks_[i].step > 0;
      for (Index k = part.start[i]; k < part.start[i] + (is_row ? 1 : part.size[i]); ++k) {
        const Index to_next = (to_at * wanted.size[i]) + k - wanted.start[i];
        const Index from_next = (from_at * span.size[i]) + picks_[i].at(k) - span.start[i];
        if (i + 1 < picks_.size()) {
          self(self, i + 1, to_next, from_next);
        } else {
          std::memcpy(to + (to_next * element_bytes), data.data() + (from_next * element_bytes),
                      (is_row ? part.size[i] : 1) * element_bytes);
        }
      }
    };
    gather(gather, 0, 0, 0);
  }

  SourcePtr source_;
  std::vector<Picks> picks_;
  bool has_absent_parts_;
};

constexpr Index kLongestList = 32768;

/// A selection with a mask along the axis `masked`. It is read in slabs, each with a list of its own.
class MaskedSelection final : public Source {
 public:
  MaskedSelection(SourcePtr source, std::vector<Picks> picks, std::size_t masked)
      : Source(info_of_selection(source->info(), picks)),
        source_(std::move(source)),
        picks_(std::move(picks)),
        masked_(masked),
        axis_(static_cast<std::size_t>(std::count_if(picks_.begin(), picks_.begin() + static_cast<Index>(masked),
                                                     [](const Picks& axis) { return !axis.dropped; }))) {}

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    for_each_slab(box, [&](const Source& slab, const Box& from, const Box& part) {
      read_into(slab, from, part, to, box, context);
    });
  }

  [[nodiscard]] bool read_encoded(const Box& box, const Placement& to, EncodedTile& tile) const override {
    bool is_read = info().is_lz4;
    for_each_slab(box, [&](const Source& slab, const Box& from, const Box& part) {
      is_read = is_read && slab.read_encoded(from, to.of(part, box), tile);
    });
    return is_read;
  }

  [[nodiscard]] std::optional<Absence> find_absence(const Box& box) const override {
    std::optional<Absence> absence;
    if (!absence_in(*source_)) return absence;
    for_each_slab(box, [&](const Source& slab, const Box& from, const Box& /*part*/) {
      if (!absence) absence = slab.find_absence(from);
    });
    return absence;
  }

  [[nodiscard]] IndexRange chunk_at(std::size_t axis, Index index) const override {
    // A list of the picks around it tells.
    Box near = Box::whole(info().shape);
    near.start[axis_] = axis == axis_ ? std::max<Index>(0, index - (kLongestList / 2)) : 0;
    near.size[axis_] = axis == axis_ ? std::min(kLongestList, near.size[axis_] - near.start[axis_]) : 1;
    IndexRange chunk;
    for_each_slab(near, [&](const Source& slab, const Box& /*from*/, const Box& /*part*/) {
      chunk = slab.chunk_at(axis, index - near.start[axis]);
    });
    return {chunk.first + near.start[axis], chunk.end + near.start[axis]};
  }

 private:
  [[nodiscard]] std::shared_ptr<const StoredForm> make_stored_form() const override {
    const auto divide = [this](const Box& box) {
      std::vector<StoredPart> parts;
      for_each_slab(box, [&](const Source& slab, const Box& from, const Box& part) {
        for (const StoredPart& inner : stored_parts(slab, from))
          parts.emplace_back(inner).box.start[axis_] += part.start[axis_];
      });
      return parts;
    };
    return form_through(*source_, [&](const SourcePtr& values) { return selected(values, picks_); }, divide);
  }

  void for_each_slab(const Box& box,
                     const std::function<void(const Source&, const Box& from, const Box& part)>& visit) const {
    for (Index done = 0; !box.empty() && done < box.size[axis_]; done += kLongestList) {
      Box part = box;
      part.start[axis_] += done;
      part.size[axis_] = std::min(kLongestList, box.size[axis_] - done);
      std::vector<Picks> picks = picks_;
      picks[masked_] = {0, 1, part.size[axis_], picks_[masked_].mask->list(part.start[axis_], part.size[axis_])};
      Box from = part;
      from.start[axis_] = 0;
      visit(*selected(source_, std::move(picks)), from, part);
    }
  }

  SourcePtr source_;
  std::vector<Picks> picks_;
  std::size_t masked_;
  std::size_t axis_;  // The same axis, in the result.
};

}  // namespace

Picks Picks::of(const std::shared_ptr<const Mask>& mask) {
  if (mask->count() <= kLongestList) return {0, 1, mask->count(), mask->list(0, mask->count())};
  return {0, 1, mask->count(), {}, false, mask};
}

SourcePtr selected(SourcePtr source, std::vector<Picks> picks) {
  bool is_all = true;
  for (std::size_t i = 0; i < picks.size(); ++i)
    is_all = is_all && !picks[i].dropped && picks[i].step == 1 && picks[i].count == source->info().shape[i] &&
             std::ranges::is_sorted(picks[i].list);
  if (is_all) return source;
  for (std::size_t i = 0; i < picks.size(); ++i) {
    if (picks[i].mask) return std::make_shared<MaskedSelection>(std::move(source), std::move(picks), i);
  }
  return std::make_shared<Selection>(std::move(source), std::move(picks));
}

SourcePtr selected(const SourcePtr& source, std::size_t axis, Picks picks) {
  std::vector<Picks> all;
  for (const Index size : source->info().shape) all.push_back(Picks::all(size));
  all[axis] = std::move(picks);
  return selected(source, std::move(all));
}

SourcePtr squeezed(SourcePtr source) {
  std::vector<Picks> picks;
  for (const Index size : source->info().shape) picks.push_back({0, 1, size, {}, size == 1});
  return selected(std::move(source), picks);
}

void read_into(const Source& source, const Box& from, const Box& part, std::byte* to, const Box& to_box,
               const ReadContext& context) {
  const Runs runs(part, to_box, part, size_of(source.info().type));
  if (runs.loops.empty()) return source.read(from, to + runs.to, context);
  const Bytes data(part.count() * size_of(source.info().type));
  source.read(from, data.data(), context);
  copy_runs(to, data.data(), runs);
}

}  // namespace ferry::detail
