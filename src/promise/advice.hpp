// What to tell the author of a step whose result changes when it is cut.
#pragma once

#include "program/program.hpp"

namespace ferry::detail {

/// The narrowest halo above `declared`, and up to `widest`, for which `works` holds.
std::optional<Index> narrowest_halo(Index declared, Index widest, const std::function<bool(Index)>& works);

/// How a cut along one dim has changed a step's result.
struct BrokenPromise {
  DimId dim = 0;
  Index tile_length = 0;
  std::string change;
  std::optional<Index> halo_needed;
  bool are_halos_tried = true;  ///< False if the sample was too short for that.

  /// Of the step's `halo` if that is too small, and otherwise of its `split`.
  [[nodiscard]] Place place(const Program& program, const Step& step) const;
  [[nodiscard]] std::string advice(const Program& program, const Step& step) const;
};

}  // namespace ferry::detail
