// The plain OpenMP program that jobs/jacobi.yaml is compared with. It reads and writes raw float32.
// Usage: jacobi_openmp IN OUT SIDE ROUNDS
#include <fstream>
#include <string>
#include <vector>

namespace {

void sweep(float* __restrict next, const float* __restrict now, long side) {
#pragma omp parallel for
  for (long y = 1; y < side - 1; ++y) {
    for (long i = (y * side) + 1; i < ((y + 1) * side) - 1; ++i) {
      next[i] = 0.25F * (now[i - side] + now[i + side] + now[i - 1] + now[i + 1]);
    }
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const long side = std::stol(argv[3]);
  std::vector<float> u(side * side);
  std::ifstream(argv[1]).read(reinterpret_cast<char*>(u.data()), side * side * 4);
  std::vector<float> v = u;
  for (long round = std::stol(argv[4]); round > 0; --round) {
    sweep(v.data(), u.data(), side);
    sweep(u.data(), v.data(), side);
  }
  std::ofstream(argv[2]).write(reinterpret_cast<const char*>(u.data()), side * side * 4);
}
