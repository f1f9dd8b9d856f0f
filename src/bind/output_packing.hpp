// The attributes by which CF packs an output and marks its missing values.
#pragma once

#include "formats/writing/pack.hpp"
#include "program/program.hpp"

namespace ferry::detail {

struct Scaling {
  double scale = 1;
  double offset = 0;

  [[nodiscard]] bool is_scaled() const { return scale != 1 || offset != 0; }
};

bool is_netcdf_name(const std::string& file);
/// Whether a file of that name tells its readers how it is packed.
bool declares_packing(const std::string& file);

/// Refuses attributes that nothing can be packed by.
Scaling scaling_of(const ArraySpec& output);

/// `sign` says why the output's values may be packed already.
[[noreturn]] void refuse_unclear_packing(const ArraySpec& output, std::string_view sign);

/// Checks those attributes, and gives them the types that CF asks for.
void bind_packing(Program& program, Array& output);

/// The `_FillValue` of an output whose job gives it none, if it needs one.
std::optional<Attribute> default_mark(const Array& output);

/// How an output's values become those of a dataset with `attributes`. Nothing if they are stored as they are.
std::optional<Encoding> encoding_of(const Array& output, const Attributes& attributes);

}  // namespace ferry::detail
