// The auxiliary variables of one output file, as they are added.
#pragma once

#include "input/auxiliaries.hpp"
#include "input/manifest.hpp"

namespace ferry::detail {

/// Gives them names that nothing else in the file has, and holds equal ones once.
class AuxiliaryNames {
 public:
  AuxiliaryNames(OutputLayout& layout, Manifest& manifest, std::string file);

  /// Null unless an output of the file has that name.
  [[nodiscard]] const OutputDataset* output_named(const std::string& name) const;
  [[nodiscard]] bool is_dim(const std::string& name) const { return sizes_.contains(name); }
  [[nodiscard]] bool has(const std::string& name) const;

  /// Gives the name that it has there, and whether it is new. Its `origin` is the same on all ranks.
  std::pair<std::string, bool> add(Auxiliary variable, const std::string& origin);
  Auxiliary& operator[](const std::string& name);

  /// Removes those that were added and that nothing names. One that has the name of its one dim becomes that dim's
  /// coordinates.
  void finish();

 private:
  std::string name_vertices(const std::string& wanted, Index size);

  OutputLayout& layout_;
  Manifest& manifest_;
  std::string file_;
  std::size_t given_;                   // How many the job itself has put there.
  std::map<std::string, Index> sizes_;  // Of the file's dims.
};

}  // namespace ferry::detail
