// OME-Zarr, versions 0.1 to 0.5: an image is a group whose attribute `multiscales` lists its levels.
#pragma once

#include "metadata/dataset.hpp"

namespace ferry::detail::zarr {

/// What a group's attributes say of its first image.
struct Multiscale {
  struct Level {
    std::string path;         ///< From the group.
    std::vector<Scale> axes;  ///< Without their labels.
  };

  std::vector<Level> levels;  ///< The finest first. None if the group is no image.
  std::size_t channel_axis = SIZE_MAX;
  Strings channels;
};

/// From a group's `.zattrs` or `zarr.json`. Throws if they claim to describe an image, and do not.
Multiscale parse_multiscale(std::string_view json);

/// The path of the array that `name` stands for. That is the finest level of the one image in the group of that name,
/// or in the whole store if it has no such group; otherwise it is `name`. Throws if there are several images.
std::string finest_level(const fs::path& store, const std::string& name);

/// If the array is a level of an image, gives it its axes' names and calibrations.
void describe_level(const fs::path& store, const std::string& name, OpenedDataset& array);

}  // namespace ferry::detail::zarr
