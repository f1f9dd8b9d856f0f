#include "store/types.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace ferry::h5 {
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

ElementType number_type(hid_t stored, Kind kind) {
  const auto type = find_dtype(kind, std::bit_ceil(H5Tget_size(stored)));
  if (!type) fail("its numbers have {} bytes, and no dtype is that wide", H5Tget_size(stored));
  ElementType element{*type, make_type(*type)};
  element.is_swapped = H5Tget_size(stored) > 1 && H5Tget_order(stored) == kOtherOrder;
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
  fail("it holds records (the first member is '{}'), which this version of ferry cannot read", member_name(stored, 0));
}

}  // namespace

ElementType element_type(hid_t stored) {
  switch (H5Tget_class(stored)) {
    case H5T_INTEGER:
      return number_type(stored, H5Tget_sign(stored) == H5T_SGN_NONE ? Kind::kUnsigned : Kind::kSigned);
    case H5T_FLOAT:
      return number_type(stored, Kind::kFloat);
    case H5T_ENUM:
      return enum_type(stored);
    case H5T_COMPOUND:
      return compound_type(stored);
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
    for (const std::int8_t value : {0, 1}) check(H5Tenum_insert(boolean, value == 0 ? "FALSE" : "TRUE", &value));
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

}  // namespace ferry::h5
