// Devices, streams, events and buffers.
#include <thread>

#include "fixture.hpp"

namespace ferry {

BOOST_FIXTURE_TEST_SUITE(buffers, OnDevice)

BOOST_AUTO_TEST_CASE(devices_are_listed_and_opened_once) {
  const std::vector<DeviceInfo> all = list_devices();
  BOOST_TEST(all.back().name == "cpu");
  BOOST_TEST(Device::best().info().name == all.front().name);
  BOOST_TEST(device.info().is_gpu == is_gpu);
  BOOST_TEST(device.info().arch.starts_with("sm_") == is_gpu);
  BOOST_TEST((device.free_bytes() > 0 && device.free_bytes() <= device.info().memory_bytes));
  BOOST_TEST((stream.device() == (is_gpu ? Device::cuda(0) : Device::cpu())));
  REFUSED("no GPU 99", Device::cuda(99));
}

BOOST_AUTO_TEST_CASE(types_have_numpys_names) {
  BOOST_TEST(name_of(dtype_of<unsigned short>()) == "uint16");
  BOOST_TEST(name_of(dtype_of<long long>()) == "int64");
  BOOST_TEST(size_of(dtype_of<std::complex<float>>()) == 8U);
}

BOOST_AUTO_TEST_CASE(a_buffer_has_the_alignment_asked_for) {
  for (const std::size_t alignment : {1, 256, 4096, 1 << 20}) {
    const Buffer buffer = Buffer::on(device, 100, alignment);
    BOOST_TEST(reinterpret_cast<std::uintptr_t>(buffer.data()) % alignment == 0U);
    stream.fill(buffer, 0, buffer.size(), std::byte{7});
    BOOST_TEST(stream.read<int>(Array(buffer, {100}, DType::kUint8)) == Ints(100, 7));
  }
  REFUSED("power of two", Buffer::on(device, 1, 48));
  REFUSED("cannot have", Buffer::on(device, SIZE_MAX));
  BOOST_TEST(Buffer().size() == 0U);
}

BOOST_AUTO_TEST_CASE(bytes_go_between_all_kinds_of_memory_in_order) {
  const auto kinds = [&] {
    return std::vector{Buffer::on(device, 16),
                       Buffer::host(16),
                       Buffer::pinned(device, 16),
                       Buffer::mapped(device, 16),
                       Buffer::pinned(device, 16, {.portable = true, .write_combined = true}),
                       Buffer::managed(device, 16)};
  };
  for (const Buffer& to : kinds()) {
    for (const Buffer& from : kinds()) {
      stream.fill(to, 0, 16, std::byte{1});
      stream.fill(from, 0, 16, std::byte{2});
      stream.fill(from, 6, 2, std::byte{3});
      stream.copy(to, 1, from, 5, 4);
      stream.fill(from, 0, 16, std::byte{4});
      BOOST_TEST(stream.read<int>(Array(to, {7}, DType::kUint8)) == (Ints{1, 2, 3, 3, 2, 1, 1}));
    }
    BOOST_TEST(to.device().has_value() == (to.memory() != Memory::kHost));
  }
}

BOOST_AUTO_TEST_CASE(a_long_copy_from_ordinary_memory_arrives_whole) {
  const Ints values = detail::table(5'000'001, [](int i) { return i * 7; });
  const Array array = Array::on(device, {std::ssize(values)}, DType::kInt32);
  stream.copy(array, Array::borrow(values.data(), array.shape()));
  BOOST_TEST((stream.read<int>(array) == values));
}

BOOST_AUTO_TEST_CASE(overlapping_ranges_are_read_first) {
  const Array array = counting({6});
  stream.copy(array.buffer(), 4, array.buffer(), 0, 16);
  BOOST_TEST(stream.read<int>(array) == (Ints{0, 0, 1, 2, 3, 5}));
}

BOOST_AUTO_TEST_CASE(a_range_outside_a_buffer_is_refused) {
  const Buffer buffer = Buffer::on(device, 8);
  REFUSED("outside a buffer of 8", stream.copy(buffer, 4, Buffer::host(8), 0, 5));
  REFUSED("outside", stream.copy(buffer, 0, buffer, SIZE_MAX, 2));
  REFUSED("outside", stream.fill(buffer, 9, 0, {}));
  stream.copy(buffer, 8, buffer, 8, 0);
}

BOOST_AUTO_TEST_CASE(what_belongs_to_another_device_is_refused) {
  const Device far = other().value_or(device);
  if (far == device) return;  // The CPU is the only device here.
  const Buffer mine = Buffer::on(device, 4);
  REFUSED("belongs to", stream.copy(mine, 0, Buffer::on(far, 4), 0, 4));
  REFUSED("belongs to", stream.fill(Buffer::pinned(far, 4), 0, 4, {}));
  REFUSED("another device", stream.wait(Stream(far).record()));
  REFUSED("different devices", stream.record().seconds_since(Stream(far).record()));
  REFUSED("another device",
          stream.invoke(Library::from_source(far, "__global__ void k() {}").kernel("k"), {.threads = 1}));
  const Array portable(Buffer::pinned(far, 4, {.portable = true}), {}, DType::kInt32);
  *static_cast<int*>(portable.data()) = 5;
  stream.copy(mine, 0, portable.buffer(), 0, 4);
  BOOST_TEST(stream.read<int>(Array(mine, {}, DType::kInt32)) == Ints{5});
}

BOOST_AUTO_TEST_CASE(memory_lives_while_a_stream_needs_it) {
  const Array result = Array::host({1000}, DType::kInt32);
  for (int i = 0; i < 1000; ++i) {  // More than a stream keeps track of without waiting.
    const Array gone = Array::on(device, {}, DType::kInt32);
    stream.fill(gone, i);
    stream.copy(result.index(0, i), gone);
  }
  BOOST_TEST(stream.read<int>(result) == detail::table(1000, [](int i) { return i; }));
}

BOOST_AUTO_TEST_CASE(a_pointer_is_released_and_adopted_without_a_copy) {
  Array array = counting({3});
  const void* address = array.data();
  {
    const Array view = array.index(0, 1);
    REFUSED("cannot be released", array.release());
  }
  Pointer pointer = array.release();
  BOOST_TEST((pointer.get() == address && array.size() == 0));
  Buffer adopted = Buffer::adopt(device, Memory::kDevice, std::move(pointer), 12);
  BOOST_TEST(stream.read<int>(Array(adopted, {3}, DType::kInt32)) == (Ints{0, 1, 2}));
  BOOST_TEST(adopted.release().get() == address);

  int frees = 0;
  int value = 0;
  stream.fill(
      Array(Buffer::adopt(device, Memory::kHost, Pointer(&value, [&](void*) { ++frees; }), 4), {}, DType::kInt32), 9);
  stream.sync();
  BOOST_TEST((value == 9 && frees == 1));
}

BOOST_AUTO_TEST_CASE(events_order_streams) {
  const Array array = Array::on(device, {1 << 20}, DType::kInt32);
  const Array result(Buffer::pinned(device, 4), {}, DType::kInt32);
  const Event start = stream.record();
  stream.fill(array, 3);
  Stream second(device);
  second.wait(stream.record());
  second.copy(result, array.index(0, 12345));
  const Event end = second.record();
  end.sync();
  BOOST_TEST(*static_cast<int*>(result.data()) == 3);
  BOOST_TEST(end.seconds_since(start) >= 0);
}

BOOST_AUTO_TEST_CASE(a_stream_may_be_moved_or_borrowed) {
  BOOST_TEST((stream.native() != nullptr) == is_gpu);
  if (!is_gpu) REFUSED("CPU", Stream::adopt(device, &stream));
  const Array array = Array::on(device, {2}, DType::kInt32);
  stream.fill(array, 1);
  if (is_gpu) BOOST_TEST(Stream::adopt(device, stream.native()).read<int>(array) == Ints(2, 1));
  Stream moved = std::move(stream);
  REFUSED("moved from", stream.sync());
  stream = std::move(moved);
  BOOST_TEST(stream.read<int>(array) == Ints(2, 1));
}

BOOST_AUTO_TEST_CASE(threads_share_a_device_a_kernel_and_an_array) {
  const Kernel add =
      Library::from_source(device,
                           "__global__ void add(int* z, const int* x, int k) { z[threadIdx.x] = x[threadIdx.x] + k; }")
          .kernel("add");
  const Array x = counting({4});
  std::vector<Ints> results(4, Ints(4));
  std::vector<std::jthread> threads;
  for (int k = 0; k < 4; ++k) {
    threads.emplace_back([&, k] {
      Stream own(device);
      own.invoke(add, {.grid = 1, .block = 4}, Array::borrow(results[k].data(), {4}), own.evaluate(x * 2), k);
    });
  }
  threads.clear();
  for (int k = 0; k < 4; ++k) BOOST_TEST(results[k] == (Ints{k, k + 2, k + 4, k + 6}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry
