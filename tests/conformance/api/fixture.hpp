// The public library, on the device under test.
#pragma once

#include <boost/test/unit_test.hpp>
#include <numeric>

#include "../bench.hpp"
#include "ferry/ferry.hpp"

namespace ferry {

struct OnDevice {
  bool is_gpu = !detail::device().shares_host_memory();
  Device device = is_gpu ? Device::cuda() : Device::cpu();
  Stream stream{device};

  /// 0, 1, 2, ... in C order, on the device.
  template <class T = int>
  Array counting(const Shape& shape, Order order = Order::kC) {
    const Array array = Array::on(device, shape, dtype_of<T>(), order);
    std::vector<T> values(static_cast<std::size_t>(array.size()));
    std::iota(values.begin(), values.end(), T{});
    stream.copy(array, Array::borrow(values.data(), shape));
    stream.sync();
    return array;
  }

  /// Another device, if there is one: a second GPU, or else the CPU.
  [[nodiscard]] std::optional<Device> other() const {
    if (!is_gpu) return std::nullopt;
    return list_devices().size() > 2 ? Device::cuda(1) : Device::cpu();
  }
};

template <class Body>
void expect_error(const std::string& words, Body body, Status status = Status::kBadInput) {
  try {
    body();
  } catch (const Error& error) {
    BOOST_TEST(std::string(error.what()).find(words) != std::string::npos, error.what() << " lacks " << words);
    BOOST_TEST((error.status() == status), error.what());
    return;
  }
  BOOST_ERROR("no error with: " << words);
}

using Ints = std::vector<int>;

}  // namespace ferry

#define REFUSED(words, ...) expect_error(words, [&] { static_cast<void>(__VA_ARGS__); })
