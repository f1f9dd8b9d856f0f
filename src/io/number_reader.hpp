#pragma once

#include "io/source.hpp"

namespace ferry::detail {

/// The real numbers of an array that may be long, by their index in C order. It holds one slab of whole chunks, in the
/// array's own type, so it suits a walk forwards or backwards. One thread at a time may use it.
class NumberReader {
 public:
  explicit NumberReader(SourcePtr source);

  [[nodiscard]] Index size() const { return size_; }
  Number operator[](Index i) const {
    if (i < first_ || i >= end_) load_slab_with(i);
    return number_at(slab_.data(), source_->info().type, static_cast<std::size_t>(i - first_));
  }
  /// Reads all of it, for visits in any order.
  void hold_all();

 private:
  void load_slab_with(Index i) const;

  SourcePtr source_;
  Index size_;
  mutable Bytes slab_;
  mutable Index first_ = 0;
  mutable Index end_ = 0;
};

/// An array in memory whose element `i` is `number(i)`, which is called in order. What does not fit the type is 0.
SourcePtr tabulated(const DatasetInfo& info, const std::function<Number(Index)>& number);

/// `source` as `type`, with each element changed as it is read. What does not fit the type is 0.
SourcePtr with_each_number(const SourcePtr& source, DType type, std::function<Number(const Number&)> change);

}  // namespace ferry::detail
