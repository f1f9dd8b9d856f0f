// The codecs that Zarr takes from numcodecs, by their names and options.
#pragma once

#include <nlohmann/json.hpp>
#include "formats/zarr/metadata.hpp"

namespace ferry::detail::zarr {

/// Whether the codec turns numbers into numbers. The name may start with `numcodecs.`.
bool is_value_filter(const std::string& name);
/// Adds the next codec that a writer applies. `given` is the type of what it gets, and becomes that of what it gives.
void add_codec(const std::string& name, const nlohmann::json& options, ValueFilter::Type& given, Codecs& codecs);

}  // namespace ferry::detail::zarr
