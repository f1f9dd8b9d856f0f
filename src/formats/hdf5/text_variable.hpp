#pragma once

#include "formats/output.hpp"

namespace ferry::detail {

/// As Format::text_variable.
std::optional<Auxiliary> read_text_variable(const fs::path& file, const std::string& name);

/// So many bytes of text are the most that is read for one.
inline constexpr Index kMostTextBytes = Index{1} << 28U;

/// From netCDF's characters, of which each row along the last dim is one string.
Auxiliary rows_of_characters(Strings dims, Shape shape, const std::string& characters);

}  // namespace ferry::detail
