#pragma once

#include "show/scan.hpp"

namespace ferry::detail {

/// Grey pixels, row by row.
struct Picture {
  Index rows = 0;
  Index columns = 0;
  std::vector<std::uint8_t> pixels;
  std::string legend;
};

/// A pixel for each element of two dims, or of every so many if the memory is short. Black and white are the 1st and
/// 99th percentiles of those that are no flags. `stored` is the type that the values had in their file.
Picture draw_plane(const SourcePtr& plane, DType stored, Scanner& scanner);
/// A plot of one dim against its index. Each column spans the range of its elements, but for flags.
Picture draw_line(const SourcePtr& line, DType stored, Scanner& scanner);

}  // namespace ferry::detail
