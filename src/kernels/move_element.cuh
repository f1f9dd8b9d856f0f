// Elements whose size is an argument, so that one kernel serves every type.
#pragma once

namespace fx {

struct alignas(16) Bytes16 {
  unsigned long long words[2];
};

__device__ inline void move_element(void* to, long long to_at, const void* from, long long from_at, int bytes) {
  const auto move = [&](auto word) {
    static_cast<decltype(word)*>(to)[to_at] = static_cast<const decltype(word)*>(from)[from_at];
  };
  if (bytes == 1) move(char());
  if (bytes == 2) move(short());
  if (bytes == 4) move(int());
  if (bytes == 8) move(0LL);
  if (bytes == 16) move(Bytes16());
}

}  // namespace fx
