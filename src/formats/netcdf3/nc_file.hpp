#pragma once

#include "core/attribute.hpp"
#include "core/box.hpp"
#include "formats/hdf5/hdf5.hpp"

namespace ferry::detail::netcdf3 {

/// A file that libnetcdf has open. That library is for one thread at a time, and starts libhdf5, so this holds the
/// h5::Lock.
class NcFile {
 public:
  struct Variable {
    int id = 0;
    std::optional<DType> type;  ///< None for characters.
    Shape shape;
    bool has_records = false;  ///< Whether its first dim is unlimited.
    Strings dims;
  };

  explicit NcFile(const fs::path& path);
  NcFile(const NcFile&) = delete;
  NcFile& operator=(const NcFile&) = delete;
  ~NcFile();

  [[nodiscard]] Strings names() const;
  [[nodiscard]] std::optional<Variable> find(const std::string& name) const;
  /// Of a variable, or else of the file.
  [[nodiscard]] Attributes attributes(std::optional<int> variable = std::nullopt) const;
  void read(int variable, const Box& box, void* to) const;

 private:
  h5::Lock lock_;
  int id_ = 0;
};

}  // namespace ferry::detail::netcdf3
