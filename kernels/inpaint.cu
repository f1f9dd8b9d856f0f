// Fills in what a detector has not measured: pixels that are NaN, and whole views of a scan.
//   inpaint         args: [out, frames, angle, h, w, otherwise]   threads: [w, h, angle]   split: angle
//   nearest_views   args: [nearest, radians, is_seen, angle]      threads: angle
#include <assert.h>

struct Neighbour {
  int distance;  // 0 if there is none.
  float value;
  float slope;  // Away from the gap; NaN if that is not known.
};

// The first number on a ray, within `reach` steps. The steps grow, so that a large dead area costs little.
__device__ Neighbour neighbour(const float* frame, int h, int w, int y, int x, int down, int right, float reach) {
  const auto is_inside = [&](int steps) {
    return unsigned(y + steps * down) < unsigned(h) && unsigned(x + steps * right) < unsigned(w);
  };
  const auto at = [&](int steps) { return frame[size_t(y + steps * down) * w + (x + steps * right)]; };
  for (int steps = 1; steps < reach && is_inside(steps); steps += 1 + steps / 32) {
    if (!isnan(at(steps))) return {steps, at(steps), is_inside(steps + 1) ? at(steps + 1) - at(steps) : NAN};
  }
  return {0, 0, 0};
}

// A line, bent as the slopes on both sides say. Across a wide gap those would only add their noise.
__device__ float between(Neighbour a, Neighbour b) {
  const int gap = a.distance + b.distance;
  const float line = (a.value * b.distance + b.value * a.distance) / gap;
  const float sag = (a.slope + b.slope) / (gap + 1) * a.distance * b.distance / 2;
  if (gap > 6 || isnan(sag)) return line;
  return line - copysignf(fminf(fabsf(sag), fabsf(line) / 2), sag);  // So a transmission stays positive.
}

// Along the row, the column or the diagonal on which the gap is the narrowest.
__device__ __noinline__ float interpolated(const float* frame, int h, int w, int y, int x, float otherwise) {
  const int downs[] = {0, 1, 1, 1}, rights[] = {1, 0, 1, -1};
  const float lengths[] = {0.5f, 1, 1.5f, 1.5f};  // Of a step. A row is preferred, since it stays in one slice.
  float narrowest = INFINITY, value = otherwise;
  for (int line = 0; line < 4; ++line) {
    const float reach = narrowest / lengths[line];
    const Neighbour a = neighbour(frame, h, w, y, x, downs[line], rights[line], reach);
    const Neighbour b = neighbour(frame, h, w, y, x, -downs[line], -rights[line], reach);
    const bool has_both = a.distance > 0 && b.distance > 0;
    const float width = lengths[line] * (a.distance + b.distance) * (has_both ? 1 : 4);
    if (width == 0 || width >= narrowest) continue;
    narrowest = width;
    value = has_both ? between(a, b) : a.distance > 0 ? a.value : b.value;
  }
  return value;
}

// A pixel with no number in its row, its column or its diagonals becomes `otherwise`.
__global__ void inpaint(float* __restrict__ out, const float* __restrict__ frames, int count, int h, int w,
                        float otherwise) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const int frame = blockIdx.z * blockDim.z + threadIdx.z;
  if (x >= w || y >= h || frame >= count) return;
  const size_t first = size_t(frame) * h * w, at = first + size_t(y) * w + x;
  out[at] = isnan(frames[at]) ? interpolated(frames + first, h, w, y, x, otherwise) : frames[at];
}

// For each view its own index if it was seen, or else that of the nearest one that was.
__global__ void nearest_views(int* nearest, const double* radians, const bool* is_seen, int count) {
  const int view = blockIdx.x * blockDim.x + threadIdx.x;
  if (view >= count) return;
  int best = is_seen[view] ? view : -1;
  for (int other = 0; !is_seen[view] && other < count; ++other) {
    if (is_seen[other] && (best < 0 || cos(radians[other] - radians[view]) > cos(radians[best] - radians[view])))
      best = other;
  }
  assert(best >= 0 && "no pixel is valid: the flats and the data must be above the darks, and not saturated");
  nearest[view] = best;
}
