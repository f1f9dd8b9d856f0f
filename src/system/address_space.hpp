// Address space costs nothing until it is used, except under `ulimit -v`, which login nodes and Grid Engine set.
#pragma once

#include <cstddef>
#include <optional>

namespace ferry::detail {

std::optional<std::size_t> address_space_limit();

/// What the limit leaves, or SIZE_MAX if there is none.
std::size_t address_space_left();

/// Under a limit, keeps the threads that are started from now on from reserving much of it.
void economise_on_address_space();

}  // namespace ferry::detail
