#pragma once

#include "ferry/buffer.hpp"
#include "ferry/dtype.hpp"

namespace ferry {

/// A member of a record.
struct Field {
  std::string name;
  DType type = DType::kFloat32;
  std::size_t offset = 0;

  bool operator==(const Field&) const = default;
};

/// What an array's elements are: numbers, or records laid out as a C struct.
class Type {
 public:
  Type(DType number);
  /// `bytes` is the struct's `sizeof`.
  Type(std::vector<Field> fields, std::size_t bytes);

  /// None for records.
  [[nodiscard]] std::optional<DType> number() const { return number_; }
  [[nodiscard]] const std::vector<Field>& fields() const { return fields_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  bool operator==(const Type&) const = default;

 private:
  std::optional<DType> number_;
  std::vector<Field> fields_;
  std::size_t bytes_;
};

enum class Order { kC, kFortran };

/// A view of a Buffer as elements. Copies and views share them.
class Array {
 public:
  /// No elements.
  Array();
  /// Dense, from the buffer's start.
  Array(const Buffer& buffer, const Shape& shape, const Type& type, Order order = Order::kC);
  /// `strides` and `offset` are in bytes. Every element must lie inside the buffer.
  Array(const Buffer& buffer, Shape shape, Type type, Shape strides, std::size_t offset);

  /// New elements, not cleared.
  static Array on(const Device& device, const Shape& shape, const Type& type, Order order = Order::kC);
  static Array host(const Shape& shape, const Type& type, Order order = Order::kC);
  /// The caller's host memory, which must outlive the work that streams do on it. It is read-only if `T` is const.
  template <class T>
    requires Numeric<std::remove_const_t<T>>
  static Array borrow(T* data, const Shape& shape, Order order = Order::kC) {
    return borrow(data, std::is_const_v<T>, shape, dtype_of<std::remove_const_t<T>>(), order);
  }

  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// In bytes.
  [[nodiscard]] const Shape& strides() const { return strides_; }
  [[nodiscard]] const Type& type() const { return type_; }
  /// The number of elements.
  [[nodiscard]] Index size() const;
  [[nodiscard]] bool is_dense(Order order) const;
  [[nodiscard]] const Buffer& buffer() const { return buffer_; }
  /// The address of the first element.
  [[nodiscard]] void* data() const;

  /// The elements `start`, `start + step`, ... before `stop`. A negative step goes down, to a `stop` of at least -1.
  [[nodiscard]] Array slice(int axis, Index start, Index stop, Index step = 1) const;
  /// One position along `axis`, without that axis.
  [[nodiscard]] Array index(int axis, Index position) const;
  /// With its axes in the order of `axes`, or else reversed.
  [[nodiscard]] Array transposed(std::vector<int> axes = {}) const;
  /// Of one that is dense in C order.
  [[nodiscard]] Array reshaped(Shape shape) const;
  /// One member of each record.
  [[nodiscard]] Array field(std::string_view name) const;

  /// Releases its Buffer, and becomes empty.
  Pointer release();

 private:
  static Array borrow(const void* data, bool is_read_only, const Shape& shape, DType type, Order order);

  Buffer buffer_;
  Shape shape_;
  Type type_;
  Shape strides_;
  std::size_t offset_ = 0;
};

}  // namespace ferry
