// Arrays, their views, and sharing them with other libraries.
#include <dlpack/dlpack.h>

#include <random>

#include "fixture.hpp"

namespace ferry {

BOOST_FIXTURE_TEST_SUITE(arrays, OnDevice)

BOOST_AUTO_TEST_CASE(layouts_are_numpys) {
  const Array c = counting({2, 3});
  const Array f = counting({2, 3}, Order::kFortran);
  BOOST_TEST((c.strides() == Shape{12, 4} && f.strides() == Shape{4, 8}));
  BOOST_TEST((c.is_dense(Order::kC) && !c.is_dense(Order::kFortran) && f.transposed().is_dense(Order::kC)));
  BOOST_TEST(stream.read<int>(Array(f.buffer(), {6}, f.type())) == (Ints{0, 3, 1, 4, 2, 5}));
  BOOST_TEST(stream.read<int>(c.reshaped({3, 2}).index(1, 1)) == (Ints{1, 3, 5}));
  BOOST_TEST(stream.read<int>(c.slice(1, 2, -1, -2)) == (Ints{2, 0, 5, 3}));
  BOOST_TEST(stream.read<int>(Array(c.buffer(), {2, 2}, DType::kInt32, {0, 8}, 4)) == (Ints{1, 3, 1, 3}));
}

BOOST_AUTO_TEST_CASE(wrong_views_and_copies_are_refused) {
  const Array a = counting({2, 3});
  REFUSED("no axis 2", a.slice(2, 0, 1));
  REFUSED("no slice", a.slice(1, 0, 4));
  REFUSED("no position 2", a.index(0, 2));
  REFUSED("no order", a.transposed({0, 0}));
  REFUSED("copy it first", a.transposed().reshaped({6}));
  REFUSED("outside its buffer", Array(a.buffer(), {7}, DType::kInt32));
  REFUSED("outside its buffer", Array(a.buffer(), {2}, DType::kInt32, {-4}, 0));
  REFUSED("no shape", Array::host({-1}, DType::kBool));
  REFUSED("int32 (3, 2) to one of int32 (2, 3)", stream.copy(a, a.transposed()));
  REFUSED("does not fit", stream.fill(a, 0.5));
  const int fixed = 0;
  REFUSED("read-only", stream.fill(Array::borrow(&fixed, {}), 1));
}

BOOST_AUTO_TEST_CASE(empty_arrays_work_like_others) {
  const Array empty = counting({3, 0});
  stream.fill(empty, 1);
  stream.copy(Array(), Array::on(device, {0}, DType::kFloat64));
  BOOST_TEST(stream.read<int>(empty.slice(0, 1, 3) + 1).empty());
  BOOST_TEST(stream.read<int>(reduce("sum", empty, {1})) == Ints(3, 0));
}

// Every element of the source holds its own offset, so what a view should give follows from its strides.
BOOST_AUTO_TEST_CASE(any_view_is_copied_to_any_other) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 80; ++trial) {
    const Shape shape = detail::table(trial % 7, [&](int) { return static_cast<Index>(1 + (random() % 3)); });
    const auto random_view = [&](Array& whole) {
      std::vector<int> axes(shape.size());
      std::iota(axes.begin(), axes.end(), 0);
      std::shuffle(axes.begin(), axes.end(), random);
      const Shape steps =
          detail::table(trial % 7, [&](int) { return std::array<Index, 4>{1, 1, 2, -1}[random() % 4]; });
      Shape stored(shape.size());
      for (std::size_t i = 0; i < shape.size(); ++i) stored[axes[i]] = shape[i] * std::abs(steps[i]);
      whole = counting<short>(stored);
      if (random() % 2 == 0) {
        const Array on_host = Array::host(stored, DType::kInt16);
        stream.copy(on_host, std::exchange(whole, on_host));
      }
      Array view = whole.transposed(axes);
      for (int i = 0; i < std::ssize(shape); ++i) {
        view = steps[i] > 0 ? view.slice(i, 0, view.shape()[i], steps[i]) : view.slice(i, shape[i] - 1, -1, -1);
      }
      return view;
    };
    const auto offset_of = [&](const Array& view, int flat) {
      const Shape at = detail::position_in(detail::Box::whole(shape), flat);
      const Index first = static_cast<char*>(view.data()) - static_cast<char*>(view.buffer().data());
      return static_cast<int>(std::inner_product(at.begin(), at.end(), view.strides().begin(), first) / 2);
    };
    Array source;
    Array target;
    const Array from = random_view(source);
    const Array to = random_view(target);
    Ints expected = detail::table(static_cast<int>(target.size()), [](int i) { return i; });
    for (int i = 0; i < to.size(); ++i) expected[offset_of(to, i)] = offset_of(from, i);
    stream.copy(to, from);
    BOOST_TEST(stream.read<int>(target) == expected);
    for (int i = 0; i < to.size(); ++i) expected[offset_of(to, i)] = -7;
    stream.fill(to, -7);
    BOOST_TEST(stream.read<int>(target) == expected);
  }
}

BOOST_AUTO_TEST_CASE(records_have_fields) {
  struct Hit {
    short id;
    double energy;
  };
  const Type type({{"id", DType::kInt16, offsetof(Hit, id)}, {"energy", DType::kFloat64, offsetof(Hit, energy)}},
                  sizeof(Hit));
  BOOST_TEST((!type.number() && type.fields().size() == 2 && type.bytes() == 16));
  const Array hits = Array::on(device, {3}, type);
  stream.copy(hits.field("id"), counting<short>({3}));
  stream.fill(hits.field("energy"), 1.5);
  const char* source =
      "struct Hit { short id; double energy; };\n__global__ void k(Hit* h) { h[threadIdx.x].energy *= "
      "h[threadIdx.x].id; }";
  stream.invoke(Library::from_source(device, source).kernel("k"), {.grid = 1, .block = 3}, hits);
  BOOST_TEST(stream.read<double>(hits.field("energy") + 1) == (std::vector{1.0, 2.5, 4.0}));
  REFUSED("did you mean 'energy'", hits.field("enrgy"));
  REFUSED("pick a field", Expression(hits));
  REFUSED("beyond", Type({{"x", DType::kInt32, 1}}, 4));
}

BOOST_AUTO_TEST_CASE(dlpack_describes_a_view_and_keeps_it_alive) {
  DLManagedTensor* tensor = to_dlpack(counting<float>({2, 3}).transposed().slice(0, 1, 3));
  const DLTensor& t = tensor->dl_tensor;
  BOOST_TEST((t.device.device_type == (is_gpu ? kDLCUDA : kDLCPU) && t.dtype.code == kDLFloat && t.dtype.bits == 32 &&
              t.dtype.lanes == 1));
  BOOST_TEST((Shape(t.shape, t.shape + t.ndim) == Shape{2, 2} && Shape(t.strides, t.strides + 2) == Shape{1, 3}));
  const Array back = from_dlpack(tensor);
  BOOST_TEST(back.data() == static_cast<char*>(t.data) + t.byte_offset);
  BOOST_TEST(stream.read<int>(back) == (Ints{1, 4, 2, 5}));
}

BOOST_AUTO_TEST_CASE(someone_elses_tensor_is_deleted_once) {
  std::array<short, 4> values{1, 2, 3, 4};
  Index length = 3;
  int deletions = 0;
  DLManagedTensor tensor{{values.data(), {kDLCPU, 0}, 1, {kDLInt, 16, 2}, &length, nullptr, 2},
                         &deletions,
                         [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  REFUSED("2 lanes", from_dlpack(&tensor));
  tensor.dl_tensor.dtype.lanes = 1;
  BOOST_TEST(stream.read<int>(from_dlpack(&tensor)) == (Ints{2, 3, 4}));
  BOOST_TEST(deletions == 1);
}

BOOST_AUTO_TEST_CASE(a_cuda_array_interface_waits_for_its_stream) {
  const auto array = std::make_shared<Array>(counting({4}));
  Stream producer(device);
  producer.fill(array->slice(0, 2, 4), 8);
  CudaArrayInterface fields{{2},  "<i4", reinterpret_cast<std::uintptr_t>(array->data()),
                            true, {8},   reinterpret_cast<std::uintptr_t>(producer.native()),
                            array};
  if (!is_gpu) {
    fields.stream.reset();
    return REFUSED("a GPU", from_cuda_array_interface(stream, fields));
  }
  const Array imported = from_cuda_array_interface(stream, fields);
  BOOST_TEST(stream.read<int>(imported) == (Ints{0, 8}));
  BOOST_TEST(array.use_count() == 3);
  REFUSED("read-only", stream.fill(imported, 0));
  REFUSED("'>i4'", from_cuda_array_interface(stream, {.typestr = ">i4"}));
  REFUSED("stream 0", from_cuda_array_interface(stream, {.typestr = "|b1", .stream = 0}));
  REFUSED("not in the memory",
          from_cuda_array_interface(stream, {.typestr = "|u1", .data = reinterpret_cast<std::uintptr_t>(&fields)}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry
