// The packing of netCDF and the CF conventions: _Unsigned, scale_factor, add_offset, _FillValue and missing_value.
#pragma once

#include "core/attribute.hpp"
#include "store/source.hpp"

namespace ferry::detail {

/// Those of the attributes that would change values of this type, as `name=value`; empty if none would.
std::string describe_packing(const Attributes& attributes, DType type);

/// The values that `source` stands for, with NaN for those that are missing.
SourcePtr unpacked(SourcePtr source, const Attributes& attributes);

}  // namespace ferry::detail
