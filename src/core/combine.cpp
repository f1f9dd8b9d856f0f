#include "core/combine.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/element.hpp"

namespace ferry::detail {
namespace {

template <ReduceOp kOp, class T>
T apply(T a, T b) {
  if constexpr (std::is_same_v<T, Half>) {
    return cast<Half>(apply<kOp>(cast<double>(a), cast<double>(b)));
  } else if constexpr (std::is_same_v<T, bool>) {
    return kOp == ReduceOp::kMin ? a && b : a || b;
  } else if constexpr (kOp == ReduceOp::kProduct && std::is_integral_v<T>) {
    return static_cast<T>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
  } else if constexpr (kOp == ReduceOp::kProduct) {
    return a * b;
  } else if constexpr (kOp == ReduceOp::kSum && std::is_integral_v<T>) {
    return static_cast<T>(static_cast<std::make_unsigned_t<T>>(a) + static_cast<std::make_unsigned_t<T>>(b));
  } else if constexpr (kOp == ReduceOp::kSum || kIsComplex<T>) {  // Jobs are refused an order on complex numbers.
    return a + b;
  } else if constexpr (std::is_integral_v<T>) {
    return kOp == ReduceOp::kMin ? std::min(a, b) : std::max(a, b);
  } else {
    if (std::isnan(a) || std::isnan(b)) return std::numeric_limits<T>::quiet_NaN();
    const bool a_is_lower = a < b || (a == b && std::signbit(a));
    return a_is_lower == (kOp == ReduceOp::kMin) ? a : b;
  }
}

template <ReduceOp kOp>
void combine_runs(DType type, std::byte* to, const std::byte* from, const Runs& runs) {
  with_type(type, [&]<class T>(T) {
    runs.for_each([&](std::size_t to_at, std::size_t from_at) {
      auto* a = reinterpret_cast<T*>(to + to_at);
      const auto* b = reinterpret_cast<const T*>(from + from_at);
      std::transform(a, a + (runs.bytes / sizeof(T)), b, a, [](T x, T y) { return apply<kOp>(x, y); });
    });
  });
}

// The pairwise update of Chan, Golub and LeVeque (1979).
void combine_moments(std::byte* to, const std::byte* from, const Runs& runs) {
  struct Moments {
    double count, mean, squares;
  };
  runs.for_each([&](std::size_t to_at, std::size_t from_at) {
    auto* first = reinterpret_cast<Moments*>(to + to_at);
    std::transform(first, first + (runs.bytes / sizeof(Moments)), reinterpret_cast<const Moments*>(from + from_at),
                   first, [](Moments a, Moments b) {
                     const double gap = b.mean - a.mean;
                     const double step = gap * (b.count / std::max(1.0, a.count + b.count));
                     return Moments{a.count + b.count, a.mean + step, a.squares + b.squares + (gap * a.count * step)};
                   });
  });
}

}  // namespace

std::string_view name_of(ReduceOp op) {
  constexpr std::array kNames{"sum", "min", "max", "product", "variance"};
  return kNames.at(static_cast<std::size_t>(op));
}

Element identity_of(ReduceOp op, DType type) {
  Element element;
  if (op == ReduceOp::kSum || op == ReduceOp::kMoments) return element;
  if (op == ReduceOp::kProduct) return to_element(Integer{1}, type).value();
  with_type(type, [&]<class T>(T value) {
    if constexpr (std::is_integral_v<T>) {
      value = op == ReduceOp::kMin ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
    } else {
      value = cast<T>((op == ReduceOp::kMin ? 1 : -1) * std::numeric_limits<double>::infinity());
    }
    std::memcpy(element.bytes.data(), &value, sizeof value);
  });
  return element;
}

void combine(ReduceOp op, DType type, std::byte* to, const Box& to_box, const std::byte* from, const Box& from_box) {
  const Runs runs(intersect(to_box, from_box), to_box, from_box, size_of(type));
  if (op == ReduceOp::kSum) combine_runs<ReduceOp::kSum>(type, to, from, runs);
  if (op == ReduceOp::kMin) combine_runs<ReduceOp::kMin>(type, to, from, runs);
  if (op == ReduceOp::kProduct) combine_runs<ReduceOp::kProduct>(type, to, from, runs);
  if (op == ReduceOp::kMoments) combine_moments(to, from, runs);
  if (op == ReduceOp::kMax) combine_runs<ReduceOp::kMax>(type, to, from, runs);
}

}  // namespace ferry::detail
