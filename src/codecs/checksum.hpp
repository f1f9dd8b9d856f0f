#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ferry::detail {

/// Whether the last four bytes are HDF5's Fletcher32 checksum of the others.
bool has_valid_fletcher32(std::span<const std::byte> data);

/// Bob Jenkins's hash of that name, in its little-endian form.
std::uint32_t lookup3(std::span<const std::byte> data, std::uint32_t seed);

}  // namespace ferry::detail
