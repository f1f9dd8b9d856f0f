#include "io/number_reader.hpp"

#include <algorithm>
#include <utility>

namespace ferry::detail {
namespace {

constexpr Index kNumbersInSlab = Index{1} << 17U;

void store_number(std::byte* to, std::size_t index, const Number& number, DType type) {
  std::copy_n(to_element(number, type).value_or(Element{}).bytes.data(), size_of(type), to + (index * size_of(type)));
}

}  // namespace

NumberReader::NumberReader(SourcePtr source) : source_(std::move(source)), size_(volume(source_->info().shape)) {}

void NumberReader::hold_all() {
  if (end_ - first_ == size_) return;
  slab_ = read_all(*source_);
  first_ = 0;
  end_ = size_;
}

void NumberReader::load_slab_with(Index i) const {
  const DatasetInfo& info = source_->info();
  Box box = Box::whole(info.shape);
  Index first = 0;
  if (!info.shape.empty()) {
    const Index row = size_ / info.shape[0];
    const Index rows = round_up(ceil_div(kNumbersInSlab, row), info.chunk.empty() ? 1 : info.chunk[0]);
    box.start[0] = i / row / rows * rows;
    box.size[0] = std::min(rows, info.shape[0] - box.start[0]);
    first = box.start[0] * row;
  }
  first_ = end_ = 0;
  if (const std::size_t bytes = box.count() * size_of(info.type); slab_.size() < bytes) slab_ = Bytes(bytes);
  ThreadPool alone(1);
  ChunkCache no_chunks(0);
  source_->read(box, slab_.data(), {alone, no_chunks});
  first_ = first;
  end_ = first + volume(box.size);
}

SourcePtr tabulated(const DatasetInfo& info, const std::function<Number(Index)>& number) {
  const std::size_t count = Box::whole(info.shape).count();
  Bytes bytes(count * size_of(info.type));
  for (std::size_t i = 0; i < count; ++i) store_number(bytes.data(), i, number(static_cast<Index>(i)), info.type);
  return in_memory(info, std::move(bytes));
}

SourcePtr with_each_number(const SourcePtr& source, DType type, std::function<Number(const Number&)> change) {
  return mapped(source, type,
                [change = std::move(change), type, stored = source->info().type](std::byte* to, const std::byte* from,
                                                                                 std::size_t count) {
                  for (std::size_t i = 0; i < count; ++i) store_number(to, i, change(number_at(from, stored, i)), type);
                });
}

}  // namespace ferry::detail
