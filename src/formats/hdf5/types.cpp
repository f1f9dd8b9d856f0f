#include "formats/hdf5/types.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/text.hpp"

namespace ferry::detail::h5 {
namespace {

constexpr H5T_order_t kOtherOrder = std::endian::native == std::endian::little ? H5T_ORDER_BE : H5T_ORDER_LE;

std::string member_name(hid_t type, unsigned index) {
  char* name = H5Tget_member_name(type, index);
  std::string text = name == nullptr ? "" : name;
  H5free_memory(name);
  return text;
}

Handle make_complex(hid_t part, const std::string& real, const std::string& imaginary) {
  Handle type(H5Tcreate(H5T_COMPOUND, 2 * H5Tget_size(part)));
  check(H5Tinsert(type, real.c_str(), 0, part));
  check(H5Tinsert(type, imaginary.c_str(), H5Tget_size(part), part));
  return type;
}

// The narrowest of IEEE's formats that has all of its bits and its range, as in h5py.
DType float_type(hid_t stored) {
  std::size_t exponent_bits = 0;
  std::size_t mantissa_bits = 0;
  check(H5Tget_fields(stored, nullptr, nullptr, &exponent_bits, nullptr, &mantissa_bits));
  const auto bias = static_cast<Index>(H5Tget_ebias(stored));
  for (const auto& [type, bits, most] :
       {std::tuple{DType::kFloat16, 10U, 16}, {DType::kFloat32, 23U, 128}, {DType::kFloat64, 52U, 1024}}) {
    if (H5Tget_size(stored) <= size_of(type) && mantissa_bits <= bits && exponent_bits < 32 &&
        (Index{1} << exponent_bits) - bias - 1 <= most && 1 - bias >= 2 - most)
      return type;
  }
  fail("its floats have {} bytes, {} bits of mantissa and {} of exponent, and no dtype is that wide",
       H5Tget_size(stored), mantissa_bits, exponent_bits);
}

ElementType number_type(hid_t stored, Kind kind) {
  const auto as_wide = find_dtype(kind, std::bit_ceil(H5Tget_size(stored)));
  const auto type = kind == Kind::kFloat ? float_type(stored) : as_wide;
  if (!type) fail("its numbers have {} bytes, and no dtype is that wide", H5Tget_size(stored));
  ElementType element{*type, make_type(*type)};
  element.is_widened_float = type != as_wide;
  element.is_swapped = size_of(*type) > 1 && H5Tget_order(stored) == kOtherOrder;
  check(H5Tset_order(element.memory, H5Tget_order(stored) == H5T_ORDER_BE ? H5T_ORDER_BE : H5T_ORDER_LE));
  element.is_as_stored = H5Tequal(stored, element.memory) > 0;
  return element;
}

ElementType enum_type(hid_t stored) {
  ElementType element = element_type(Handle(H5Tget_super(stored)));
  if (!element.is_as_stored) fail("it is an enum over integers of an unusual width");
  element.memory = Handle(H5Tcopy(stored));
  std::array<std::byte, kMaxElementBytes> no{};
  std::array<std::byte, kMaxElementBytes> yes{};
  if (size_of(element.type) == 1 && H5Tget_nmembers(stored) == 2 && H5Tenum_valueof(stored, "FALSE", no.data()) >= 0 &&
      H5Tenum_valueof(stored, "TRUE", yes.data()) >= 0 && no[0] == std::byte{0} && yes[0] == std::byte{1}) {
    element.type = DType::kBool;
  }
  return element;
}

std::vector<hsize_t> array_shape(hid_t type) {
  std::vector<hsize_t> sizes(static_cast<std::size_t>(check(H5Tget_array_ndims(type))));
  check(H5Tget_array_dims2(type, sizes.data()));
  return sizes;
}

Handle array_of(hid_t element, const std::vector<hsize_t>& sizes) {
  return Handle(H5Tarray_create2(element, static_cast<unsigned>(sizes.size()), sizes.data()));
}

// The type as a C compiler lays it out, and its alignment. H5Tget_native_type would widen a float16.
std::pair<Handle, Index> native_layout(hid_t stored) {
  const H5T_class_t kind = H5Tget_class(stored);
  if (kind == H5T_ARRAY) {
    const auto [element, alignment] = native_layout(Handle(H5Tget_super(stored)));
    return {array_of(element, array_shape(stored)), alignment};
  }
  if (kind == H5T_OPAQUE || (kind == H5T_STRING && H5Tis_variable_str(stored) == 0))
    return {Handle(H5Tcopy(stored)), 1};
  if (kind == H5T_ENUM)
    return {Handle(H5Tget_native_type(stored, H5T_DIR_ASCEND)), static_cast<Index>(H5Tget_size(stored))};
  if (kind != H5T_COMPOUND) {
    if (kind != H5T_INTEGER && kind != H5T_FLOAT)
      fail("its records have a member of no fixed size; pick a numeric one with 'field'");
    const DType type = element_type(stored).type;
    return {make_type(type), static_cast<Index>(size_of(type))};
  }
  Handle record(H5Tcreate(H5T_COMPOUND, 1));
  Index size = 0;
  Index widest = 1;
  for (unsigned i = 0; i < static_cast<unsigned>(check(H5Tget_nmembers(stored))); ++i) {
    const auto [member, alignment] = native_layout(Handle(H5Tget_member_type(stored, i)));
    const Index offset = round_up(size, alignment);
    size = offset + static_cast<Index>(H5Tget_size(member));
    widest = std::max(widest, alignment);
    check(H5Tset_size(record, static_cast<std::size_t>(round_up(size, widest))));
    check(H5Tinsert(record, member_name(stored, i).c_str(), static_cast<std::size_t>(offset), member));
  }
  return {std::move(record), widest};
}

ElementType array_type(hid_t stored) {
  ElementType element = element_type(Handle(H5Tget_super(stored)));
  const std::vector<hsize_t> sizes = array_shape(stored);
  element.memory = array_of(element.memory, sizes);
  element.axes.insert(element.axes.begin(), sizes.begin(), sizes.end());
  return element;
}

// libhdf5 picks members by name.
ElementType member_type(hid_t stored, const std::string& field) {
  if (H5Tget_class(stored) != H5T_COMPOUND) fail("it holds no records, so it has no field '{}'", field);
  const int index = H5Tget_member_index(stored, field.c_str());
  if (index < 0) {
    Strings names;
    for (int i = 0; i < H5Tget_nmembers(stored); ++i) names.push_back(member_name(stored, static_cast<unsigned>(i)));
    fail("it has no field '{}'; its fields are {}", field, join(names));
  }
  ElementType element = element_type(Handle(H5Tget_member_type(stored, static_cast<unsigned>(index))));
  Handle alone(H5Tcreate(H5T_COMPOUND, H5Tget_size(element.memory)));
  check(H5Tinsert(alone, field.c_str(), 0, element.memory));
  element.memory = std::move(alone);
  element.is_as_stored = false;
  return element;
}

ElementType compound_type(hid_t stored) {
  for (const auto& [real, imaginary] : {std::pair{"r", "i"}, {"real", "imag"}}) {
    const int first = H5Tget_member_index(stored, real);
    const int second = H5Tget_member_index(stored, imaginary);
    if (H5Tget_nmembers(stored) != 2 || first < 0 || second < 0) continue;
    const Handle part(H5Tget_member_type(stored, static_cast<unsigned>(first)));
    const Handle other(H5Tget_member_type(stored, static_cast<unsigned>(second)));
    if (H5Tget_class(part) != H5T_FLOAT || H5Tequal(part, other) <= 0) continue;
    ElementType element = number_type(part, Kind::kFloat);
    const auto type = find_dtype(Kind::kComplex, 2 * size_of(element.type));
    if (!type) continue;
    element.type = *type;
    element.memory = make_complex(element.memory, real, imaginary);
    element.is_as_stored = H5Tequal(stored, element.memory) > 0;
    return element;
  }
  ElementType element{DType::kUint8, native_layout(stored).first};
  element.is_as_stored = H5Tequal(stored, element.memory) > 0;
  element.axes = {static_cast<Index>(H5Tget_size(element.memory))};
  std::size_t size = 0;
  check(H5Tencode(element.memory, nullptr, &size));
  element.record.resize(size);
  check(H5Tencode(element.memory, element.record.data(), &size));
  return element;
}

#if H5_VERSION_GE(2, 0, 0)
ElementType complex_type(hid_t stored) {
  ElementType element = number_type(Handle(H5Tget_super(stored)), Kind::kFloat);
  const auto type = find_dtype(Kind::kComplex, 2 * size_of(element.type));
  if (!type) fail("it holds complex numbers of an unusual width");
  element.type = *type;
  element.memory = Handle(H5Tcomplex_create(element.memory));
  element.is_as_stored = H5Tequal(stored, element.memory) > 0;
  return element;
}
#endif

}  // namespace

ElementType element_type(hid_t stored, const std::string& field) {
  if (!field.empty()) return member_type(stored, field);
  switch (H5Tget_class(stored)) {
    case H5T_INTEGER:
      return number_type(stored, H5Tget_sign(stored) == H5T_SGN_NONE ? Kind::kUnsigned : Kind::kSigned);
    case H5T_FLOAT:
      return number_type(stored, Kind::kFloat);
    case H5T_ENUM:
      return enum_type(stored);
    case H5T_COMPOUND:
      return compound_type(stored);
    case H5T_ARRAY:
      return array_type(stored);
#if H5_VERSION_GE(2, 0, 0)
    case H5T_COMPLEX:
      return complex_type(stored);
#endif
    case H5T_BITFIELD:  // PyTables' booleans, which h5py reads as integers.
      if (const auto type = find_dtype(Kind::kUnsigned, H5Tget_size(stored))) {
        return {*type, Handle(H5Tcopy(stored)), true, H5Tget_order(stored) == kOtherOrder};
      }
      fail("it holds bit fields of an unusual width");
    case H5T_STRING:
      fail("it holds strings, not numbers");
    case H5T_VLEN:
      fail("it holds lists of varying length, not numbers");
    case H5T_REFERENCE:
      fail("it holds references, not numbers");
    default:
      fail("its elements are not numbers");
  }
}

Handle make_type(DType type) {
  if (kind_of(type) == Kind::kComplex) {
    return make_complex(type == DType::kComplex64 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE, "r", "i");
  }
  if (type == DType::kBool) {
    Handle boolean(H5Tenum_create(H5T_NATIVE_INT8));
    for (const std::int8_t value : {std::int8_t{0}, std::int8_t{1}})
      check(H5Tenum_insert(boolean, value == 0 ? "FALSE" : "TRUE", &value));
    return boolean;
  }
  // In DType's order, from int8.
  const std::array natives{H5T_NATIVE_INT8,  H5T_NATIVE_INT16,  H5T_NATIVE_INT32,  H5T_NATIVE_INT64,
                           H5T_NATIVE_UINT8, H5T_NATIVE_UINT16, H5T_NATIVE_UINT32, H5T_NATIVE_UINT64,
                           H5T_NATIVE_FLOAT, H5T_NATIVE_FLOAT,  H5T_NATIVE_DOUBLE};
  Handle number(H5Tcopy(natives.at(static_cast<std::size_t>(type) - 1)));
  if (type == DType::kFloat16) {
    check(H5Tset_fields(number, 15, 10, 5, 0, 10));
    check(H5Tset_size(number, 2));
    check(H5Tset_ebias(number, 15));
  }
  return number;
}

}  // namespace ferry::detail::h5
