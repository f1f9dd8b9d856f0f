#pragma once

#include "formats/output_writer.hpp"

namespace ferry::detail {

std::unique_ptr<OutputWriter> hdf5_writer(const OutputPaths& paths, std::vector<OutputDataset> datasets,
                                          bool is_netcdf);

}  // namespace ferry::detail
