#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/hdf5/new_file.hpp"
#include "formats/output.hpp"

namespace ferry::detail {

/// Of a finished output; nothing for any other file.
std::optional<Provenance> read_provenance(const fs::path& path);
/// For a complete file.
void rewrite_provenance(const fs::path& path, const Provenance& provenance);

struct CreatedOutput {
  std::vector<std::size_t> offsets;  ///< Of each contiguous dataset's data.
  h5::Extents bulk;                  ///< More that is no structure, such as the values of large coordinates.
};

/// Writes the structure of a new file.
CreatedOutput create_output(const fs::path& path, const OutputLayout& layout, bool is_netcdf);

}  // namespace ferry::detail
