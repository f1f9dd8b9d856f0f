#include "promise/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <utility>

#include "core/element.hpp"

namespace ferry::detail {
namespace {

using Complex = std::complex<double>;

std::string element_text(const Array& array, const std::vector<std::byte>& data, std::size_t index, int digits) {
  const Number number = number_at(data.data(), array.type, index);
  return is_inexact(array.type) ? fmt::format("{:.{}g}", to_double(number), digits) : to_string(number);
}

// An element that cancels to nearly nothing still has the rounding of its terms, for which the mean size stands.
template <class T>
double typical_size(std::span<const T> values) {
  const std::size_t stride = (values.size() >> 16U) | 1U;
  double sum = 0;
  for (std::size_t i = 0; i < values.size(); i += stride) {
    if (const double size = std::abs(cast<Complex>(values[i])); std::isfinite(size))
      sum += size * static_cast<double>(stride) / static_cast<double>(values.size());
  }
  return sum;
}

// Calls `visit(index, gap, scale)` for the elements whose bits differ, until it gives false. All NaNs are alike,
// and infinitely far from any number.
void for_each_gap(DType type, const std::vector<std::byte>& first, const std::vector<std::byte>& second,
                  const std::function<bool(std::size_t, double, double)>& visit) {
  static constexpr std::size_t kBlock = 64;
  if (first == second) return;
  with_type(type, [&]<class T>(T) {
    const std::span a(reinterpret_cast<const T*>(first.data()), first.size() / sizeof(T));
    const std::span b(reinterpret_cast<const T*>(second.data()), a.size());
    const double typical = typical_size(a);
    for (std::size_t i = 0; i < a.size(); ++i) {
      const auto are_equal = [&](std::size_t count) {
        return std::memcmp(&first[i * sizeof(T)], &second[i * sizeof(T)], count * sizeof(T)) == 0;
      };
      while (i % kBlock == 0 && i + kBlock < a.size() && are_equal(kBlock)) i += kBlock;
      if (are_equal(1)) continue;
      const auto x = cast<Complex>(a[i]);
      const auto y = cast<Complex>(b[i]);
      if (std::isnan(std::abs(x)) && std::isnan(std::abs(y))) continue;
      const double gap = std::abs(x - y);
      if (!visit(i, std::isnan(gap) ? INFINITY : gap, std::max(typical, std::min(std::abs(x), std::abs(y))))) return;
    }
  });
}

bool is_within(DType type, double gap, double scale, double tolerance) {
  return is_inexact(type) && std::isfinite(gap) && gap <= tolerance * scale;
}

}  // namespace

double usual_tolerance(DType type, bool is_sum) {
  if (type == DType::kFloat16) return is_sum ? 5e-2 : 2e-3;
  if (type == DType::kFloat32 || type == DType::kComplex64) return is_sum ? 2e-3 : 1e-5;
  return is_sum ? 1e-9 : 1e-13;
}

bool differs(DType type, const std::vector<std::byte>& a, const std::vector<std::byte>& b, double tolerance) {
  bool is_close = true;
  for_each_gap(type, a, b, [&](std::size_t, double gap, double scale) {
    return is_close = is_within(type, gap, scale, tolerance);
  });
  return !is_close;
}

std::optional<std::string> difference(const Array& array, const std::vector<std::byte>& uncut,
                                      const std::vector<std::byte>& cut, double tolerance,
                                      const std::optional<Box>& part) {
  std::size_t wrong = 0;
  std::size_t first = 0;
  for_each_gap(array.type, uncut, cut, [&](std::size_t i, double gap, double scale) {
    if (!is_within(array.type, gap, scale, tolerance) && wrong++ == 0) first = i;
    return true;
  });
  if (wrong == 0) return std::nullopt;
  const int digits = element_text(array, uncut, first, 7) == element_text(array, cut, first, 7) ? 15 : 7;
  return fmt::format("{} of {} elements of '{}' change; at [{}], {} becomes {}", wrong,
                     uncut.size() / size_of(array.type), array.name(),
                     fmt::join(position_in(part.value_or(Box::whole(array.shape)), static_cast<Index>(first)), ", "),
                     element_text(array, uncut, first, digits), element_text(array, cut, first, digits));
}

double mean_difference(DType type, const std::vector<std::byte>& a, const std::vector<std::byte>& b) {
  double sum = 0;
  for_each_gap(type, a, b, [&](std::size_t, double gap, double scale) {
    if (gap > 0) sum += gap < scale ? gap / scale : 1;
    return true;
  });
  return sum * static_cast<double>(size_of(type)) / static_cast<double>(std::max<std::size_t>(1, a.size()));
}

bool is_like_noise(DType type, const std::vector<std::byte>& a, const std::vector<std::byte>& b, double tolerance) {
  Index count = 0;
  Index turns = 0;
  bool was_above = false;
  const auto real_part = [&](const std::vector<std::byte>& data, std::size_t i) {
    return with_type(type, [&]<class T>(T) { return cast<double>(reinterpret_cast<const T*>(data.data())[i]); });
  };
  if (differs(type, a, b, tolerance)) return false;
  for_each_gap(type, a, b, [&](std::size_t i, double, double) {
    const bool is_above = real_part(a, i) > real_part(b, i);
    turns += std::exchange(was_above, is_above) != is_above ? 1 : 0;
    ++count;
    return true;
  });
  return turns >= std::max<Index>(32, count / 50);
}

Index count_off_by_one(DType type, const std::vector<std::byte>& a, const std::vector<std::byte>& b) {
  Index count = 0;
  if (is_inexact(type)) return 0;
  for_each_gap(type, a, b, [&](std::size_t, double gap, double scale) {
    count = gap == 1 && scale >= 16 ? count + 1 : 0;
    return count > 0;
  });
  return count;
}

}  // namespace ferry::detail
