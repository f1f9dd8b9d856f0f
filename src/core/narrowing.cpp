#include "core/narrowing.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>

#include "core/checked.hpp"
#include "core/convert.hpp"
#include "core/element.hpp"
#include "core/promotion.hpp"

namespace ferry::detail {
namespace {

// The least magnitude that rounds to infinity in float16 or float32.
double overflow_of(DType type) { return real_type(type) == DType::kFloat16 ? 65520.0 : 0x1.ffffffp127; }

// The first loop has no exit, so that it is vectorised.
template <class T, class IsHeld>
std::optional<Number> first_not_held(std::span<const T> values, IsHeld is_held) {
  std::size_t held = 0;
  for (const T value : values) held += is_held(value) ? 1 : 0;
  if (held == values.size()) return std::nullopt;
  const T value = *std::ranges::find_if_not(values, is_held);
  if constexpr (std::is_integral_v<T>) {
    return Integer{value};
  } else {
    return cast<double>(value);
  }
}

template <class T>
std::optional<Number> first_refused_integer(const Narrowing& rule, std::span<const T> values) {
  const Bounds bounds = is_inexact(rule.type) ? Bounds{-65519, 65519} : bounds_of(rule.type);
  const auto least = static_cast<T>(std::max<Integer>(bounds.least, std::numeric_limits<T>::min()));
  const auto most = static_cast<T>(std::min<Integer>(bounds.most, std::numeric_limits<T>::max()));
  return first_not_held(values, [=](T value) { return value >= least && value <= most; });
}

template <class T>
std::optional<Number> first_refused_real(const Narrowing& rule, std::span<const T> values) {
  if (is_inexact(rule.type)) {
    if (size_of(real_type(rule.type)) >= sizeof(T)) return std::nullopt;
    return first_not_held(values, [limit = overflow_of(rule.type)](T value) {
      const double magnitude = std::abs(cast<double>(value));
      return !(magnitude >= limit && magnitude < HUGE_VAL);
    });
  }
  const bool drops_fractions = rule.like.empty();
  const bool takes_any = rule.type == DType::kBool && drops_fractions;
  const auto least = static_cast<double>(bounds_of(rule.type).least);
  const auto beyond = static_cast<double>(bounds_of(rule.type).most + 1);
  return first_not_held(values, [=, takes_nan = rule.fill.has_value()](T stored) {
    const auto value = cast<double>(stored);
    const double whole = std::trunc(value);
    return std::isnan(value) ? takes_nan
                             : takes_any || (whole >= least && whole < beyond && (drops_fractions || whole == value));
  });
}

template <class Real>
std::optional<Number> first_refused_complex(const Narrowing& rule, std::span<const std::complex<Real>> values) {
  const auto has_imaginary_part = [](const std::complex<Real>& value) { return value.imag() != 0; };
  if (!is_complex(rule.type) && rule.type != DType::kBool) {
    if (const auto found = std::ranges::find_if(values, has_imaginary_part); found != values.end()) {
      throw Error(Status::kFailed, rule.place,
                  fmt::format("'{}' is {}, and cannot hold {}{:+}j; take real(...) or abs(...) in a compute step",
                              rule.array, name_of(rule.type), found->real(), found->imag()));
    }
  }
  return first_refused_real(rule, std::span(reinterpret_cast<const Real*>(values.data()), 2 * values.size()));
}

}  // namespace

Bounds bounds_of(DType type) {
  const std::size_t bits = type == DType::kBool ? 1 : 8 * size_of(type);
  const Integer count = Integer{1} << bits;
  return kind_of(type) == Kind::kSigned ? Bounds{-count / 2, (count / 2) - 1} : Bounds{0, count - 1};
}

bool Narrowing::is_needed_for(DType from) const {
  if (from == type || from == DType::kBool) return false;
  if (is_inexact(from)) return category(type) < category(from) || size_of(real_type(type)) < size_of(real_type(from));
  if (is_inexact(type)) return type == DType::kFloat16 && !Bounds{-65519, 65519}.includes(bounds_of(from));
  return (type != DType::kBool || !like.empty()) && !bounds_of(type).includes(bounds_of(from));
}

bool Narrowing::corrects(DType from) const {
  return is_needed_for(from) && (category(type) < 2 || (is_complex(from) && !is_complex(type)));
}

void Narrowing::convert(std::byte* to, const std::byte* from, DType from_type, std::size_t count) const {
  const auto first_refused = [&]<class T>(T) {
    const std::span values(reinterpret_cast<const T*>(from), count);
    if constexpr (kIsComplex<T>) {
      return first_refused_complex(*this, values);
    } else if constexpr (std::is_integral_v<T>) {
      return first_refused_integer(*this, values);
    } else {
      return first_refused_real(*this, values);
    }
  };
  if (const auto value = is_needed_for(from_type) ? with_type(from_type, first_refused) : std::nullopt)
    throw Error(Status::kFailed, place, complaint(*value, from_type));
  detail::convert(to, type, from, from_type, count);
  if (!fill || !is_inexact(from_type)) return;
  const Element mark = checked(to_element(*fill, type));
  const std::size_t width = size_of(type);
  with_type(from_type, [&]<class T>(T) {
    for (std::size_t i = 0; i < count; ++i) {
      if (std::isnan(cast<double>(reinterpret_cast<const T*>(from)[i])))
        std::memcpy(to + (i * width), mark.bytes.data(), width);
    }
  });
}

std::string Narrowing::complaint(const Number& value, DType from) const {
  const double real = to_double(value);
  const bool is_narrow = is_inexact(from) && size_of(real_type(from)) <= sizeof(float);
  const std::string text = std::isnan(real) ? "NaN"
                           : is_narrow      ? fmt::format("{}", static_cast<float>(real))
                                            : to_string(value);
  const std::string remedy =
      is_input ? "leave its 'dtype' out, or give it one that can"
      : std::isnan(real)
          ? "give it a floating-point 'dtype', or give an output a '_FillValue' in 'attrs' for NaN to become"
      : like.empty() ? "give it a wider 'dtype', or clip the value"
                     : fmt::format("give it a 'dtype' of its own, or cast the value, as in {}(...)", name_of(type));
  return fmt::format("'{}' is {}{}, and cannot hold {}; {}", array, name_of(type),
                     like.empty() ? "" : fmt::format(", like '{}'", like), text, remedy);
}

}  // namespace ferry::detail
