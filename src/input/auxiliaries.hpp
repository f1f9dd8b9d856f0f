// The variables that say where an input's values lie: auxiliary coordinates, bounds, grid mappings and cell measures.
#pragma once

#include <map>
#include <set>

#include "formats/output.hpp"

namespace ferry::detail {

/// It starts the name of a dim that an input lacks, such as that of a cell's vertices.
inline constexpr char kVertexMark = '+';

/// Those of one input. All have the job's names for dims, and name each other by their keys in `variables`.
struct Auxiliaries {
  /// Under each dim's name is a copy of its coordinates, which names their bounds. That has no `name` of its own until
  /// the dim is dropped, which leaves it a scalar coordinate.
  std::map<std::string, Auxiliary> variables;
  Attributes references;  ///< The input's own `coordinates`, `grid_mapping` and `cell_measures`.
  std::map<std::string, std::string> dims_by_stored_name;
  Strings dims;                   ///< Those that the input has now.
  std::set<std::string> changed;  ///< Dims along which it is no longer as its first file has it.
  std::set<std::string> times;    ///< Dims that are of times.

  /// Follows the input's own selection.
  void pick(const std::string& dim, const Picks& picks);
  /// Those that `coordinates` names, but for the dims' own.
  [[nodiscard]] std::vector<const Auxiliary*> coordinates() const;
};

Auxiliary picked(Auxiliary variable, const std::string& dim, const Picks& picks);
bool has_dim(const Auxiliary& variable, const std::string& dim);
/// Zero for text.
std::size_t bytes_of(const Auxiliary& variable);
/// As float64, with NaN for what is missing.
Coordinates decoded(Coordinates values);
/// Calls `visit` with parts of bounded size, until it returns false. False if it has.
bool all_slabs(const SourcePtr& source, const std::function<bool(const Box&)>& visit);
Bytes read_box(const SourcePtr& source, const Box& box);

/// Whether two inputs' coordinates stand for the same thing, by their names or as latitudes or longitudes.
bool are_counterparts(const Auxiliary& a, const Auxiliary& b);
/// Whether inputs that differ in it are on different grids, or at different stations.
bool defines_grid(const Auxiliary& variable);
/// How they differ, as in `10 and 20 at (0, 3)`. Empty if only by rounding, packing or the order of their dims.
std::string difference_between(const Auxiliary& a, const Auxiliary& b);

}  // namespace ferry::detail
