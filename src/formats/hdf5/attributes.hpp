// The caller holds the h5::Lock.
#pragma once

#include <functional>
#include "core/attribute.hpp"
#include "formats/hdf5/hdf5.hpp"

namespace ferry::detail::h5 {

void write_attribute(hid_t object, const Attribute& attribute);

/// Nothing if it is absent, or holds neither strings nor real numbers.
std::optional<Attribute> read_attribute(hid_t object, const std::string& name);
/// Its first string, or an empty one.
std::string read_text(hid_t object, const std::string& name);
/// All that can be read, but those that HDF5 and netCDF keep for themselves.
/// The names of the others go to `unreadable`.
Attributes read_attributes(hid_t object, Strings& unreadable);

/// `read` fills its argument with `count` elements of the string type `type`.
Strings read_strings(hid_t type, std::size_t count, const std::function<herr_t(void*)>& read);
/// UTF-8 of any length.
Handle text_type();

}  // namespace ferry::detail::h5
