#pragma once

#include <cstddef>
#include <functional>

namespace ferry::detail::netcdf3 {

/// Throws unless every count in a classic, 64-bit offset or CDF-5 header fits the file, and the file holds all the data
/// that the header places. libnetcdf would allocate what it is told to, and read zeros beyond the end.
void check_header(std::size_t file_bytes,
                  const std::function<void(void* to, std::size_t bytes, std::size_t offset)>& read);

}  // namespace ferry::detail::netcdf3
