#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "core/dataset_info.hpp"
#include "io/chunk_cache.hpp"
#include "io/encoded_tile.hpp"
#include "system/thread_pool.hpp"

namespace ferry::detail {

/// What a read may use besides its own thread.
struct ReadContext {
  ThreadPool& thread_pool;
  ChunkCache& chunks;
};

/// Why a part of an array cannot be read, although its shape has room for it. See io/absent.hpp.
struct Absence {
  std::string cause;
  bool has_guessed_length = false;  ///< Whether nothing says how far the array goes on.
};

/// Some indices of an axis, without `end`.
struct IndexRange {
  Index first = 0;
  Index end = 0;
};

struct Conversion;
struct Narrowing;
struct Recipe;
struct StoredForm;

/// An array that can be read in boxes, from many threads at once.
class Source {
 public:
  explicit Source(DatasetInfo info) : info_(std::move(info)) {}
  virtual ~Source() = default;

  [[nodiscard]] const DatasetInfo& info() const { return info_; }
  /// Fills `to` with `box`: dense, in C order and native byte order.
  virtual void read(const Box& box, std::byte* to, const ReadContext& context) const = 0;
  /// Adds the chunks that hold `box` to `tile`, for a GPU to decode. False if any of it is stored in another way, or
  /// finds no room there. The box must then be read as usual.
  [[nodiscard]] virtual bool read_encoded(const Box& /*box*/, const Placement& /*to*/, EncodedTile& /*tile*/) const {
    return false;
  }
  /// One of the absent parts that `box` meets. It reads nothing.
  [[nodiscard]] virtual std::optional<Absence> find_absence(const Box& /*box*/) const { return std::nullopt; }
  /// Of a source that Format::open has given.
  [[nodiscard]] virtual Recipe recipe() const;
  /// The indices of an axis that are decoded together with `index`. Reads that meet between those share no work.
  [[nodiscard]] virtual IndexRange chunk_at(std::size_t axis, Index index) const;
  /// The value of all its elements, if it is made that way.
  [[nodiscard]] virtual std::optional<Element> constant_value() const { return std::nullopt; }
  /// Null if it gives what is stored, or cannot tell what that is. See io/stored_form.hpp.
  [[nodiscard]] const StoredForm* stored_form() const;

 private:
  /// It is called at most once.
  [[nodiscard]] virtual std::shared_ptr<const StoredForm> make_stored_form() const { return nullptr; }

  DatasetInfo info_;
  mutable std::once_flag has_stored_form_;
  mutable std::shared_ptr<const StoredForm> stored_form_;
};

using SourcePtr = std::shared_ptr<const Source>;

/// Makes `count` elements from as many others.
using ElementMap = std::function<void(std::byte* to, const std::byte* from, std::size_t count)>;
SourcePtr mapped(SourcePtr source, DType type, ElementMap map);
/// The same, where a GPU may do `conversion` in the place of `map`.
SourcePtr mapped(SourcePtr source, const Conversion& conversion, ElementMap map);

/// All of a small array.
Bytes read_all(const Source& source);

/// `source` with its elements converted as NumPy's `astype` does.
SourcePtr converted(SourcePtr source, DType type);
/// The same, but reading an element that the rule refuses throws.
SourcePtr narrowed(SourcePtr source, const Narrowing& rule);

/// An array in this process's memory.
SourcePtr in_memory(DatasetInfo info, Bytes bytes);

/// Someone else's memory, which outlives the result.
SourcePtr borrowed(DatasetInfo info, const std::byte* data);

/// An array from numbers, which all fit its type.
SourcePtr in_memory(const DatasetInfo& info, const std::vector<Number>& numbers);
/// All of a small array of real numbers.
std::vector<Number> numbers_of(const Source& source);

/// An array whose elements are all `value`.
SourcePtr constant(DatasetInfo info, const Element& value);

}  // namespace ferry::detail
