#include "io/nonzero.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.hpp"

namespace ferry::detail {
namespace {

class Nonzero final : public Source {
 public:
  Nonzero(SourcePtr mask, const MaskCounts& counts)
      : Source({{counts.total()}, DType::kInt64}),
        mask_(std::move(mask)),
        slabs_(slabs_of_mask(mask_->info().shape)),
        counts_(counts) {}

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    const Shape& shape = mask_->info().shape;
    const Shape& starts = counts_.starts();
    for (Index at = box.start[0], end = at + box.size[0]; at < end;) {
      const auto next = std::ranges::upper_bound(starts, at);
      const Box slab = slabs_.clipped_cell(next - starts.begin() - 1);
      std::vector<std::byte> holds(slab.count());
      mask_->read(slab, holds.data(), context);
      Index first = 0;
      for (std::size_t i = 0; i < shape.size(); ++i) first = (first * shape[i]) + slab.start[i];
      Shape places(holds.size() + 1);
      Index found = 0;
      for (std::size_t i = 0; i < holds.size(); ++i) {
        places[found] = first + static_cast<Index>(i);
        found += static_cast<Index>(holds[i] != std::byte{});
      }
      if (found != next[0] - next[-1])
        fail("the stored condition of a compress has changed; run again with --overwrite");
      const Index count = std::min(end, *next) - at;
      std::copy_n(places.begin() + (at - next[-1]), count, reinterpret_cast<Index*>(to) + (at - box.start[0]));
      at += count;
    }
  }

 private:
  SourcePtr mask_;
  Grid slabs_;
  MaskCounts counts_;
};

}  // namespace

// Neither a slab nor the list of counts is ever large.
Grid slabs_of_mask(const Shape& shape) {
  return Grid::of_slabs(shape,
                        std::max(Index{1} << 15U, static_cast<Index>(std::sqrt(static_cast<double>(volume(shape))))));
}

MaskCounts::MaskCounts(const Source& counts) {
  const Bytes data = read_all(counts);
  const std::span each(reinterpret_cast<const Index*>(data.data()), data.size() / sizeof(Index));
  Shape starts{0};
  std::partial_sum(each.begin(), each.end(), std::back_inserter(starts));
  starts_ = std::make_shared<const Shape>(std::move(starts));
}

SourcePtr nonzero(SourcePtr mask, const MaskCounts& counts) {
  return std::make_shared<Nonzero>(std::move(mask), counts);
}

}  // namespace ferry::detail
