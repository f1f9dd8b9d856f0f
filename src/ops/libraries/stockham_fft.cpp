// Stockham's form of the mixed-radix FFT, which goes back and forth between two lines and needs no reordering. A pass
// of radix r sees its input as [r, m, s] and its output as [m, r, s], where s is the product of the radices before it.
// So it takes vectors along s, or along m in the first pass.
#include "ops/libraries/stockham_fft.hpp"

#include <array>
#include <bit>
#include <complex>
#include <cstring>
#include <map>
#include <numbers>

namespace ferry::detail::ops {
namespace stockham {

// A function's vectors are those of the caller's instruction set only if it is inlined.
#define FERRY_INLINE [[gnu::always_inline]] inline
#define FERRY_UNROLL _Pragma("GCC unroll 16")

/// kCount complex numbers in a vector register.
template <class Real, int kCount>
struct Pack {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias.
  typedef Real Vector __attribute__((vector_size(sizeof(Real) * 2 * kCount)));
  using Complex = std::complex<Real>;

  Vector parts;

  FERRY_INLINE static Pack load(const Complex* from) {
    Pack pack;
    std::memcpy(&pack.parts, from, sizeof(Vector));
    return pack;
  }
  FERRY_INLINE void store(Complex* to) const { std::memcpy(static_cast<void*>(to), &parts, sizeof(Vector)); }
  /// Stores each kTogether numbers `stride` after the last.
  template <int kTogether = 1>
  FERRY_INLINE void scatter(Complex* to, Index stride) const {
    scatter<kTogether>(to, stride, std::make_integer_sequence<int, kCount / kTogether>());
  }
  /// Scatters two, whose numbers go side by side. For floats that takes half as many stores.
  FERRY_INLINE void scatter_with(const Pack& next, Complex* to, Index stride) const {
    if constexpr (sizeof(Real) == 4 && kCount > 1) {
      interleaved<0>(next, Places()).template scatter<2>(to, 2 * stride);
      interleaved<1>(next, Places()).template scatter<2>(to + stride, 2 * stride);
    } else {
      scatter(to, stride);
      next.scatter(to + 1, stride);
    }
  }

  FERRY_INLINE Pack operator+(const Pack& other) const { return {parts + other.parts}; }
  FERRY_INLINE Pack operator-(const Pack& other) const { return {parts - other.parts}; }
  FERRY_INLINE Pack operator*(Real factor) const { return {parts * factor}; }
  FERRY_INLINE Pack conjugate() const { return {parts * -signs(Places())}; }
  FERRY_INLINE Pack reversed() const { return shuffled<(2 * kCount) - 2, -1>(Places()); }
  /// Times `i * factor`.
  FERRY_INLINE Pack turned(Real factor) const { return {swapped().parts * (signs(Places()) * factor)}; }
  FERRY_INLINE Pack operator*(const Pack& w) const {
    const Pack re = w.shuffled<0, ~1>(Places());
    const Pack im = w.shuffled<1, ~1>(Places());
    return {(parts * re.parts) + (swapped().parts * (im.parts * signs(Places())))};
  }

 private:
  using Places = std::make_integer_sequence<int, 2 * kCount>;

  FERRY_INLINE Pack swapped() const { return shuffled<1, -1>(Places()); }
  template <int kFlip, int kMask, int... kAt>
  FERRY_INLINE Pack shuffled(std::integer_sequence<int, kAt...> /*places*/) const {
    return {__builtin_shufflevector(parts, parts, ((kAt & kMask) ^ kFlip)...)};
  }
  template <int... kAt>
  FERRY_INLINE static Vector signs(std::integer_sequence<int, kAt...> /*places*/) {
    return Vector{Real{kAt % 2 == 0 ? -1 : 1}...};
  }
  /// The even or the odd numbers of both, in turn.
  template <int kParity, int... kAt>
  FERRY_INLINE Pack interleaved(const Pack& next, std::integer_sequence<int, kAt...> /*places*/) const {
    return {__builtin_shufflevector(parts, next.parts, ((kAt & ~2) + (2 * kParity) + ((kAt & 2) * kCount))...)};
  }
  template <int kFirst, int... kAt>
  FERRY_INLINE auto slice(std::integer_sequence<int, kAt...> /*places*/) const {
    return Pack<Real, sizeof...(kAt) / 2>{__builtin_shufflevector(parts, parts, ((2 * kFirst) + kAt)...)};
  }
  template <int kTogether, int... kPiece>
  FERRY_INLINE void scatter(Complex* to, Index stride, std::integer_sequence<int, kPiece...> /*pieces*/) const {
    (slice<kPiece * kTogether>(std::make_integer_sequence<int, 2 * kTogether>()).store(to + (kPiece * stride)), ...);
  }
};

// A large radix comes first, so that whole vectors fit along s from the second pass on.
constexpr std::array kRadices{8, 4, 13, 11, 7, 5, 3, 2};

/// The powers of exp(2 pi i / n), or of its conjugate. For a large n they come from a coarse table and a fine one,
/// since a sine for each would take several times as long as the transform.
class RootsOfUnity {
 public:
  RootsOfUnity(Index n, bool is_conjugate)
      : shift_(std::max(0, static_cast<int>(std::bit_width(static_cast<std::size_t>(n))) - 14)),
        sign_(is_conjugate ? -1 : 1) {
    for (Index k = 0; k < n; k += Index{1} << shift_) {
      // From an angle of at most pi / 4, so that it is exact on the axes.
      const Index quarters = ((8 * k) + n) / (2 * n);
      std::complex<double> root = std::polar(1.0, angle((4 * k) - (quarters * n), 4 * n));
      for (Index i = 0; i < quarters; ++i) root = {-root.imag(), root.real()};
      coarse_.push_back(root);
    }
    for (Index k = 0; k < Index{1} << shift_; ++k)
      fine_less_one_.emplace_back(-2 * std::pow(std::sin(angle(k, 2 * n)), 2), std::sin(angle(k, n)));
  }

  template <class Real>
  [[nodiscard]] std::complex<Real> power(Index k) const {
    const std::complex<double> coarse = coarse_[k >> shift_];
    const std::complex<double> root = coarse + (coarse * fine_less_one_[k & ((Index{1} << shift_) - 1)]);
    return {static_cast<Real>(root.real()), static_cast<Real>(sign_ * root.imag())};
  }

 private:
  static double angle(Index k, Index n) {
    return 2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
  }

  int shift_;
  double sign_;
  std::vector<std::complex<double>> coarse_;
  std::vector<std::complex<double>> fine_less_one_;
};

template <class Real>
struct Pass {
  int radix;
  Index m;
  Index s;
  std::vector<std::complex<Real>> roots;     ///< Those of the radix.
  std::vector<std::complex<Real>> twiddles;  ///< Of the shape [radix - 1, m].
};

template <class Real>
struct Plan {
  Index length;  ///< Of the complex transform.
  Real sign;
  std::vector<Pass<Real>> passes;
  /// For a real signal of twice the length: the first half of its own roots, times `i * sign`.
  std::vector<std::complex<Real>> real_twiddles;

  Plan(Index count, bool is_inverse, bool is_packed_real) : length(count), sign(is_inverse ? 1 : -1) {
    const Index step = is_packed_real ? 2 : 1;
    const RootsOfUnity roots(step * count, !is_inverse);
    Index rest = count;
    for (const int radix : kRadices) {
      // Two passes of radix 4 are faster than one of 8 and one of 2.
      for (; rest % radix == 0 && (radix != 8 || rest % 32 != 16); rest /= radix) {
        Pass<Real> pass{radix, rest / radix, count / rest, {}, {}};
        for (Index k = 0; k < radix; ++k) pass.roots.push_back(roots.power<Real>(step * k * (count / radix)));
        pass.twiddles.reserve(static_cast<std::size_t>((radix - 1) * pass.m));
        for (Index k = 1; k < radix; ++k) {
          for (Index p = 0; p < pass.m; ++p) pass.twiddles.push_back(roots.power<Real>(step * k * p * pass.s));
        }
        passes.push_back(std::move(pass));
      }
    }
    for (Index k = 0; is_packed_real && k <= count / 2; ++k) {
      const std::complex<Real> root = roots.power<Real>(k);
      real_twiddles.emplace_back(-sign * root.imag(), sign * root.real());
    }
  }
};

/// The transform of kRadix values, in place.
template <int kRadix, class Values, class Real>
FERRY_INLINE void butterfly(Values (&x)[kRadix], const std::complex<Real>* roots, Real sign) {
  constexpr int kHalf = kRadix / 2;
  if constexpr (kRadix % 2 == 0) {
    Values even[kHalf];
    Values odd[kHalf];
    FERRY_UNROLL
    for (int k = 0; k < kHalf; ++k) even[k] = x[2 * k], odd[k] = x[(2 * k) + 1];
    butterfly(even, roots, sign);
    butterfly(odd, roots, sign);
    FERRY_UNROLL
    for (int k = 0; k < kHalf; ++k) {
      constexpr Real kRootHalf = std::numbers::sqrt2_v<Real> / 2;
      const int eighths = 8 * k / kRadix;
      const Values turned = odd[k].turned(sign);
      const Values other = eighths == 0   ? odd[k]
                           : eighths == 2 ? turned
                                          : (eighths == 1 ? turned + odd[k] : turned - odd[k]) * kRootHalf;
      x[k] = even[k] + other;
      x[k + kHalf] = even[k] - other;
    }
  } else if constexpr (kRadix > 1) {
    // Opposite inputs share a cosine and a sine, and so do opposite outputs.
    const Values first = x[0];
    Values sums[kHalf];
    Values differences[kHalf];
    FERRY_UNROLL
    for (int j = 0; j < kHalf; ++j) {
      sums[j] = x[j + 1] + x[kRadix - 1 - j];
      differences[j] = x[j + 1] - x[kRadix - 1 - j];
      x[0] = x[0] + sums[j];
    }
    FERRY_UNROLL
    for (int k = 1; k <= kHalf; ++k) {
      Values cosines = first + (sums[0] * roots[k].real());
      Values sines = differences[0] * roots[k].imag();
      FERRY_UNROLL
      for (int j = 1; j < kHalf; ++j) {
        cosines = cosines + (sums[j] * roots[(j + 1) * k % kRadix].real());
        sines = sines + (differences[j] * roots[(j + 1) * k % kRadix].imag());
      }
      x[k] = cosines + sines.turned(1);
      x[kRadix - k] = cosines - sines.turned(1);
    }
  }
}

template <int kRadix, class Real>
struct Butterflies {
  using Complex = std::complex<Real>;

  Complex* to;
  const Complex* from;
  const Complex* twiddles;
  Index m;
  Index s;
  Real sign;
  Complex roots[kRadix];

  template <class Values>
  FERRY_INLINE void transform(Values (&x)[kRadix], Index at) const {
    FERRY_UNROLL
    for (int k = 0; k < kRadix; ++k) x[k] = Values::load(from + at + (k * m * s));
    butterfly(x, roots, sign);
  }

  /// Those from `p` on, where s is 1.
  template <int kCount>
  FERRY_INLINE void along_m(Index p) const {
    Pack<Real, kCount> x[kRadix];
    transform(x, p);
    FERRY_UNROLL
    for (int k = 1; k < kRadix; ++k) x[k] = x[k] * Pack<Real, kCount>::load(twiddles + ((k - 1) * m) + p);
    FERRY_UNROLL
    for (int k = 1; k < kRadix; k += 2) x[k - 1].scatter_with(x[k], to + (p * kRadix) + k - 1, kRadix);
    if (kRadix % 2 == 1) x[kRadix - 1].scatter(to + (p * kRadix) + kRadix - 1, kRadix);
  }

  /// Those from `q` on, at `p`.
  template <int kCount, bool kHasTwiddles>
  FERRY_INLINE void along_s(Index p, Index q, const Real (&re)[kRadix], const Real (&im)[kRadix]) const {
    Pack<Real, kCount> x[kRadix];
    transform(x, (p * s) + q);
    FERRY_UNROLL
    for (int k = 0; k < kRadix; ++k)
      (kHasTwiddles && k > 0 ? (x[k] * re[k]) + x[k].turned(im[k]) : x[k]).store(to + (((p * kRadix) + k) * s) + q);
  }

  template <int kCount, bool kHasTwiddles>
  FERRY_INLINE void all_along_s(Index p) const {
    // A copy, which the compiler knows that no store can change.
    Real re[kRadix]{};
    Real im[kRadix]{};
    FERRY_UNROLL
    for (int k = 1; k < kRadix; ++k)
      re[k] = twiddles[((k - 1) * m) + p].real(), im[k] = twiddles[((k - 1) * m) + p].imag();
    Index q = 0;
    for (; q + kCount <= s; q += kCount) along_s<kCount, kHasTwiddles>(p, q, re, im);
    for (; q < s; ++q) along_s<1, kHasTwiddles>(p, q, re, im);
  }
};

template <int kRadix, int kCount, class Real>
FERRY_INLINE void run_pass(const Pass<Real>& pass, Real sign, std::complex<Real>* to, const std::complex<Real>* from) {
  Butterflies<kRadix, Real> butterflies{to, from, pass.twiddles.data(), pass.m, pass.s, sign, {}};
  std::copy_n(pass.roots.data(), kRadix, butterflies.roots);
  Index p = 0;
  if (pass.s == 1) {
    for (; p + kCount <= butterflies.m; p += kCount) butterflies.template along_m<kCount>(p);
    for (; p < butterflies.m; ++p) butterflies.template along_m<1>(p);
    return;
  }
  butterflies.template all_along_s<kCount, false>(0);
  for (p = 1; p < butterflies.m; ++p) butterflies.template all_along_s<kCount, true>(p);
}

/// Turns bins `k` on, and their mirror images, from those of a real signal that is taken as a complex one of half the
/// length into its own. With the inverse's twiddles it goes back.
template <int kCount, class Real>
FERRY_INLINE void unpack_bins(const Plan<Real>& plan, std::complex<Real>* bins, Index k, Real scale) {
  using Values = Pack<Real, kCount>;
  std::complex<Real>* const mirror = bins + (plan.length - k - (kCount - 1));
  const Values a = Values::load(bins + k);
  const Values b = Values::load(mirror).reversed().conjugate();
  const Values odd = (a - b) * Values::load(plan.real_twiddles.data() + k);
  ((a + b - odd) * scale).conjugate().reversed().store(mirror);
  ((a + b + odd) * scale).store(bins + k);
}

template <int kCount, class Real>
FERRY_INLINE void unpack_real(const Plan<Real>& plan, std::complex<Real>* bins, Real scale) {
  Index k = 1;
  for (; 2 * (k + kCount - 1) < plan.length; k += kCount) unpack_bins<kCount>(plan, bins, k, scale);
  for (; 2 * k <= plan.length; ++k) unpack_bins<1>(plan, bins, k, scale);
}

template <int kVectorBytes, class Real>
FERRY_INLINE void run_with(const Plan<Real>& plan, std::complex<Real>* to, std::complex<Real>* from) {
  constexpr int kCount = kVectorBytes / sizeof(std::complex<Real>);
  const bool is_real = !plan.real_twiddles.empty();
  if (is_real && plan.sign > 0) {
    from[0] = {from[0].real() + from[plan.length].real(), from[0].real() - from[plan.length].real()};
    unpack_real<kCount>(plan, from, Real{1});
  }
  if (plan.passes.empty()) to[0] = from[0];
  std::complex<Real>* in = from;
  for (const Pass<Real>& pass : plan.passes) {
    // The last pass has no m, so it may work in place.
    std::complex<Real>* const out = in == from || pass.m == 1 ? to : from;
    // clang-format off
    switch (pass.radix) {
      case 2: run_pass<2, kCount>(pass, plan.sign, out, in); break;
      case 3: run_pass<3, kCount>(pass, plan.sign, out, in); break;
      case 4: run_pass<4, kCount>(pass, plan.sign, out, in); break;
      case 5: run_pass<5, kCount>(pass, plan.sign, out, in); break;
      case 7: run_pass<7, kCount>(pass, plan.sign, out, in); break;
      case 8: run_pass<8, kCount>(pass, plan.sign, out, in); break;
      case 11: run_pass<11, kCount>(pass, plan.sign, out, in); break;
      default: run_pass<13, kCount>(pass, plan.sign, out, in);
    }
    // clang-format on
    in = out;
  }
  if (is_real && plan.sign < 0) {
    to[plan.length] = to[0].real() - to[0].imag();
    to[0] = to[0].real() + to[0].imag();
    unpack_real<kCount>(plan, to, Real{0.5});
  }
}

#undef FERRY_INLINE
#undef FERRY_UNROLL

#ifdef __x86_64__
template <class Real>
[[gnu::target("avx2")]] void run_with_avx2(const Plan<Real>& plan, std::complex<Real>* to, std::complex<Real>* from) {
  run_with<32>(plan, to, from);
}
template <class Real>
[[gnu::target("avx512f")]] void run_with_avx512(const Plan<Real>& plan, std::complex<Real>* to,
                                                std::complex<Real>* from) {
  run_with<64>(plan, to, from);
}
#endif

template <class Real>
void run(const Plan<Real>& plan, std::complex<Real>* to, std::complex<Real>* from) {
#ifdef __x86_64__
  // The widest vectors pay only where they divide every s.
  if (plan.length >= 64 && plan.passes[0].radix == 8 && __builtin_cpu_supports("avx512f"))
    return run_with_avx512(plan, to, from);
  if (__builtin_cpu_supports("avx2")) return run_with_avx2(plan, to, from);
#endif
  run_with<16>(plan, to, from);
}

template <class Real>
class SmoothLine final : public LineFft {
 public:
  explicit SmoothLine(const Transform& transform) : transform_(transform) {}

  void transform(std::byte* to, std::byte* from, int length) override {
    const bool is_packed = transform_.is_real && length % 2 == 0;
    const Plan<Real>& plan =
        plans_.try_emplace(length, is_packed ? length / 2 : length, transform_.is_inverse, is_packed).first->second;
    if (transform_.is_real && !is_packed) return transform_odd_real(plan, to, from);
    run(plan, reinterpret_cast<Complex*>(to), reinterpret_cast<Complex*>(from));
  }

 private:
  using Complex = std::complex<Real>;

  // As a complex signal.
  void transform_odd_real(const Plan<Real>& plan, std::byte* to, const std::byte* from) {
    const Index length = plan.length;
    const Index bins = transform_.bins(length);
    room_.resize(static_cast<std::size_t>(2 * length));
    Complex* const in = room_.data();
    Complex* const out = in + length;
    if (transform_.is_inverse) {
      std::copy_n(reinterpret_cast<const Complex*>(from), bins, in);
      for (Index k = bins; k < length; ++k) in[k] = std::conj(in[length - k]);
      run(plan, out, in);
      std::transform(out, out + length, reinterpret_cast<Real*>(to), [](const Complex& z) { return z.real(); });
    } else {
      std::copy_n(reinterpret_cast<const Real*>(from), length, in);
      run(plan, out, in);
      std::copy_n(out, bins, reinterpret_cast<Complex*>(to));
    }
  }

  Transform transform_;
  std::map<int, Plan<Real>> plans_;
  std::vector<Complex> room_;
};

}  // namespace stockham

bool is_smooth(Index length) {
  for (const int radix : stockham::kRadices) {
    while (length % radix == 0) length /= radix;
  }
  return length == 1;
}

std::unique_ptr<LineFft> make_stockham_fft(const Transform& transform, DType type) {
  if (type == DType::kComplex64) return std::make_unique<stockham::SmoothLine<float>>(transform);
  return std::make_unique<stockham::SmoothLine<double>>(transform);
}

}  // namespace ferry::detail::ops
