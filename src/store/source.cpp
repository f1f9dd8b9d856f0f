#include "store/source.hpp"

#include "core/convert.hpp"
#include "core/grid.hpp"

namespace ferry {
namespace {

class Converted final : public Source {
 public:
  Converted(SourcePtr source, DType type)
      : Source({source->info().shape, type, source->info().chunk}), source_(std::move(source)) {}

  // In slabs of whole chunks, so that the unconverted copy stays small.
  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    const DType from = source_->info().type;
    const Grid slabs =
        Grid::of_slabs(info().shape, static_cast<Index>(kConversionBytes / kMaxElementBytes), info().chunk);
    const std::vector<Index> numbers = slabs.touching(box);
    context.workers.for_each(numbers.size(), [&](std::size_t i) {
      const Box part = intersect(slabs.cell(numbers[i]), box);
      const Bytes stored(part.count() * size_of(from));
      source_->read(part, stored.data(), context);
      const Runs runs(part, box, part, 1);
      runs.for_each([&](std::size_t to_at, std::size_t from_at) {
        convert(to + (to_at * size_of(info().type)), info().type, stored.data() + (from_at * size_of(from)), from,
                runs.bytes);
      });
    });
  }

 private:
  SourcePtr source_;
};

class InMemory final : public Source {
 public:
  InMemory(DatasetInfo info, Bytes bytes) : Source(std::move(info)), bytes_(std::move(bytes)) {}

  void read(const Box& box, std::byte* to, const ReadContext& /*context*/) const override {
    copy_overlap(to, box, bytes_.data(), Box::whole(info().shape), size_of(info().type));
  }

 private:
  Bytes bytes_;
};

class Constant final : public Source {
 public:
  Constant(DatasetInfo info, const Element& value) : Source(std::move(info)), value_(value) {}

  void read(const Box& box, std::byte* to, const ReadContext& /*context*/) const override {
    fill_elements(to, box.count(), value_, size_of(info().type));
  }

 private:
  Element value_;
};

}  // namespace

SourcePtr converted(SourcePtr source, DType type) {
  return source->info().type == type ? source : std::make_shared<Converted>(std::move(source), type);
}

SourcePtr in_memory(DatasetInfo info, Bytes bytes) {
  return std::make_shared<InMemory>(std::move(info), std::move(bytes));
}

SourcePtr constant(DatasetInfo info, const Element& value) {
  return std::make_shared<Constant>(std::move(info), value);
}

}  // namespace ferry
