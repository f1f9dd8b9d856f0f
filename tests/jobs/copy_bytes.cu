// It serves every type and rank, so that it is compiled once.
__global__ void copy_bytes(void* to, const void* from, long bytes) {
  for (long i = 0; i < bytes; ++i) static_cast<char*>(to)[i] = static_cast<const char*>(from)[i];
}
