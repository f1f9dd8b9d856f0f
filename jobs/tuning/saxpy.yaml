# A CUDA kernel's block size, and how many elements each thread takes. Run sample-data.yaml first.
inputs:
  x: {file: sample.h5, dims: [n]}
  y: {file: sample.h5, dims: [n]}
outputs:
  z: {file: saxpy.h5, like: x}
steps:
  - kernel: saxpy
    code: |
      __global__ void saxpy(float* z, float a, const float* x, const float* y, int n) {
        const long first = 1L * blockIdx.x * block_size_x * per_thread + threadIdx.x;
        for (int k = 0; k < per_thread; ++k) {
          const long i = first + k * block_size_x;
          if (i < n) z[i] = a * x[i] + y[i];
        }
      }
    args: [z, 2.5, x, y, n]
    grid: ceil(n / (block_size_x * per_thread))
    split: n
    tuned: saxpy-tuned.json
    tune:
      params: {block_size_x: [256, 64, 128, 512, 1024], per_thread: [1, 2, 4]}
