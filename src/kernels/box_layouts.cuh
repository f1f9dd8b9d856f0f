// The arguments of the kernels that the engine launches by itself, between a pass's steps. Ferry includes this too.
#pragma once

namespace fx {

/// Axes of length 1 are left out. Axis 0 is the fastest, and offsets and strides count elements.
inline constexpr int kMaxBoxAxes = 8;

/// See merge_totals.cuh.
struct MergeLayout {
  struct Side {
    long long stride, first, end;  ///< It has the positions from `first` to `end` of the axis.
  };
  struct Axis {
    long long length, to_stride;
    Side left, right;
  };
  long long count, to_at, left_at, right_at;
  int has_left, has_right, rank;
  Axis axes[kMaxBoxAxes];
};

/// See pick_elements.cuh. An element's position is `position_at` and the sum over its axes.
struct PickLayout {
  struct Axis {
    long long length, to_stride, from_stride, position_stride;
  };
  struct Picked {
    long long size, stride;
  };
  long long count, to_at, from_at, position_at;
  long long first;  ///< Of the picked axis, in `from`. What comes before it in the array follows the array's end.
  int boundary;     ///< As fx::Boundary, or -1 if the position is that of a place.
  int element_bytes, rank, picked_rank;
  Axis axes[kMaxBoxAxes];
  Picked picked[kMaxBoxAxes];
};

/// See list_places.cuh.
struct PlacesLayout {
  static constexpr int kMaxSlabs = 128;
  static constexpr int kThreads = 256;

  struct Slab {
    long long at, length;  ///< In the mask's buffer.
    long long before;      ///< Where its first place goes, which may be before the result's start.
  };
  long long first_place;  ///< Of the buffer's first element.
  long long count;        ///< Of the result.
  Slab slabs[kMaxSlabs];
};

/// See deal_runs.cuh. The result is a box of [outer axes..., line].
struct DealLayout {
  static constexpr int kMaxFan = 512;
  static constexpr int kThreads = 128;

  struct Axis {
    long long length, from_stride;
  };
  long long from_at;        ///< Of the box's first line.
  long long line_length;    ///< In the array.
  long long first, length;  ///< The box's part of each line.
  long long run, fan, block;
  long long piece;  ///< What one block of threads takes, of a `block`.
  int key_bytes, item_bytes, rank;
  Axis axes[kMaxBoxAxes];
};

/// A GPU and the host give NaNs different signs and payloads. This gives NumPy's for any of them.
template <class Bits>
constexpr Bits with_plain_nan(Bits bits) {
  constexpr int kFraction = sizeof(Bits) == 2 ? 10 : sizeof(Bits) == 4 ? 23 : 52;
  constexpr Bits kMagnitude = Bits(~Bits(0)) >> 1;
  constexpr Bits kInfinity = kMagnitude >> kFraction << kFraction;
  return (bits & kMagnitude) > kInfinity ? Bits(kInfinity | Bits(1) << (kFraction - 1)) : bits;
}

}  // namespace fx
