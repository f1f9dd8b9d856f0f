// From an output's values to what its file stores: the reverse of unpack.hpp.
#pragma once

#include <atomic>
#include <limits>
#include <span>

#include "core/error.hpp"
#include "io/sink.hpp"

namespace ferry::detail {

struct Encoding {
  std::string array;
  Place place;
  DType from = DType::kFloat64;
  DType raw = DType::kFloat64;  ///< The stored type, as `_Unsigned` has it.
  double scale = 1;
  double offset = 0;
  bool is_single = false;  ///< Whether the arithmetic is float32's.
  /// Raw values that readers take for missing. NaN is stored as the first.
  std::vector<Number> marks;
  /// Whether a value that is exactly a mark is stored as that. Any other value that lands on one fails the run.
  bool allows_marks = false;
  bool notes_marks = false;  ///< Whether the first value that is so stored is worth a warning.
  // Raw limits, beyond which a value fails the run.
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();

  [[nodiscard]] bool is_scaled() const { return scale != 1 || offset != 0; }
};

/// What netCDF takes for missing in a variable of a real type that has no `_FillValue`.
Number netcdf_fill(DType type);

/// Packs and marks each tile on its way to another sink, while it is still in the cache.
class EncodingSink final : public Sink {
 public:
  EncodingSink(Sink& next, Encoding encoding);

  void write(Index tile, const Box& core, const std::byte* data, const Box& data_box) override;
  [[nodiscard]] Shape chunk() const override { return next_.chunk(); }
  [[nodiscard]] std::optional<Packer> packer() const override;
  /// Once all is written. Empty if there is none.
  [[nodiscard]] const std::string& warning() const { return warning_; }

 private:
  [[nodiscard]] bool is_stored_as_it_is(const Box& core, const std::byte* data, const Box& data_box) const;
  void encode(std::byte* to, const std::byte* from, std::size_t count);
  template <class Real, class Raw>
  void encode_block(Raw* to, std::span<const Real> values);
  template <class Real>
  [[nodiscard]] Number encode_one(Real value);
  [[nodiscard]] std::string range() const;

  Sink& next_;
  Encoding encoding_;
  std::atomic<bool> is_silent_;  // Whether a value that is a mark needs no more attention.
  std::string warning_;
};

}  // namespace ferry::detail
