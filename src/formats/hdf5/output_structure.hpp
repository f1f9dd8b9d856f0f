#pragma once

#include "formats/hdf5/output_file.hpp"

namespace ferry::detail {

/// The bytes of a new output file, without its contiguous datasets' data. Unfinished work keeps a copy, so that
/// resuming depends neither on libhdf5's state at a crash nor on how another version of it would lay the file out.
struct OutputStructure {
  struct Piece {
    std::size_t offset;
    std::string bytes;
  };

  std::size_t size = 0;              ///< Of the file, before any chunk.
  std::vector<std::size_t> offsets;  ///< Of each contiguous dataset's data.
  std::vector<Piece> pieces;
  bool is_netcdf = false;  ///< Releases began plain HDF5 under any name.

  /// Of a file that libhdf5 made with that size, and has not opened since. `data` is more that is no structure.
  static OutputStructure of(const File& output, const std::vector<OutputDataset>& datasets,
                            std::vector<std::size_t> offsets, std::size_t size, h5::Extents data = {});
  /// The data between the pieces is left alone, and so is what follows them, up to the offset `kept`.
  void write(const File& output, std::size_t kept = 0) const;

  /// It is synced.
  void save(const fs::path& path) const;
  static OutputStructure load(const fs::path& path);
};

}  // namespace ferry::detail
