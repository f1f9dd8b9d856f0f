// One suite for every device. The program's argument after `--` is `cpu` or `cuda`; for the stand-in driver, it is
// `cuda` with the stand-in on the library path.
#pragma once

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <cstring>
#include <vector>

#include "device/device.hpp"

namespace ferry::detail {

Device& device();

/// Compiles CUDA source for the device, and loads it.
std::unique_ptr<Kernel> load_kernel(const std::string& name, const std::string& source, const Strings& symbols = {});

/// A device buffer and its pinned twin.
template <class T>
class Twin {
 public:
  explicit Twin(const std::vector<T>& values)
      : count_(values.size()), host_(device().allocate_host(bytes())), device_(device().allocate(bytes())) {
    std::copy(values.begin(), values.end(), host());
  }

  [[nodiscard]] std::size_t bytes() const { return count_ * sizeof(T); }
  [[nodiscard]] T* host() const { return reinterpret_cast<T*>(host_.get()); }
  [[nodiscard]] std::byte* data() const { return device_.get(); }
  void upload(Stream& stream) const { stream.copy_in(data(), host_.get(), bytes()); }
  void download(Stream& stream) const { stream.copy_out(host_.get(), data(), bytes()); }
  [[nodiscard]] std::vector<T> values() const { return {host(), host() + count_}; }
  std::vector<T> fetch(Stream& stream) const {
    download(stream);
    stream.finish();
    return values();
  }

 private:
  std::size_t count_;
  Buffer host_;
  Buffer device_;
};

template <class... Args>
void launch(Stream& stream, const Kernel& kernel, const Launch& shape, Args... args) {
  std::array<void*, sizeof...(Args)> addresses{static_cast<void*>(&args)...};
  stream.launch(kernel, shape, addresses);
}

/// `data` after the kernel `test(T* data)` of `source` has run on it.
template <class T>
std::vector<T> run_kernel(const std::string& source, const Launch& shape, const std::vector<T>& data) {
  const auto kernel = load_kernel("test", source);
  const Twin<T> twin(data);
  const auto stream = device().make_stream();
  twin.upload(*stream);
  launch(*stream, *kernel, shape, twin.data());
  return twin.fetch(*stream);
}

inline Launch blocks_of(Index grid, Dim3 block, Index shared_bytes = 0) {
  return {{grid, 1, 1}, true, block, shared_bytes};
}

/// `count` values, from their indices.
template <class Make>
auto table(int count, Make make) {
  std::vector<decltype(make(0))> values;
  values.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) values.push_back(make(i));
  return values;
}

}  // namespace ferry::detail
