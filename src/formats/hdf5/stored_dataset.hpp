#pragma once

#include "formats/hdf5/types.hpp"
#include "io/recipe.hpp"
#include "io/source.hpp"

namespace ferry::detail {

/// A dataset as a Source, read by the fastest way that its layout allows: `pread`, ferry's own decoders, or libhdf5.
/// Its file is closed when many others are open, and opened again when it is next read. The caller holds the h5::Lock.
/// `field` picks one member of a compound, and `label` names the dataset in errors.
SourcePtr stored_dataset(h5::Handle dataset, const fs::path& file, const std::string& name, const std::string& field,
                         const std::string& label);

/// The same for a dataset that another process has found. Reading it fails if it has changed since.
SourcePtr stored_dataset(DatasetInfo info, StoredName name);

/// How many data files may be open at once.
std::size_t open_file_budget();

}  // namespace ferry::detail
