// Gravity between all pairs of bodies. A body is x, y, z and its mass times G; a velocity is x, y, z and a spare.
constexpr int kBlock = 128;

// velocity += dt * acceleration, with Plummer softening, which must be above 0.
//   args: [velocity, bodies, bodies.whole, n, n.total, dt, softening]    threads: n    block: 128    split: n
__global__ void __launch_bounds__(kBlock)
    kick(float4* __restrict__ velocity, const float4* __restrict__ bodies, const float4* __restrict__ all, int n,
         int total, float dt, float softening) {
  // The block loads a batch of bodies together, and each thread then meets all of them.
  __shared__ float4 batch[kBlock];
  const int i = blockIdx.x * kBlock + threadIdx.x;
  const float4 self = bodies[min(i, n - 1)];
  float3 pull = {0, 0, 0};
  for (int first = 0; first < total; first += kBlock) {
    batch[threadIdx.x] = first + threadIdx.x < total ? all[first + threadIdx.x] : make_float4(0, 0, 0, 0);
    __syncthreads();
#pragma unroll 8
    for (int j = 0; j < kBlock; ++j) {
      const float3 r = {batch[j].x - self.x, batch[j].y - self.y, batch[j].z - self.z};
      const float inverse = rsqrtf(r.x * r.x + r.y * r.y + r.z * r.z + softening * softening);
      const float strength = batch[j].w * inverse * inverse * inverse;
      pull = {pull.x + r.x * strength, pull.y + r.y * strength, pull.z + r.z * strength};
    }
    __syncthreads();
  }
  if (i >= n) return;
  const float4 v = velocity[i];
  velocity[i] = make_float4(v.x + dt * pull.x, v.y + dt * pull.y, v.z + dt * pull.z, v.w);
}

// position += dt * velocity.
//   args: [bodies, velocity, n, dt]    threads: n    split: n
__global__ void drift(float4* __restrict__ bodies, const float4* __restrict__ velocity, int n, float dt) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const float4 body = bodies[i];
  const float4 v = velocity[i];
  bodies[i] = make_float4(body.x + dt * v.x, body.y + dt * v.y, body.z + dt * v.z, body.w);
}
