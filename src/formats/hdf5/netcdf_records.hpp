// The data of a netCDF output's datasets along unlimited dims. The end of a last chunk comes into view when records are
// appended, so it holds the fill value.
#pragma once

#include "formats/hdf5/output_file.hpp"

namespace ferry::detail {

/// The slabs of a dataset that needs chunks only because it has an unlimited dim. Empty for any other.
Shape slabs_of(const OutputDataset& dataset);

/// Lengthens a new file by the slabs of its datasets, and notes in `created` where they lie.
void add_room_for_slabs(const fs::path& path, const std::vector<OutputDataset>& datasets, CreatedOutput& created);

/// A copy of one of the dataset's own chunks, if that overhangs an unlimited dim. Otherwise it is empty.
Bytes with_filled_overhang(const OutputDataset& dataset, Index chunk, std::span<const std::byte> data);

}  // namespace ferry::detail
