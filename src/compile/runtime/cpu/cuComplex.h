// CUDA's complex numbers for the CPU device.
#pragma once

typedef float2 cuFloatComplex;
typedef double2 cuDoubleComplex;
typedef cuFloatComplex cuComplex;

// `f` is the suffix of the single-precision names.
#define FERRY_COMPLEX(Complex, Real, f)                                                                     \
  inline Complex make_##Complex(Real real, Real imag) { return {real, imag}; }                              \
  inline Real cuCreal##f(Complex z) { return z.x; }                                                         \
  inline Real cuCimag##f(Complex z) { return z.y; }                                                         \
  inline Real cuCabs##f(Complex z) { return hypot##f(z.x, z.y); }                                           \
  inline Complex cuConj##f(Complex z) { return {z.x, -z.y}; }                                               \
  inline Complex cuCadd##f(Complex a, Complex b) { return {a.x + b.x, a.y + b.y}; }                         \
  inline Complex cuCsub##f(Complex a, Complex b) { return {a.x - b.x, a.y - b.y}; }                         \
  inline Complex cuCmul##f(Complex a, Complex b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
  inline Complex cuCfma##f(Complex a, Complex b, Complex c) { return cuCadd##f(cuCmul##f(a, b), c); }       \
  inline Complex cuCdiv##f(Complex a, Complex b) {                                                          \
    const Real length = cuCabs##f(b); /* Dividing by it twice keeps the square from overflowing. */         \
    const Complex turned = cuCmul##f(a, {b.x / length, -b.y / length});                                     \
    return {turned.x / length, turned.y / length};                                                          \
  }
FERRY_COMPLEX(cuFloatComplex, float, f)
FERRY_COMPLEX(cuDoubleComplex, double, )

inline cuComplex make_cuComplex(float real, float imag) { return {real, imag}; }
inline cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex z) { return {z.x, z.y}; }
inline cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex z) { return {float(z.x), float(z.y)}; }
