#pragma once

#include <exception>

#include "core/bytes.hpp"
#include "formats/hdf5/hdf5.hpp"

namespace ferry::detail::h5 {

/// Makes bytes that already lie in a file, past the end that libhdf5 knows, the chunks of its datasets. libhdf5 has no
/// call for that, so it gets a file driver that allocates each chunk where it is, and does not write it again.
/// Hold the Lock for as long as it lives.
class ChunkIndex {
 public:
  /// The index itself goes after `end`.
  ChunkIndex(const File& file, std::size_t end);

  [[nodiscard]] Handle open(const std::string& dataset) const;
  /// Each chunk once.
  void add(hid_t dataset, const Shape& corner, std::size_t offset, std::size_t bytes);
  /// After the datasets.
  void close();

  /// What the driver works on.
  struct State {
    const File& file;
    haddr_t end;
    haddr_t allocated = 0;
    haddr_t chunk_offset = HADDR_UNDEF;
    std::size_t chunk_bytes = 0;
    std::exception_ptr error{};
  };

 private:
  State state_;
  std::string doing_;
  Bytes unread_;
  Handle driver_;
  Handle file_;
};

}  // namespace ferry::detail::h5
