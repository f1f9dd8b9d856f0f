// A copy between any two layouts of up to four axes. A thread takes one word at a time, in a grid-stride loop.
#pragma once

namespace fx {

/// Each axis has a length, and a stride in bytes on either side. Axis 0 is the fastest.
template <class Word>
__global__ void copy_strided(char* to, const char* from, long long count, long long length0, long long to0,
                             long long from0, long long length1, long long to1, long long from1, long long length2,
                             long long to2, long long from2, long long /*length3*/, long long to3, long long from3) {
  for (long long i = long(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += long(gridDim.x) * blockDim.x) {
    const long long a = i % length0, b = i / length0 % length1, c = i / length0 / length1 % length2;
    const long long d = i / length0 / length1 / length2;
    *reinterpret_cast<Word*>(to + a * to0 + b * to1 + c * to2 + d * to3) =
        *reinterpret_cast<const Word*>(from + a * from0 + b * from1 + c * from2 + d * from3);
  }
}

}  // namespace fx
