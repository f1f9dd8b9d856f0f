// Bluestein's method (1970): a transform of any length is a convolution with a chirp, which a longer and smoother
// transform can do.
#include "ops/libraries/chirp_fft.hpp"

#include <bit>
#include <complex>
#include <numbers>

#include "core/bytes.hpp"
#include "core/simd.hpp"
#include "ops/libraries/stockham_fft.hpp"

namespace ferry::detail::ops {
namespace {

Index smooth_length(Index least) {
  const auto power = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(least)));
  return least <= power / 8 * 5 ? power / 8 * 5 : least <= power / 4 * 3 ? power / 4 * 3 : power;
}

// std::complex's product would look for infinities.
template <class Real>
[[gnu::always_inline]] inline void multiply_as(Real* __restrict to, const Real* __restrict a, const Real* __restrict b,
                                               Index count) {
  for (Index i = 0; i < 2 * count; i += 2) {
    to[i] = (a[i] * b[i]) - (a[i + 1] * b[i + 1]);
    to[i + 1] = (a[i] * b[i + 1]) + (a[i + 1] * b[i]);
  }
}
FERRY_SIMD_CLONES void multiply(float* to, const float* a, const float* b, Index count) {
  multiply_as(to, a, b, count);
}
FERRY_SIMD_CLONES void multiply(double* to, const double* a, const double* b, Index count) {
  multiply_as(to, a, b, count);
}

template <class Real>
class ChirpLine final : public LineFft {
 public:
  ChirpLine(const Transform& transform, DType type)
      : transform_(transform),
        direct_(make_stockham_fft(transform, type)),
        forward_(make_stockham_fft({"fft", false, false}, type)),
        inverse_(make_stockham_fft({"ifft", true, false}, type)) {}

  void transform(std::byte* to, std::byte* from, int length) override {
    if (length != length_ && (length == smooth_ || is_smooth(length)))
      return direct_->transform(to, from, smooth_ = length);
    if (length != length_) prepare(length);
    Real* const in = reinterpret_cast<Real*>(from);
    Real* const out = reinterpret_cast<Real*>(to);
    if (transform_.is_real && !transform_.is_inverse) {
      for (Index i = 0; i < 2 * given_; ++i) line(kFirst)[i] = in[i / 2] * line(kChirp)[i];
    } else {
      // The bins that a real signal's spectrum leaves out add as much to the real part again.
      for (Index i = 2; transform_.is_real && i < 2 * ((length_ + 1) / 2); ++i) in[i] *= 2;
      multiply(line(kFirst), in, line(kChirp), given_);
    }
    std::fill(line(kFirst) + (2 * given_), line(kFirst) + (2 * padded_), Real{});
    apply(*forward_, kSecond, kFirst);
    multiply(line(kFirst), line(kSecond), line(kFilter), padded_);
    apply(*inverse_, kSecond, kFirst);
    if (transform_.is_real && transform_.is_inverse) {
      multiply(line(kFirst), line(kSecond), line(kChirp), wanted_);
      for (Index i = 0; i < wanted_; ++i) out[i] = line(kFirst)[2 * i];
      return;
    }
    multiply(out, line(kSecond), line(kChirp), wanted_);
    if (transform_.is_real) out[1] = 0;
    if (transform_.is_real && length % 2 == 0) out[length + 1] = 0;
  }

 private:
  enum Line : std::uint8_t { kChirp, kFilter, kFirst, kSecond, kLines };

  [[nodiscard]] Real* line(Line which) const {
    return reinterpret_cast<Real*>(aligned(room_.data())) + (2 * padded_ * which);
  }

  void apply(LineFft& fft, Line to, Line from) const {
    fft.transform(reinterpret_cast<std::byte*>(line(to)), reinterpret_cast<std::byte*>(line(from)),
                  static_cast<int>(padded_));
  }

  void prepare(Index length) {
    length_ = 0;
    given_ = transform_.is_inverse ? transform_.bins(length) : length;
    wanted_ = transform_.is_inverse ? length : transform_.bins(length);
    padded_ = smooth_length(given_ + wanted_ - 1);
    if (padded_ > INT32_MAX)
      fail("an FFT of the length {} is too long, since that has a prime factor above 13; pad it to a power of two",
           length);
    room_ = Bytes((2 * sizeof(Real) * kLines * padded_) + kAlignment);
    std::fill_n(line(kFirst), 2 * padded_, Real{});
    auto* const chirp = reinterpret_cast<std::complex<Real>*>(line(kChirp));
    auto* const response = reinterpret_cast<std::complex<Real>*>(line(kFirst));
    for (Index i = 0; i < length; ++i) {
      const double turn = std::numbers::pi * static_cast<double>(i * i % (2 * length)) / static_cast<double>(length);
      const std::complex<double> value = std::polar(1.0, transform_.is_inverse ? turn : -turn);
      const auto back = static_cast<std::complex<Real>>(std::conj(value) / static_cast<double>(padded_));
      chirp[i] = static_cast<std::complex<Real>>(value);
      if (i < wanted_) response[i] = back;
      if (i > 0 && i < given_) response[padded_ - i] = back;
    }
    apply(*forward_, kFilter, kFirst);
    length_ = length;
  }

  Transform transform_;
  std::unique_ptr<LineFft> direct_;
  std::unique_ptr<LineFft> forward_;
  std::unique_ptr<LineFft> inverse_;
  int smooth_ = 0;    // The last length that needed no chirp.
  Index length_ = 0;  // That of the chirp.
  Index given_ = 0;
  Index wanted_ = 0;
  Index padded_ = 0;
  Bytes room_;
};

}  // namespace

std::unique_ptr<LineFft> make_builtin_fft(const Transform& transform, DType type) {
  if (type == DType::kComplex64) return std::make_unique<ChirpLine<float>>(transform, type);
  return std::make_unique<ChirpLine<double>>(transform, type);
}

}  // namespace ferry::detail::ops
