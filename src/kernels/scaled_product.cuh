// A product that cannot overflow or underflow on its way: its total is a mantissa and an exponent.
#pragma once

#include <ferry/compute.h>

namespace fx {

struct ScaledProduct {
  /// The mantissa and the exponent, in the room of a complex number so that an array can hold them.
  using Total = Complex<double>;

  static Total identity() { return {1, 0}; }

  static Total of(double value) {
    int exponent = 0;
    const double mantissa = isfinite(value) ? frexp(value, &exponent) : value;
    return {mantissa, double(exponent)};
  }

  static Total merge(Total a, Total b) {
    const Total both = of(a.re * b.re);
    return {both.re, a.im + b.im + both.im};
  }

  static double value(Total total) { return ldexp(total.re, int(minimum(maximum(total.im, -4096.0), 4096.0))); }
};

}  // namespace fx
