// Parallel-beam back-projection with linear interpolation. `centre` is the detector column of the rotation axis, which
// lands on pixel (size / 2, size / 2), and `turns` holds the cosine and sine of each angle.
//   args: [slices, sinograms, turns, h, angle, w, y, y.offset, y.total, x, centre]    threads: [x, y, h]    split: [h,
//   y]
// The sinograms have the dims [h, angle, w]. A warp reads neighbouring columns of one projection at a time.
__global__ void backproject(float* __restrict__ slices, const float* __restrict__ sinograms,
                            const float2* __restrict__ turns, int count, int angles, int w, int rows, int first_row,
                            int all_rows, int columns, float centre) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int slice = blockIdx.z * blockDim.z + threadIdx.z;
  if (column >= columns || row >= rows || slice >= count) return;
  const float x = column - columns / 2;
  const float y = all_rows / 2 - (first_row + row);
  const float* projection = sinograms + size_t(slice) * angles * w;
  float sum = 0;
  for (int angle = 0; angle < angles; ++angle, projection += w) {
    const float at = centre + x * turns[angle].x + y * turns[angle].y;
    if (at < 0 || at > w - 1) continue;
    const int left = int(at);
    sum += projection[left] + (at - left) * (projection[min(left + 1, w - 1)] - projection[left]);
  }
  slices[(size_t(slice) * rows + row) * columns + column] = sum * float(M_PI) / angles;
}
