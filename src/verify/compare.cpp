#include "verify/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/element.hpp"

namespace ferry::detail {
namespace {

using Complex = std::complex<double>;

std::string element_text(const Array& array, const std::vector<std::byte>& data, std::size_t index) {
  const Number number = number_at(data.data(), array.type, index);
  return is_inexact(array.type) ? fmt::format("{:.7g}", to_double(number)) : to_string(number);
}

}  // namespace

double usual_tolerance(DType type, bool is_sum) {
  if (type == DType::kFloat16) return is_sum ? 5e-2 : 2e-3;
  if (type == DType::kFloat32 || type == DType::kComplex64) return is_sum ? 2e-3 : 1e-5;
  return is_sum ? 1e-9 : 1e-13;
}

std::optional<std::string> difference(const Array& array, const std::vector<std::byte>& uncut,
                                      const std::vector<std::byte>& cut, double tolerance) {
  if (uncut == cut) return std::nullopt;
  const std::size_t count = uncut.size() / size_of(array.type);
  std::vector<std::size_t> wrong;
  with_type(array.type, [&]<class T>(T) {
    const auto* a = reinterpret_cast<const T*>(uncut.data());
    const auto* b = reinterpret_cast<const T*>(cut.data());
    // An element that cancels to nearly nothing still has the rounding of its terms, for which the mean size stands.
    double typical = 0;
    for (std::size_t i = 0; i < count; ++i) {
      if (const double size = std::abs(cast<Complex>(a[i])); std::isfinite(size))
        typical += size / static_cast<double>(count);
    }
    for (std::size_t i = 0; i < count; ++i) {
      const auto x = cast<Complex>(a[i]);
      const auto y = cast<Complex>(b[i]);
      const bool close = std::abs(x - y) <= tolerance * std::max(typical, std::min(std::abs(x), std::abs(y))) ||
                         (std::isnan(std::abs(x)) && std::isnan(std::abs(y)));
      const bool same_bits = std::ranges::equal(std::as_bytes(std::span(a + i, 1)), std::as_bytes(std::span(b + i, 1)));
      if (!same_bits && !(is_inexact(array.type) && close)) wrong.push_back(i);
    }
  });
  if (wrong.empty()) return std::nullopt;
  return fmt::format("{} of {} elements of '{}' change; at [{}], {} becomes {}", wrong.size(), count, array.name(),
                     fmt::join(position_in(Box::whole(array.shape), static_cast<Index>(wrong[0])), ", "),
                     element_text(array, uncut, wrong[0]), element_text(array, cut, wrong[0]));
}

}  // namespace ferry::detail
