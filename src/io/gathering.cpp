#include "io/gathering.hpp"

#include <algorithm>
#include <cstring>

#include <numeric>
#include "core/grid.hpp"
#include "io/prefetch.hpp"
#include "io/selection.hpp"

namespace ferry::detail {
namespace {

Shape spliced(const Shape& shape, std::size_t first, std::size_t count, const Shape& others) {
  Shape result(shape.begin(), shape.begin() + static_cast<Index>(first));
  result.insert(result.end(), others.begin(), others.end());
  result.insert(result.end(), shape.begin() + static_cast<Index>(first + count), shape.end());
  return result;
}

class SplitAxis final : public Source, public Prefetchable {
 public:
  SplitAxis(SourcePtr source, std::size_t axis, Index outer, Index inner)
      : Source({spliced(source->info().shape, axis, 1, {outer, inner}), source->info().type}),
        source_(std::move(source)),
        axis_(axis) {}

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    if (box.empty()) return;
    for_each_part(box, [&](const Box& from, const Box& part) { read_into(*source_, from, part, to, box, context); });
  }

  void announce(const Box& box, Prefetch& prefetch) const override {
    for_each_part(box, [&](const Box& from, const Box& /*part*/) { prefetch.announce(*source_, from); });
  }

  [[nodiscard]] IndexRange chunk_at(std::size_t axis, Index index) const override {
    if (axis < axis_ || axis > axis_ + 1) return source_->chunk_at(axis < axis_ ? axis : axis - 1, index);
    if (axis > axis_) return {index, index + 1};
    const Index inner = info().shape[axis_ + 1];
    return {source_->chunk_at(axis_, index * inner).first / inner,
            ceil_div(source_->chunk_at(axis_, ((index + 1) * inner) - 1).end, inner)};
  }

 private:
  void for_each_part(const Box& box, const std::function<void(const Box& from, const Box& part)>& visit) const {
    const Index inner = info().shape[axis_ + 1];
    const auto joined = [&](const Box& part) {
      return Box{spliced(part.start, axis_, 2, {(part.start[axis_] * inner) + part.start[axis_ + 1]}),
                 spliced(part.size, axis_, 2, {part.size[axis_] * part.size[axis_ + 1]})};
    };
    if (box.size[axis_ + 1] == inner) return visit(joined(box), box);
    Box row = box;
    for (row.size[axis_] = 1; row.start[axis_] < box.start[axis_] + box.size[axis_]; ++row.start[axis_])
      visit(joined(row), row);
  }

  SourcePtr source_;
  std::size_t axis_;
};

Shape gathered_shape(Shape shape, const std::vector<std::size_t>& axes, const Shape& places) {
  for (std::size_t i = axes.size(); i-- > 0;) shape = spliced(shape, axes[i], 1, i == 0 ? places : Shape{});
  return shape;
}

// It sorts the places that a read wants, and reads neighbouring ones together.
class Gathered final : public Source {
 public:
  Gathered(SourcePtr source, std::vector<std::size_t> axes, SourcePtr places, std::size_t most_bytes)
      : Source({gathered_shape(source->info().shape, axes, places->info().shape), source->info().type}),
        source_(std::move(source)),
        axes_(std::move(axes)),
        places_(std::move(places)),
        most_bytes_(most_bytes) {}

  [[nodiscard]] IndexRange chunk_at(std::size_t axis, Index index) const override {
    const std::size_t rank = places_->info().shape.size();
    if (axis >= axes_.front() && axis < axes_.front() + rank) return {index, index + 1};
    std::size_t own = axis < axes_.front() ? axis : axis - rank;
    for (const std::size_t gathered : axes_) own += gathered <= own ? 1 : 0;
    return source_->chunk_at(own, index);
  }

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    if (box.empty()) return;
    const auto first = static_cast<Index>(axes_.front());
    const Index end = first + std::ssize(places_->info().shape);
    const Box wanted{{box.start.begin() + first, box.start.begin() + end},
                     {box.size.begin() + first, box.size.begin() + end}};
    Box one{spliced(box.start, first, end - first, {}), spliced(box.size, first, end - first, {})};
    for (const std::size_t axis : axes_) one = {spliced(one.start, axis, 0, {0}), spliced(one.size, axis, 0, {1})};

    // Each place of a batch takes 32 bytes here.
    const Grid batches = Grid::of_slabs(wanted.size, std::max<Index>(1024, static_cast<Index>(most_bytes_ / 32)));
    for (Index number = 0, done = 0; number < batches.count(); ++number) {
      Box batch = batches.clipped_cell(number);
      std::ranges::transform(batch.start, wanted.start, batch.start.begin(), std::plus());
      Shape places(batch.count());
      places_->read(batch, reinterpret_cast<std::byte*>(places.data()), context);
      std::vector<Point> points;
      points.reserve(places.size());
      for (const Index place : places) points.emplace_back(place, done++);
      if (!std::ranges::is_sorted(places)) std::ranges::sort(points);
      read_points(points, {one, volume(wanted.size), to, context});
    }
  }

 private:
  using Point = std::pair<Index, Index>;  // A place, and its number in the read.
  struct Reading {
    Box one;  // What one place takes of the source, if it is 0.
    Index points;
    std::byte* to;
    const ReadContext& context;
  };

  template <class Visit>
  void for_each_coordinate(Index place, Visit visit) const {
    for (std::size_t i = axes_.size(); i-- > 1;) {
      const Index length = source_->info().shape[axes_[i]];
      visit(axes_[i], place % length);
      place /= length;
    }
    visit(axes_[0], place);
  }

  // The places are in order, so after the first axis on which the ends differ, others may be anywhere.
  [[nodiscard]] Box around(std::span<const Point> points, Box box) const {
    for_each_coordinate(points.front().first, [&](std::size_t axis, Index at) { box.start[axis] = at; });
    for_each_coordinate(points.back().first,
                        [&](std::size_t axis, Index at) { box.size[axis] = at - box.start[axis] + 1; });
    bool is_open = false;
    for (const std::size_t axis : axes_) {
      if (is_open) std::tie(box.start[axis], box.size[axis]) = std::pair(0, source_->info().shape[axis]);
      is_open = is_open || box.size[axis] > 1;
    }
    return box;
  }

  using Cluster = std::pair<std::span<const Point>, Box>;

  void for_each_cluster(std::span<const Point> points, const Box& one,
                        const std::function<void(Cluster)>& visit) const {
    constexpr std::size_t kBytesOfOneRead = 8192;  // So many more take as long as another read does.
    const std::size_t width = size_of(info().type);
    Box box = around(points, one);
    const std::size_t worthwhile = points.size() * (kBytesOfOneRead + (one.count() * width));
    if (box.count() <= one.count() || box.count() * width <= std::min(most_bytes_, worthwhile))
      return visit({points, std::move(box)});
    for_each_cluster(points.first(points.size() / 2), one, visit);
    for_each_cluster(points.subspan(points.size() / 2), one, visit);
  }

  // Many clusters are announced together, so that each does not wait for another rank by itself.
  void read_points(std::span<const Point> points, const Reading& reading) const {
    constexpr std::size_t kMostTogether = 1024;
    std::vector<Cluster> clusters;
    std::size_t bytes = 0;
    const auto read_together = [&] {
      Prefetch prefetch(most_bytes_);
      for (const Cluster& cluster : clusters) {
        if (clusters.size() > 1) prefetch.announce(*source_, cluster.second);
      }
      prefetch.start();
      for (const auto& [some, box] : clusters) read_cluster(some, box, reading);
      clusters.clear();
      bytes = 0;
    };
    for_each_cluster(points, reading.one, [&](Cluster cluster) {
      const std::size_t more = cluster.second.count() * size_of(info().type);
      if (bytes + more > most_bytes_ || clusters.size() == kMostTogether) read_together();
      bytes += more;
      clusters.push_back(std::move(cluster));
    });
    read_together();
  }

  void read_cluster(std::span<const Point> points, const Box& box, const Reading& reading) const {
    const std::size_t width = size_of(info().type);
    const Bytes data(box.count() * width);
    source_->read(box, data.data(), reading.context);

    Shape strides(box.size.size(), static_cast<Index>(width));
    for (std::size_t i = strides.size() - 1; i-- > 0;) strides[i] = strides[i + 1] * box.size[i + 1];
    Shape offsets;
    offsets.reserve(points.size());
    for (const Point& point : points) {
      Index& offset = offsets.emplace_back();
      for_each_coordinate(point.first,
                          [&](std::size_t axis, Index at) { offset += (at - box.start[axis]) * strides[axis]; });
    }
    // In the result, the places come between the axes before the first picked one and the others.
    const Index slab = volume({reading.one.size.begin() + static_cast<Index>(axes_.front()), reading.one.size.end()}) *
                       static_cast<Index>(width);
    const Index run =
        volume({box.size.begin() + static_cast<Index>(axes_.back()) + 1, box.size.end()}) * static_cast<Index>(width);
    Shape position(box.size.size());
    for (Index done = 0; done < static_cast<Index>(reading.one.count() * width); done += run) {
      const std::byte* from =
          data.data() + std::inner_product(position.begin(), position.end(), strides.begin(), Index{0});
      std::byte* to = reading.to + (done / slab * slab * reading.points) + (done % slab);
      for (std::size_t i = 0; i < points.size(); ++i)
        std::memcpy(to + (points[i].second * slab), from + offsets[i], run);
      for (std::size_t i = axes_.back(); i-- > 0;) {
        if (++position[i] < reading.one.size[i]) break;
        position[i] = 0;
      }
    }
  }

  SourcePtr source_;
  std::vector<std::size_t> axes_;
  SourcePtr places_;
  std::size_t most_bytes_;
};

}  // namespace

SourcePtr with_axis_split(SourcePtr source, std::size_t axis, Index outer, Index inner) {
  return std::make_shared<SplitAxis>(std::move(source), axis, outer, inner);
}

SourcePtr gathered(SourcePtr source, std::vector<std::size_t> axes, SourcePtr places, std::size_t most_bytes) {
  return std::make_shared<Gathered>(std::move(source), std::move(axes), std::move(places), most_bytes);
}

}  // namespace ferry::detail
