#include "io/source.hpp"

#include <utility>
#include "core/checked.hpp"
#include "core/convert.hpp"
#include "core/grid.hpp"
#include "core/narrowing.hpp"
#include "io/recipe.hpp"
#include "io/slabs.hpp"
#include "io/stored_form.hpp"

namespace ferry::detail {
namespace {

class Mapped final : public Source {
 public:
  Mapped(SourcePtr source, DType type, ElementMap map)
      : Source(source->info().as(type)), source_(std::move(source)), map_(std::move(map)) {}
  Mapped(SourcePtr source, const Conversion& conversion, ElementMap map)
      : Mapped(std::move(source), conversion.type(), std::move(map)) {
    conversion_ = conversion;
  }

  // In slabs of whole chunks, so that the unconverted copy stays small.
  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    const DType from = source_->info().type;
    const Grid slabs =
        Grid::of_slabs(info().shape, static_cast<Index>(kConversionBytes / kMaxElementBytes), info().chunk);
    const std::vector<Index> numbers = slabs.touching(box);
    context.thread_pool.for_each(numbers.size(), [&](std::size_t i) {
      const Box part = intersect(slabs.cell(numbers[i]), box);
      const Bytes stored(part.count() * size_of(from));
      source_->read(part, stored.data(), context);
      const Runs runs(part, box, part, 1);
      runs.for_each([&](std::size_t to_at, std::size_t from_at) {
        map_(to + (to_at * size_of(info().type)), stored.data() + (from_at * size_of(from)), runs.bytes);
      });
    });
  }

  [[nodiscard]] std::optional<Absence> find_absence(const Box& box) const override {
    return source_->find_absence(box);
  }
  [[nodiscard]] IndexRange chunk_at(std::size_t axis, Index index) const override {
    return source_->chunk_at(axis, index);
  }

 private:
  [[nodiscard]] std::shared_ptr<const StoredForm> make_stored_form() const override {
    return form_after(*this, source_, conversion_);
  }

  SourcePtr source_;
  ElementMap map_;
  std::optional<Conversion> conversion_;
};

class InMemory final : public Source {
 public:
  InMemory(DatasetInfo info, Bytes bytes) : Source(std::move(info)), bytes_(std::move(bytes)), data_(bytes_.data()) {}
  InMemory(DatasetInfo info, const std::byte* data) : Source(std::move(info)), data_(data) {}

  void read(const Box& box, std::byte* to, const ReadContext& /*context*/) const override {
    copy_overlap(to, box, data_, Box::whole(info().shape), size_of(info().type));
  }

 private:
  Bytes bytes_;
  const std::byte* data_;
};

class Constant final : public Source {
 public:
  Constant(DatasetInfo info, const Element& value) : Source(std::move(info)), value_(value) {}

  void read(const Box& box, std::byte* to, const ReadContext& /*context*/) const override {
    fill_elements(to, box.count(), value_, size_of(info().type));
  }
  [[nodiscard]] std::optional<Element> constant_value() const override { return value_; }

 private:
  Element value_;
};

}  // namespace

SourcePtr mapped(SourcePtr source, DType type, ElementMap map) {
  return std::make_shared<Mapped>(std::move(source), type, std::move(map));
}

SourcePtr mapped(SourcePtr source, const Conversion& conversion, ElementMap map) {
  return std::make_shared<Mapped>(std::move(source), conversion, std::move(map));
}

SourcePtr converted(SourcePtr source, DType type) {
  const DType from_type = source->info().type;
  if (from_type == type) return source;
  return mapped(
      std::move(source), Conversion::cast(from_type, type),
      [=](std::byte* to, const std::byte* from, std::size_t count) { convert(to, type, from, from_type, count); });
}

SourcePtr narrowed(SourcePtr source, const Narrowing& rule) {
  const DType from_type = source->info().type;
  if (from_type == rule.type) return source;
  return mapped(
      std::move(source), Conversion::cast(from_type, rule),
      [=](std::byte* to, const std::byte* from, std::size_t count) { rule.convert(to, from, from_type, count); });
}

Bytes read_all(const Source& source) {
  ThreadPool alone(1);
  ChunkCache no_chunks(0);
  const Box whole = Box::whole(source.info().shape);
  Bytes data(whole.count() * size_of(source.info().type));
  source.read(whole, data.data(), {alone, no_chunks});
  return data;
}

SourcePtr borrowed(DatasetInfo info, const std::byte* data) {
  return std::make_shared<InMemory>(std::move(info), data);
}

SourcePtr in_memory(DatasetInfo info, Bytes bytes) {
  return std::make_shared<InMemory>(std::move(info), std::move(bytes));
}

SourcePtr in_memory(const DatasetInfo& info, const std::vector<Number>& numbers) {
  const std::size_t width = size_of(info.type);
  Bytes bytes(numbers.size() * width);
  for (std::size_t i = 0; i < numbers.size(); ++i)
    std::copy_n(checked(to_element(numbers[i], info.type)).bytes.data(), width, bytes.data() + (i * width));
  return in_memory(info, std::move(bytes));
}

std::vector<Number> numbers_of(const Source& source) {
  const Bytes bytes = read_all(source);
  std::vector<Number> numbers(bytes.size() / size_of(source.info().type));
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = number_at(bytes.data(), source.info().type, i);
  return numbers;
}

SourcePtr constant(DatasetInfo info, const Element& value) {
  return std::make_shared<Constant>(std::move(info), value);
}

IndexRange Source::chunk_at(std::size_t axis, Index index) const { return chunks_of(info_.chunk)(axis, index); }

const StoredForm* Source::stored_form() const {
  std::call_once(has_stored_form_, [&] { stored_form_ = make_stored_form(); });
  return stored_form_.get();
}

Recipe Source::recipe() const { fail("only what is read from files has a recipe"); }

}  // namespace ferry::detail
