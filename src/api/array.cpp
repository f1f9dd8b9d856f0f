#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "api/state.hpp"

#include "core/checked.hpp"

namespace ferry {
namespace detail {
namespace {

constexpr Index kMaxSpan = Index{1} << 56U;

void check_shape(const Shape& shape) {
  if (shape.size() > 32 ||
      std::any_of(shape.begin(), shape.end(), [](Index length) { return length < 0 || length >= kMaxSpan; }) ||
      volume(shape) >= kMaxSpan) {
    refuse({}, "({}) is no shape: an array has up to 32 axes, no negative length, and fewer than 2^56 elements",
           fmt::join(shape, ", "));
  }
}

std::size_t checked_axis(const ferry::Array& array, int axis) {
  if (axis < 0 || axis >= std::ssize(array.shape())) refuse({}, "an array of {} has no axis {}", describe(array), axis);
  return static_cast<std::size_t>(axis);
}

std::size_t dense_bytes(const Shape& shape, const Type& type) {
  return static_cast<std::size_t>(span_of(shape, dense_strides(shape, type.bytes(), Order::kC), type.bytes()).second);
}

}  // namespace

Shape dense_strides(const Shape& shape, std::size_t element_bytes, Order order) {
  check_shape(shape);
  Shape strides(shape.size());
  auto stride = static_cast<Index>(element_bytes);
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t axis = order == Order::kC ? shape.size() - 1 - i : i;
    strides[axis] = stride;
    stride = volume(Shape{stride, std::max<Index>(1, shape[axis])});
  }
  return strides;
}

std::pair<Index, Index> span_of(const Shape& shape, const Shape& strides, std::size_t element_bytes) {
  check_shape(shape);
  if (strides.size() != shape.size())
    refuse({}, "the shape ({}) cannot have the strides ({})", fmt::join(shape, ", "), fmt::join(strides, ", "));
  if (volume(shape) == 0) return {0, 0};
  Integer low = 0;
  Integer high = element_bytes;
  for (std::size_t i = 0; i < shape.size(); ++i) (strides[i] < 0 ? low : high) += Integer{strides[i]} * (shape[i] - 1);
  if (high - low > kMaxSpan)
    refuse({}, "an array of the shape ({}) would span more than 2^56 bytes", fmt::join(shape, ", "));
  return {static_cast<Index>(low), static_cast<Index>(high)};
}

bool is_aligned(const ferry::Array& array) {
  const std::size_t bytes = array.type().bytes();
  return reinterpret_cast<std::uintptr_t>(array.data()) % std::min<std::size_t>(bytes & -bytes, 16) == 0;
}

std::string describe(const ferry::Array& array) {
  const Type& type = array.type();
  return fmt::format(
      "{} ({})",
      type.number() ? std::string(name_of(checked(type.number()))) : fmt::format("records of {} bytes", type.bytes()),
      fmt::join(array.shape(), ", "));
}

}  // namespace detail

using detail::refuse;

Type::Type(DType number) : number_(number), bytes_(size_of(number)) {}

Type::Type(std::vector<Field> fields, std::size_t bytes) : fields_(std::move(fields)), bytes_(bytes) {
  if (bytes == 0 || bytes > std::size_t{1} << 30U) refuse({}, "a record has from 1 to 2^30 bytes, not {}", bytes);
  std::set<std::string> names;
  for (const Field& field : fields_) {
    if (!names.insert(field.name).second) refuse({}, "a record has two fields named '{}'", field.name);
    if (field.offset > bytes || size_of(field.type) > bytes - field.offset)
      refuse({}, "the field '{}' ends beyond a record's {} bytes", field.name, bytes);
  }
}

Array::Array() : Array({}, {0}, DType::kFloat64) {}

Array::Array(const Buffer& buffer, const Shape& shape, const Type& type, Order order)
    : Array(buffer, shape, type, detail::dense_strides(shape, type.bytes(), order), 0) {}

Array::Array(const Buffer& buffer, Shape shape, Type type, Shape strides, std::size_t offset)
    : buffer_(buffer), shape_(std::move(shape)), type_(std::move(type)), strides_(std::move(strides)), offset_(offset) {
  const auto [low, high] = detail::span_of(shape_, strides_, type_.bytes());
  if (offset > buffer_.size() || static_cast<std::size_t>(-low) > offset ||
      static_cast<std::size_t>(high) > buffer_.size() - offset) {
    refuse({}, "an array of {} at byte {} lies outside its buffer of {} bytes", detail::describe(*this), offset,
           buffer_.size());
  }
}

Array Array::on(const Device& device, const Shape& shape, const Type& type, Order order) {
  return {Buffer::on(device, detail::dense_bytes(shape, type)), shape, type, order};
}

Array Array::host(const Shape& shape, const Type& type, Order order) {
  return {Buffer::host(detail::dense_bytes(shape, type)), shape, type, order};
}

Array Array::borrow(const void* data, bool is_read_only, const Shape& shape, DType type, Order order) {
  const Buffer buffer;
  const std::size_t bytes = detail::dense_bytes(shape, type);
  if (data == nullptr && bytes > 0) refuse({}, "cannot borrow {} bytes at a null pointer", bytes);
  detail::state_of(buffer) = {std::nullopt, Memory::kHost, Pointer(const_cast<void*>(data), [](void*) {}),
                              bytes,        false,         is_read_only};
  return {buffer, shape, type, order};
}

Index Array::size() const { return detail::volume(shape_); }

bool Array::is_dense(Order order) const {
  const Shape dense = detail::dense_strides(shape_, type_.bytes(), order);
  for (std::size_t i = 0; i < shape_.size() && size() > 0; ++i) {
    if (shape_[i] > 1 && strides_[i] != dense[i]) return false;
  }
  return true;
}

void* Array::data() const { return static_cast<std::byte*>(buffer_.data()) + offset_; }

Array Array::slice(int axis, Index start, Index stop, Index step) const {
  const std::size_t i = detail::checked_axis(*this, axis);
  const Index low = step > 0 ? 0 : -1;
  const Index high = shape_[i] + low;
  if (step == 0 || step < -detail::kMaxSpan || step > detail::kMaxSpan || std::min(start, stop) < low ||
      std::max(start, stop) > high) {
    refuse({}, "{}:{}:{} is no slice of axis {} of an array of {}", start, stop, step, axis, detail::describe(*this));
  }
  Array view = *this;
  view.shape_[i] = detail::ceil_div(std::max<Index>(0, step > 0 ? stop - start : start - stop), std::abs(step));
  if (view.size() > 0) view.offset_ += static_cast<std::size_t>(start * strides_[i]);
  if (view.size() > 0 && view.shape_[i] > 1) view.strides_[i] *= step;
  return view;
}

Array Array::index(int axis, Index position) const {
  if (position < 0 || position >= shape_[detail::checked_axis(*this, axis)])
    refuse({}, "axis {} of an array of {} has no position {}", axis, detail::describe(*this), position);
  Array view = slice(axis, position, position + 1);
  view.shape_.erase(view.shape_.begin() + axis);
  view.strides_.erase(view.strides_.begin() + axis);
  return view;
}

Array Array::transposed(std::vector<int> axes) const {
  std::vector<int> reversed(shape_.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  if (axes.empty()) axes = reversed;
  if (!std::is_permutation(axes.begin(), axes.end(), reversed.begin(), reversed.end()))
    refuse({}, "({}) is no order of the axes of an array of {}", fmt::join(axes, ", "), detail::describe(*this));
  Array view = *this;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    view.shape_[i] = shape_[static_cast<std::size_t>(axes[i])];
    view.strides_[i] = strides_[static_cast<std::size_t>(axes[i])];
  }
  return view;
}

Array Array::reshaped(Shape shape) const {
  Shape strides = detail::dense_strides(shape, type_.bytes(), Order::kC);
  if (!is_dense(Order::kC) || detail::volume(shape) != size()) {
    refuse({}, "an array of {} cannot be viewed as ({}){}", detail::describe(*this), fmt::join(shape, ", "),
           is_dense(Order::kC) ? "" : ", because it is not dense in C order; copy it first");
  }
  return {buffer_, std::move(shape), type_, std::move(strides), offset_};
}

Array Array::field(std::string_view name) const {
  detail::Strings names;
  for (const Field& member : type_.fields()) {
    if (member.name == name)
      return {buffer_, shape_, member.type, strides_, offset_ + (size() > 0 ? member.offset : 0)};
    names.push_back(member.name);
  }
  refuse({}, "an array of {} has no field '{}'{}", detail::describe(*this), name, detail::suggest(name, names));
}

Pointer Array::release() {
  Pointer pointer = buffer_.release();
  *this = {};
  return pointer;
}

}  // namespace ferry
