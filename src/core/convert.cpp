#include "core/convert.hpp"

#include <algorithm>

#include "core/element.hpp"

namespace ferry::detail {

void convert(std::byte* to, DType to_type, const std::byte* from, DType from_type, std::size_t count) {
  // A file may hold any byte in a boolean, and C++'s bool may not.
  const DType read_as = from_type == DType::kBool ? DType::kUint8 : from_type;
  with_type(to_type, [&]<class To>(To) {
    with_type(read_as, [&]<class From>(From) {
      const auto* first = reinterpret_cast<const From*>(from);
      std::transform(first, first + count, reinterpret_cast<To*>(to), [](From value) { return cast<To>(value); });
    });
  });
}

void swap_bytes(std::byte* data, DType type, std::size_t count) {
  const std::size_t word = kind_of(type) == Kind::kComplex ? size_of(type) / 2 : size_of(type);
  const auto each = [&]<class Word>(Word, auto swap) {
    auto* first = reinterpret_cast<Word*>(data);
    std::transform(first, first + (count * size_of(type) / word), first, swap);
  };
  if (word == 2) each(std::uint16_t{}, [](std::uint16_t value) { return __builtin_bswap16(value); });
  if (word == 4) each(std::uint32_t{}, [](std::uint32_t value) { return __builtin_bswap32(value); });
  if (word == 8) each(std::uint64_t{}, [](std::uint64_t value) { return __builtin_bswap64(value); });
}

}  // namespace ferry::detail
