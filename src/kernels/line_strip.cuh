// How kernels share out the lines of arrays of the shape [outer, line, inner], when each line is cut into segments.
#pragma once

namespace fx {

/// One segment of up to kWidth lines that are neighbours along `inner`. The CPU takes those side by side, as vectors.
template <long kWidth>
struct LineStrip {
  long segment;
  long width;

  static long count(long outer, long segments, long inner) { return outer * segments * across(inner); }

  LineStrip(long number, long segments, long inner)
      : segment(number / across(inner) % segments),
        width(kWidth == 1 ? 1 : min(kWidth, inner - number % across(inner) * kWidth)),
        outer_(number / across(inner) / segments),
        left_(number % across(inner) * kWidth),
        inner_(inner) {}

  /// Where element `i` of the first line is, in an array whose lines have that length. The other lines' follow it.
  long position(long length, long i) const { return (outer_ * length + i) * inner_ + left_; }

 private:
  static long across(long inner) { return (inner + kWidth - 1) / kWidth; }

  long outer_, left_, inner_;
};

}  // namespace fx
