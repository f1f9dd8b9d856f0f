#include "formats/writing/pack.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/bytes.hpp"
#include "core/checked.hpp"
#include "core/convert.hpp"
#include "core/element.hpp"
#include "core/narrowing.hpp"
#include "core/promotion.hpp"
#include "core/simd.hpp"
#include "formats/hdf5/netcdf.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kEncodedAtOnce = 2048;

template <class Real, class Raw>
struct BlockRule {
  Real scale;
  Real offset;
  Real least;
  Real beyond;
  Raw fill;
  Real meant;  // The value that may land on `fill`, or NaN.
  bool has_fill;
};

// The loops have no exit and no branch, so that they are vectorised. Each is true if a value needs a closer look.
template <class Real>
FERRY_SIMD_CLONES bool has_nan_or(const Real* values, std::size_t count, Real mark) {
  unsigned found = 0;
  for (std::size_t i = 0; i < count; ++i)
    found |= static_cast<unsigned>(std::isnan(values[i])) | static_cast<unsigned>(values[i] == mark);
  return found != 0;
}

template <class Real>
FERRY_SIMD_CLONES bool mark_nans(Real* to, const Real* from, std::size_t count, Real fill, Real refused) {
  unsigned found = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Real value = from[i];
    found |= static_cast<unsigned>(value == refused);
    to[i] = std::isnan(value) ? fill : value;
  }
  return found != 0;
}

template <class Real, class Raw>
FERRY_SIMD_CLONES bool pack_values(Raw* to, const Real* from, std::size_t count, BlockRule<Real, Raw> rule) {
  const auto bit = [](bool truth) { return static_cast<unsigned>(truth); };
  unsigned odd = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Real value = from[i];
    Real packed = (value - rule.offset) / rule.scale;
    if constexpr (std::is_integral_v<Raw>) packed = std::nearbyint(packed);
    const unsigned fits = bit(packed >= rule.least) & bit(packed < rule.beyond);
    const auto raw = static_cast<Raw>(fits != 0 ? packed : Real{0});
    const unsigned lands = bit(rule.has_fill) & bit(raw == rule.fill) & bit(value != rule.meant);
    const unsigned is_marked = bit(std::isnan(value)) & bit(rule.has_fill || !std::is_integral_v<Raw>);
    odd |= (is_marked ^ 1U) & ((fits ^ 1U) | lands);
    to[i] = std::isnan(value) ? rule.fill : raw;
  }
  return odd != 0;
}

template <class Raw>
Raw raw_value(const Number& number) {
  return std::visit([](auto value) { return static_cast<Raw>(value); }, number);
}

// Calls `visit` with the offsets of each run of `core`, in a buffer of its own and in `data_box`, and its length.
template <class Visit>
void for_each_run_of(const Box& core, const Box& data_box, Visit visit) {
  const Runs runs(core, core, data_box, 1);
  runs.for_each([&](std::size_t to, std::size_t from) { visit(to, from, runs.bytes); });
}

}  // namespace

Number netcdf_fill(DType type) { return to_number(checked(h5::default_fill(type)), type); }

EncodingSink::EncodingSink(Sink& next, Encoding encoding)
    : next_(next), encoding_(std::move(encoding)), is_silent_(encoding_.allows_marks && !encoding_.notes_marks) {}

std::string EncodingSink::range() const {
  const Encoding& e = encoding_;
  if (!is_integer(e.raw)) return "";
  auto [least, most] = bounds_of(e.raw);
  // netCDF's default lies next to the end, and the one value beyond it is of no use.
  for (const Number& mark : e.marks) {
    const Integer raw = std::get<Integer>(mark);
    if (raw <= least + 2) least = std::max(least, raw + 1);
    if (raw >= most - 1) most = std::min(most, raw - 1);
  }
  const double first = (static_cast<double>(least) * e.scale) + e.offset;
  const double last = (static_cast<double>(most) * e.scale) + e.offset;
  return fmt::format(", which holds {:.10g} to {:.10g}", std::min(first, last), std::max(first, last));
}

template <class Real>
Number EncodingSink::encode_one(Real value) {
  const Encoding& e = encoding_;
  const auto stop = [&](const std::string& problem) {
    const bool is_packed = e.is_scaled() || is_integer(e.raw);
    throw Error(Status::kFailed, e.place,
                fmt::format("'{}' is {}{}{}, and {}", e.array, is_packed ? "packed into " : "", name_of(e.raw), range(),
                            problem));
  };
  if (std::isnan(value)) {
    if (e.marks.empty() && is_integer(e.raw)) stop("has no '_FillValue' for NaN to become");
    return e.marks.empty() ? Number{double{NAN}} : e.marks[0];
  }
  const auto text = [&] {
    return e.from == DType::kFloat32 ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
  };
  Real packed = (value - static_cast<Real>(e.offset)) / static_cast<Real>(e.scale);
  if (is_integer(e.raw)) packed = std::nearbyint(packed);
  const std::optional<Element> element = to_element(double{packed}, e.raw);
  if (!element || (std::isinf(to_double(to_number(*element, e.raw))) && !std::isinf(value)))
    stop(fmt::format("cannot hold {}; give it another packing or a wider 'dtype', or clip the value", text()));
  const Number raw = to_number(checked(element), e.raw);
  if (std::ranges::count(e.marks, raw) > 0) {
    const std::string problem = fmt::format("{} is stored as its mark for missing values, {}", text(), to_string(raw));
    if (!e.allows_marks || value != to_double(raw)) {
      stop(problem + "; give it another '_FillValue' in 'attrs', or make such a value NaN if it is missing");
    }
    if (!is_silent_.exchange(true))
      warning_ = fmt::format("{}: in '{}', {}, so readers will leave it out; 'pack: false' says that this is meant",
                             e.place.str(), e.array, problem);
  } else if (packed < e.least || packed > e.most) {
    stop(
        fmt::format("{} is stored as {}, which is outside its valid range; whole numbers there are packed values, so "
                    "write a limit in the values' own units with a decimal point",
                    text(), to_string(raw)));
  }
  return raw;
}

template <class Real, class Raw>
void EncodingSink::encode_block(Raw* to, std::span<const Real> values) {
  const Encoding& e = encoding_;
  if constexpr (std::is_arithmetic_v<Raw>) {
    using Limits = std::numeric_limits<Raw>;
    const bool is_silent = is_silent_;
    const Raw fill = e.marks.empty() ? Limits::quiet_NaN() : raw_value<Raw>(e.marks[0]);
    const auto mark = static_cast<Real>(fill);
    bool is_odd = false;
    if (std::is_same_v<Real, Raw> && !e.is_scaled()) {
      is_odd = mark_nans(reinterpret_cast<Real*>(to), values.data(), values.size(), mark, is_silent ? Real{NAN} : mark);
    } else {
      const double beyond = Limits::is_integer ? std::ldexp(1.0, Limits::digits) : static_cast<double>(Limits::max());
      const BlockRule<Real, Raw> rule{static_cast<Real>(e.scale),
                                      static_cast<Real>(e.offset),
                                      static_cast<Real>(std::max(static_cast<double>(Limits::lowest()), e.least)),
                                      static_cast<Real>(std::min(beyond, e.most + (Limits::is_integer ? 1 : 0))),
                                      fill,
                                      is_silent ? mark : Real{NAN},
                                      !e.marks.empty()};
      is_odd = pack_values(to, values.data(), values.size(), rule);
    }
    for (std::size_t i = 1; i < e.marks.size() && !(is_silent && is_inexact(e.raw)); ++i)
      is_odd |= std::count(to, to + values.size(), raw_value<Raw>(e.marks[i])) > 0;
    if (!is_odd) return;
  }
  for (const Real value : values)
    std::memcpy(to++, checked(to_element(encode_one(value), e.raw)).bytes.data(), sizeof *to);
}

void EncodingSink::encode(std::byte* to, const std::byte* from, std::size_t count) {
  const Encoding& e = encoding_;
  // Large integers would not survive the way through floats.
  if (is_integer(e.from) && is_integer(e.raw) && !e.is_scaled())
    return Narrowing{.type = e.raw, .array = e.array, .place = e.place}.convert(to, from, e.from, count);
  const auto in_blocks = [&]<class Real, class Raw>(Real, Raw) {
    constexpr DType kReal = sizeof(Real) == sizeof(float) ? DType::kFloat32 : DType::kFloat64;
    std::array<Real, kEncodedAtOnce> converted;
    for (std::size_t first = 0; first < count; first += kEncodedAtOnce) {
      const std::size_t length = std::min(kEncodedAtOnce, count - first);
      const std::byte* block = from + (first * size_of(e.from));
      if (e.from != kReal) convert(reinterpret_cast<std::byte*>(converted.data()), kReal, block, e.from, length);
      const Real* values = e.from == kReal ? reinterpret_cast<const Real*>(block) : converted.data();
      encode_block(reinterpret_cast<Raw*>(to) + first, std::span(values, length));
    }
  };
  with_type(e.raw, [&]<class Raw>(Raw raw) {
    if constexpr (!kIsComplex<Raw> && !std::is_same_v<Raw, bool>)
      e.is_single ? in_blocks(0.0F, raw) : in_blocks(0.0, raw);
  });
}

// Most tiles of most outputs have no NaN, and then need no copy.
bool EncodingSink::is_stored_as_it_is(const Box& core, const std::byte* data, const Box& data_box) const {
  const Encoding& e = encoding_;
  if (e.is_scaled() || e.from != e.raw || e.marks.size() != 1) return false;
  const auto is_plain = [&]<class Real>(Real) {
    const Real mark = is_silent_ ? Real{NAN} : raw_value<Real>(e.marks[0]);
    const auto* values = reinterpret_cast<const Real*>(data);
    bool is_found = false;
    for_each_run_of(core, data_box, [&](std::size_t /*to*/, std::size_t from, std::size_t count) {
      for (std::size_t first = 0; first < count && !is_found; first += kEncodedAtOnce)
        is_found = has_nan_or(values + from + first, std::min(kEncodedAtOnce, count - first), mark);
    });
    return !is_found;
  };
  return e.raw == DType::kFloat32 ? is_plain(0.0F) : e.raw == DType::kFloat64 && is_plain(0.0);
}

// The rule of encode_block, which leaves to this sink whatever needs a closer look.
std::optional<Sink::Packer> EncodingSink::packer() const {
  const Encoding& e = encoding_;
  if (size_of(e.raw) >= size_of(e.from)) return std::nullopt;
  if (is_integer(e.from) && is_integer(e.raw) && !e.is_scaled())
    return Packer{Conversion::cast(e.from, Narrowing{.type = e.raw}), &next_};
  const auto bits = [](double value) { return std::bit_cast<std::uint64_t>(value); };
  Conversion conversion = Conversion::cast(e.from, e.is_single ? DType::kFloat32 : DType::kFloat64);
  conversion.steps.emplace_back(Conversion::Step::kPack, e.raw);
  conversion.scale_and_offset = {e.scale, e.offset};
  conversion.factor = is_silent_ && !e.marks.empty() ? to_double(e.marks[0]) : NAN;
  Conversion::Marks& marks = conversion.marks.emplace(Conversion::Marks{});
  marks.least = bits(e.least);
  marks.most = bits(std::nextafter(e.most, HUGE_VAL));
  for (const Number& mark : e.marks)
    marks.values.push_back(is_integer(e.raw) ? raw_value<std::uint64_t>(mark) : bits(to_double(mark)));
  return conversion.suits_a_gpu() ? std::optional(Packer{conversion, &next_}) : std::nullopt;
}

void EncodingSink::write(Index tile, const Box& core, const std::byte* data, const Box& data_box) {
  if (core.empty()) return next_.write(tile, core, data, core);
  if (is_stored_as_it_is(core, data, data_box)) return next_.write(tile, core, data, data_box);
  // Fresh pages for each tile would cost more than encoding it.
  static thread_local Bytes spare;
  const std::size_t width = size_of(encoding_.raw);
  Bytes encoded = std::exchange(spare, {});
  if (encoded.size() < core.count() * width) encoded = Bytes(core.count() * width);
  for_each_run_of(core, data_box, [&](std::size_t to, std::size_t from, std::size_t count) {
    encode(encoded.data() + (to * width), data + (from * size_of(encoding_.from)), count);
  });
  next_.write(tile, core, encoded.data(), core);
  spare = std::move(encoded);
}

}  // namespace ferry::detail
