#include <boost/test/unit_test.hpp>
#include <complex>
#include <numbers>
#include <random>

#include "ops/libraries/chirp_fft.hpp"

namespace ferry::detail::builtin_fft_test {
namespace {

using Exact = std::complex<long double>;

// One bin, from the definition.
Exact bin_of(const std::vector<Exact>& values, Index k, bool is_inverse) {
  const Index n = std::ssize(values);
  Exact sum;
  for (Index j = 0; j < n; ++j) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(j * k % n) / static_cast<double>(n);
    sum += values[j] * Exact(std::polar(1.0, is_inverse ? angle : -angle));
  }
  return sum;
}

// The largest error of some bins, over the size of a typical one.
template <class Real>
double error_of(ops::LineFft& fft, const ops::Transform& transform, int n) {
  std::mt19937 random(n);
  std::normal_distribution<Real> normal;
  std::vector<Exact> values(n);
  for (Exact& value : values) value = {normal(random), transform.is_real && !transform.is_inverse ? 0 : normal(random)};
  for (int k = 0; transform.is_real && transform.is_inverse && 2 * k <= n; ++k)
    values[(n - k) % n] = k == (n - k) % n ? values[k].real() : std::conj(values[k]);

  const bool takes_reals = transform.is_real && !transform.is_inverse;
  const bool gives_reals = transform.is_real && transform.is_inverse;
  std::vector<Real> from;
  for (Index i = 0; i < (gives_reals ? transform.bins(n) : n); ++i) {
    from.push_back(static_cast<Real>(values[i].real()));
    if (!takes_reals) from.push_back(static_cast<Real>(values[i].imag()));
  }
  const Index results = takes_reals ? transform.bins(n) : n;
  std::vector<Real> to(results * (gives_reals ? 1 : 2));
  fft.transform(reinterpret_cast<std::byte*>(to.data()), reinterpret_cast<std::byte*>(from.data()), n);

  long double worst = 0;
  for (Index k = 0; k < results; k += n <= 128 ? 1 : (results / 5) + 1) {
    const Exact found = gives_reals ? Exact(to[k]) : Exact(to[2 * k], to[(2 * k) + 1]);
    if (const auto error = std::abs(found - bin_of(values, k, transform.is_inverse)); !(error <= worst)) worst = error;
  }
  return static_cast<double>(worst) / std::sqrt(n);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(builtin_fft)

// Every radix comes first and last, with and without whole vectors. Primes go by a chirp, and the longest lengths get
// their twiddles from two tables. One object takes them all, as a worker's does.
BOOST_AUTO_TEST_CASE(it_agrees_with_the_definition) {
  std::vector lengths{96, 121, 127, 128, 169, 256, 360, 1000, 1001, 1009, 1024, 2025, 1009, 20000, 32768};
  for (int n = 1; n <= 66; ++n) lengths.push_back(n);
  for (const ops::Transform& transform :
       {ops::Transform{"fft", false, false}, {"ifft", true, false}, {"rfft", false, true}, {"irfft", true, true}}) {
    const auto single = ops::make_builtin_fft(transform, DType::kComplex64);
    const auto precise = ops::make_builtin_fft(transform, DType::kComplex128);
    for (const int n : lengths) {
      BOOST_TEST(error_of<float>(*single, transform, n) < 3e-6, transform.name << " of " << n << " floats");
      BOOST_TEST(error_of<double>(*precise, transform, n) < 1e-14, transform.name << " of " << n << " doubles");
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail::builtin_fft_test
