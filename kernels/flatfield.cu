// Detector counts to attenuation: -log(max((frames - dark) / (flat - dark), least)).
//   args: [out, frames, dark, flat, angle, h * w, least]    threads: [h * w, angle]    split: [angle, h]
template <class Count>
__global__ void flatfield(float* __restrict__ out, const Count* __restrict__ frames, const float* __restrict__ dark,
                          const float* __restrict__ flat, int count, int pixels, float least) {
  const int pixel = blockIdx.x * blockDim.x + threadIdx.x;
  const int frame = blockIdx.y * blockDim.y + threadIdx.y;
  if (frame >= count) return;
  const size_t first = size_t(frame) * pixels;
  if (pixel < pixels) {
    out[first + pixel] = -logf(fmaxf((frames[first + pixel] - dark[pixel]) / (flat[pixel] - dark[pixel]), least));
  }
}
