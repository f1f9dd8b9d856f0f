// The caller holds the h5::Lock.
#pragma once

#include <optional>
#include <string>

#include "store/hdf5.hpp"

namespace ferry::h5 {

void write_text(hid_t object, const std::string& name, const std::string& text);
void write_integer(hid_t object, const std::string& name, Index value);

/// Nothing if the attribute is absent or is not one string.
std::optional<std::string> read_text(hid_t object, const std::string& name);

}  // namespace ferry::h5
