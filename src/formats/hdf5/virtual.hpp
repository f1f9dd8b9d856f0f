#pragma once

#include "formats/hdf5/hdf5.hpp"
#include "metadata/dataset.hpp"

namespace ferry::detail {

/// A virtual dataset as a mosaic of its sources, or `by_library` if only libhdf5 can follow its mappings. Either way it
/// adds the sources' files to `opened`. What a source lacks is absent, where libhdf5 would give fill values. `label`
/// names the dataset in errors. The caller holds the h5::Lock.
SourcePtr open_virtual(hid_t dataset, const std::string& field, const std::string& label, OpenedDataset& opened,
                       int depth, const std::function<SourcePtr()>& by_library);

}  // namespace ferry::detail
