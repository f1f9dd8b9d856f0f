// The names of a job that is made from nodes. Outputs' fingerprints hold them, so how they are chosen must not change.
#pragma once

#include <map>
#include <span>
#include <unordered_map>

#include "core/box.hpp"
#include "core/text.hpp"

namespace ferry::detail::lazy {

inline constexpr int kNoDim = -1;

/// The words that mean something else in a job.
const Strings& reserved_names();
/// With `_` for what a name cannot hold.
std::string identifier(std::string_view text);

class Names {
 public:
  struct Dim {
    std::string name;
    Index size = 0;
    std::string shown;  ///< What the user knows it as.
  };

  Names();

  /// `wanted`, or else that with a number.
  std::string fresh(std::string_view wanted);
  /// Gives its position in `dims`.
  int declare_dim(const std::string& name, Index size, const std::string& shown);
  /// The first of `stem`, `stem_2` and so on that is not `taken`, and that is free or has that size.
  int dim_like(const std::string& stem, Index size, std::span<const int> taken, const std::string& shown);
  [[nodiscard]] const std::vector<Dim>& dims() const { return dims_; }

 private:
  /// The names of one stem that are known to be in use.
  struct Family {
    int count = 0;
    std::map<Index, std::vector<int>> dims;  ///< By size.
  };

  std::unordered_map<std::string, int> used_;  // With the dim that each names.
  std::unordered_map<std::string, int> numbers_;
  std::unordered_map<std::string, Family> families_;
  std::vector<Dim> dims_;
};

}  // namespace ferry::detail::lazy
