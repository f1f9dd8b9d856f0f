#include "io/padding.hpp"

#include <cstring>

#include "io/prefetch.hpp"
#include "io/selection.hpp"

namespace ferry::detail {
namespace {

class Padded final : public Source, public Prefetchable {
 public:
  Padded(SourcePtr source, std::size_t axis, const PaddedRange& range, Shape shape)
      : Source({std::move(shape), source->info().type}), source_(std::move(source)), axis_(axis), range_(range) {}

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    for (Index done = 0; !box.empty() && done < box.size[axis_];) {
      const Stretch stretch = stretch_at(box.start[axis_] + done, box.size[axis_] - done);
      Box part = box;
      part.start[axis_] += done;
      part.size[axis_] = stretch.count;
      done += stretch.count;
      Box from = part;
      from.start[axis_] = 0;
      if (stretch.index && stretch.step != 0) {
        read_into(*selected(source_, axis_, {*stretch.index, stretch.step, stretch.count}), from, part, to, box,
                  context);
        continue;
      }
      from.start[axis_] = stretch.index.value_or(0);
      from.size[axis_] = 1;
      const Bytes layer(from.count() * size_of(info().type));
      stretch.index ? source_->read(from, layer.data(), context)
                    : fill_elements(layer.data(), from.count(), range_.fill, size_of(info().type));
      repeat(layer.data(), part, to, box);
    }
  }

  void announce(const Box& box, Prefetch& prefetch) const override {
    for (Index done = 0; done < box.size[axis_];) {
      const Stretch stretch = stretch_at(box.start[axis_] + done, box.size[axis_] - done);
      done += stretch.count;
      if (!stretch.index) continue;
      const Picks picks =
          stretch.step == 0 ? Picks{*stretch.index, 1, 1} : Picks{*stretch.index, stretch.step, stretch.count};
      Box from = box;
      from.start[axis_] = 0;
      from.size[axis_] = picks.count;
      prefetch.announce(*selected(source_, axis_, picks), from);
    }
  }

  [[nodiscard]] IndexRange chunk_at(std::size_t axis, Index index) const override {
    if (axis != axis_) return source_->chunk_at(axis, index);
    const Stretch stretch = stretch_at(index, 1);
    if (!stretch.index || stretch.step != 1) return {index, index + 1};
    const IndexRange chunk = source_->chunk_at(axis, *stretch.index);
    const Index end = std::min(chunk.end, source_->info().shape[axis]);
    return {index - *stretch.index + chunk.first, index - *stretch.index + end};
  }

 private:
  /// Positions whose indices go in equal steps. Without an index they hold the fill value.
  struct Stretch {
    std::optional<Index> index;
    Index step;
    Index count;
  };

  [[nodiscard]] Stretch stretch_at(Index position, Index most) const {
    const Index size = source_->info().shape[axis_];
    const Integer at = range_.start + (Integer{position} * range_.step);
    const auto within = [&](Integer first, Integer end) {
      const Integer steps = range_.step == 0  ? most
                            : range_.step > 0 ? (end - 1 - at) / range_.step
                                              : (first - at) / range_.step;
      return static_cast<Index>(std::min<Integer>(most, steps + 1));
    };
    const Boundary boundary = size == 1 && range_.boundary != Boundary::kConstant ? Boundary::kEdge : range_.boundary;
    if (at >= 0 && at < size) return {static_cast<Index>(at), range_.step, within(0, size)};
    if (boundary == Boundary::kEdge || boundary == Boundary::kConstant) {
      constexpr Integer kFar = Integer{1} << 125U;
      return {boundary == Boundary::kEdge ? std::optional(at < 0 ? 0 : size - 1) : std::nullopt, 0,
              at < 0 ? within(-kFar, 0) : within(size, kFar)};
    }
    const Index period = boundary == Boundary::kReflect ? size - 1 : size;
    const auto rest = static_cast<Index>(((at % period) + period) % period);
    const bool is_mirrored = boundary != Boundary::kWrap && (at - rest) / period % 2 != 0;
    return {is_mirrored ? size - 1 - rest : rest, is_mirrored ? -range_.step : range_.step,
            within(at - rest, at - rest + period)};
  }

  // Copies one layer across the axis to each index of `part`.
  void repeat(const std::byte* layer, const Box& part, std::byte* to, const Box& box) const {
    const auto axis = static_cast<Index>(axis_);
    const std::size_t bytes = volume({box.size.begin() + axis + 1, box.size.end()}) * size_of(info().type);
    const Index rows = volume({box.size.begin(), box.size.begin() + axis});
    for (Index row = 0; row < rows; ++row) {
      std::byte* first = to + (((row * box.size[axis_]) + part.start[axis_] - box.start[axis_]) * bytes);
      for (Index i = 0; i < part.size[axis_]; ++i) std::memcpy(first + (i * bytes), layer + (row * bytes), bytes);
    }
  }

  SourcePtr source_;
  std::size_t axis_;
  PaddedRange range_;
};

}  // namespace

SourcePtr padded(SourcePtr source, std::size_t axis, const PaddedRange& range) {
  Shape shape = source->info().shape;
  shape[axis] = range.count;
  return std::make_shared<Padded>(std::move(source), axis, range, std::move(shape));
}

}  // namespace ferry::detail
