#include "metadata/unpack.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <set>
#include "core/element.hpp"
#include "core/error.hpp"
#include "core/grid.hpp"
#include "core/promotion.hpp"
#include "io/stored_form.hpp"

namespace ferry::detail {
namespace {

// The nearest value of the type on the inner side of a limit, so that the loops compare in that type.
template <class Value>
Value limit_as(long double limit, bool is_least) {
  if constexpr (std::is_integral_v<Value>) {
    return static_cast<Value>(std::clamp<long double>(is_least ? std::ceil(limit) : std::floor(limit),
                                                      std::numeric_limits<Value>::min(),
                                                      std::numeric_limits<Value>::max()));
  } else {
    return static_cast<Value>(limit);
  }
}

// Sets `to` to `blank` where `from` is missing. They may be the same.
template <class To, class Raw>
void blank_out(To* to, const Raw* from, std::size_t count, const Packing& packing, To blank) {
  using Value = std::conditional_t<std::is_same_v<Raw, Half>, double, Raw>;
  const auto mask = [&](auto is_missing) {
    for (std::size_t i = 0; i < count; ++i) to[i] = is_missing(cast<Value>(from[i])) ? blank : to[i];
  };
  for (const long double missing : packing.missing)
    mask([mark = cast<Value>(missing)](Value value) { return value == mark; });
  if constexpr (!kIsComplex<Raw>) {
    if (packing.limits.empty()) return;
    const auto least = limit_as<Value>(packing.least, true);
    const auto most = limit_as<Value>(packing.most, false);
    const bool is_empty = least < packing.least || most > packing.most;
    mask([=](Value value) { return (std::is_integral_v<Value> && is_empty) || value < least || value > most; });
  }
}

template <class To, class Raw>
void unpack(To* to, const Raw* from, std::size_t count, const Packing& packing) {
  using Real = decltype(std::real(To{}));
  const auto scale = static_cast<Real>(packing.scale);
  const auto offset = packing.offset == 0 ? Real(-0.0) : static_cast<Real>(packing.offset);  // It keeps a zero's sign.
  std::transform(from, from + count, to, [&](Raw raw) { return (cast<To>(raw) * scale) + offset; });
  blank_out(to, from, count, packing, cast<To>(NAN));
}

using ConversionStep = Conversion::Step;

// The test of blank_out.
template <class Raw>
Conversion::Marks marks_for(const Packing& packing) {
  using Value = std::conditional_t<std::is_same_v<Raw, Half>, double, Raw>;
  const auto bits = [](Value value) {
    if constexpr (std::is_integral_v<Value>) {
      return static_cast<std::uint64_t>(Integer{value});
    } else {
      return std::bit_cast<std::uint64_t>(double{value});
    }
  };
  const long double low = packing.limits.empty() ? -HUGE_VALL : packing.least;
  const long double high = packing.limits.empty() ? HUGE_VALL : packing.most;
  const auto least = limit_as<Value>(low, true);
  const auto most = limit_as<Value>(high, false);
  Conversion::Marks marks{{}, bits(least), bits(most)};
  if (std::is_integral_v<Value> && (least < low || most > high)) marks = {{}, 1, 0};
  for (const long double missing : packing.missing) marks.values.push_back(bits(cast<Value>(missing)));
  return marks;
}

// What a GPU does with elements of `type`: it finds those that are missing, and then does `step`. With kBlank it
// unpacks them too, after `check`.
std::optional<Conversion> conversion_for(DType type, const Packing& packing, ConversionStep step,
                                         std::optional<ConversionStep> check = std::nullopt) {
  if (is_complex(packing.raw) || packing.raw == DType::kBool) return std::nullopt;
  Conversion conversion = Conversion::cast(type, packing.raw);
  with_type(packing.raw, [&]<class Raw>(Raw) {
    if constexpr (!kIsComplex<Raw>) conversion.marks = marks_for<Raw>(packing);
  });
  conversion.add(ConversionStep::kFindMissing);
  if (check) conversion.add(*check);
  if (step == ConversionStep::kBlank && (packing.is_scaled() || packing.result != packing.raw)) {
    conversion.add_cast(packing.result);
    conversion.add(ConversionStep::kScale);
    conversion.scale_and_offset = {packing.scale, packing.offset == 0 ? -0.0 : packing.offset};
  }
  conversion.steps.emplace_back(step, step == ConversionStep::kMask ? DType::kBool : conversion.type());
  return conversion;
}

SourcePtr mapped_by(const SourcePtr& source, DType type, const std::optional<Conversion>& conversion, ElementMap map) {
  return conversion ? mapped(source, *conversion, std::move(map)) : mapped(source, type, std::move(map));
}

// Floats that only have marks, as nearly all of netCDF's do. They need no copy.
class Blanked final : public Source {
 public:
  Blanked(SourcePtr source, Packing packing)
      : Source(source->info().as(packing.result)), source_(std::move(source)), packing_(std::move(packing)) {}

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    constexpr std::size_t kAtOnce = std::size_t{1} << 18U;
    source_->read(box, to, context);
    context.thread_pool.for_each((box.count() + kAtOnce - 1) / kAtOnce, [&](std::size_t block) {
      const std::size_t first = block * kAtOnce;
      with_type(packing_.raw, [&]<class Raw>(Raw) {
        if constexpr (!std::is_integral_v<Raw>) {
          Raw* values = reinterpret_cast<Raw*>(to) + first;
          blank_out(values, values, std::min(kAtOnce, box.count() - first), packing_, cast<Raw>(NAN));
        }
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
    const DType type = source_->info().type;
    return form_after(*this, source_,
                      is_inexact(type) ? conversion_for(type, packing_, ConversionStep::kBlank) : std::nullopt);
  }

  SourcePtr source_;
  Packing packing_;
};

void find_missing(bool* to, const std::byte* from, std::size_t count, const Packing& packing) {
  std::fill_n(to, count, false);
  with_type(packing.raw, [&]<class Raw>(Raw) {
    if constexpr (std::is_integral_v<Raw>) blank_out(to, reinterpret_cast<const Raw*>(from), count, packing, true);
  });
}

// Of 64-bit integers: the first that is beyond 2^53 and is not missing.
std::optional<Number> first_large(const std::byte* data, std::size_t count, const Packing& packing) {
  constexpr std::uint64_t kLargest = std::uint64_t{1} << 53U;
  const std::uint64_t below_zero = packing.raw == DType::kInt64 ? kLargest : 0;
  const auto* bits = reinterpret_cast<const std::uint64_t*>(data);
  for (std::size_t i = 0; i < count; ++i) {
    if (bits[i] + below_zero <= kLargest + below_zero) continue;
    bool is_missing = false;
    find_missing(&is_missing, data + (i * sizeof *bits), 1, packing);
    if (!is_missing) return number_at(data, packing.raw, i);
  }
  return std::nullopt;
}

void unpack_elements(std::byte* to, const std::byte* from, std::size_t count, const Packing& packing) {
  with_type(packing.raw, [&]<class Raw>(Raw) {
    const auto* raw = reinterpret_cast<const Raw*>(from);
    if constexpr (kIsComplex<Raw>) {
      unpack(reinterpret_cast<Raw*>(to), raw, count, packing);
    } else if (packing.result == DType::kFloat32) {
      unpack(reinterpret_cast<float*>(to), raw, count, packing);
    } else {
      unpack(reinterpret_cast<double*>(to), raw, count, packing);
    }
  });
}

}  // namespace

SourcePtr unpacked(SourcePtr source, const Packing& packing) {
  if (!packing.refusal.empty())
    fail("cannot unpack with {}; use 'unpack: false', and scale or mask in a compute step", packing.refusal);
  if (!packing.is_scaled() && !packing.has_marks())
    return converted(converted(std::move(source), packing.raw), packing.result);
  if (!packing.is_scaled() && packing.result == packing.raw) return std::make_shared<Blanked>(source, packing);
  const auto conversion = conversion_for(source->info().type, packing, ConversionStep::kBlank);
  return mapped_by(source, packing.result, conversion,
                   [packing](std::byte* to, const std::byte* from, std::size_t count) {
                     unpack_elements(to, from, count, packing);
                   });
}

SourcePtr unpacked_exactly(SourcePtr source, const Packing& packing, std::string problem) {
  if (size_of(packing.raw) < 8) return unpacked(std::move(source), packing);
  const auto conversion =
      conversion_for(source->info().type, packing, ConversionStep::kBlank, ConversionStep::kDoubtLarge);
  return mapped_by(source, packing.result, conversion,
                   [packing, problem = std::move(problem)](std::byte* to, const std::byte* from, std::size_t count) {
                     if (const auto large = first_large(from, count, packing))
                       fail("{} would be rounded: {}", to_string(*large), problem);
                     unpack_elements(to, from, count, packing);
                   });
}

SourcePtr integers_without_gaps(const SourcePtr& source, const Packing& packing, std::string problem) {
  return mapped_by(source, packing.raw, conversion_for(source->info().type, packing, ConversionStep::kDoubtMissing),
                   [packing, problem = std::move(problem)](std::byte* to, const std::byte* from, std::size_t count) {
                     auto* are_missing = reinterpret_cast<bool*>(to);
                     find_missing(are_missing, from, count, packing);
                     if (std::memchr(are_missing, 1, count) != nullptr) fail("{}", problem);
                     std::memcpy(to, from, count * size_of(packing.raw));
                   });
}

SourcePtr missing_mask(const SourcePtr& source, const Packing& packing) {
  const auto conversion = conversion_for(source->info().type, packing, ConversionStep::kMask);
  return mapped_by(source, DType::kBool, conversion,
                   [packing](std::byte* to, const std::byte* from, std::size_t count) {
                     find_missing(reinterpret_cast<bool*>(to), from, count, packing);
                   });
}

bool has_large_integers(const SourcePtr& source, const Packing& packing) {
  const DatasetInfo& info = source->info();
  if (size_of(packing.raw) < 8 || volume(info.shape) == 0) return false;
  const Grid slabs = Grid::of_slabs(info.shape, Index{1} << 20U);
  ThreadPool alone(1);
  ChunkCache no_chunks(0);
  return std::ranges::any_of(std::set<Index>{0, slabs.count() / 2, slabs.count() - 1}, [&](Index number) {
    const Box box = slabs.clipped_cell(number);
    if (source->find_absence(box)) return false;
    const Bytes data(box.count() * size_of(packing.raw));
    source->read(box, data.data(), {alone, no_chunks});
    return first_large(data.data(), box.count(), packing).has_value();
  });
}

}  // namespace ferry::detail
