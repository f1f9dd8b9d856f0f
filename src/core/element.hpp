// The C++ type behind each DType, for code that loops over elements.
#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "core/dtype.hpp"
#include "core/half.hpp"

namespace ferry::detail {

struct Half {
  std::uint16_t bits;
};

template <class T>
inline constexpr bool kIsComplex = std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

/// One value converted as NumPy's `astype` converts it.
template <class To, class From>
To cast(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<From, Half>) {
    return cast<To>(half_to_float(value.bits));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != From{};
  } else if constexpr (kIsComplex<From> && kIsComplex<To>) {
    return To(value);
  } else if constexpr (kIsComplex<From>) {
    return cast<To>(value.real());
  } else if constexpr (kIsComplex<To>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (std::is_same_v<To, Half>) {
    return Half{half_from_double(static_cast<double>(value))};
  } else if constexpr (std::is_floating_point_v<From> && std::is_unsigned_v<To>) {
    // Negative values wrap, whichever instructions the compiler picks.
    return value < 0 ? static_cast<To>(static_cast<std::int64_t>(value))
                     : static_cast<To>(static_cast<std::uint64_t>(value));
  } else {
    return static_cast<To>(value);
  }
}

/// Calls `body` with a zero of the C++ type that `type` stands for.
template <class Body>
decltype(auto) with_type(DType type, Body&& body) {
  // clang-format off
  switch (type) {
    case DType::kBool: return body(bool{});
    case DType::kInt8: return body(std::int8_t{});
    case DType::kInt16: return body(std::int16_t{});
    case DType::kInt32: return body(std::int32_t{});
    case DType::kInt64: return body(std::int64_t{});
    case DType::kUint8: return body(std::uint8_t{});
    case DType::kUint16: return body(std::uint16_t{});
    case DType::kUint32: return body(std::uint32_t{});
    case DType::kUint64: return body(std::uint64_t{});
    case DType::kFloat16: return body(Half{});
    case DType::kFloat32: return body(float{});
    case DType::kFloat64: return body(double{});
    case DType::kComplex64: return body(std::complex<float>{});
    case DType::kComplex128: break;
  }
  // clang-format on
  return body(std::complex<double>{});
}

}  // namespace ferry::detail
