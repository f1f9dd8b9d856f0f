// CF's attributes that name other variables.
#pragma once

#include <functional>

#include "core/attribute.hpp"

namespace ferry::detail {

/// Whether an attribute of that name holds names of variables, as `coordinates` and `bounds` do.
bool is_reference(std::string_view attribute);

/// The variables that it names.
Strings names_in(const Attribute& attribute);

using Renaming = std::function<std::optional<std::string>(const std::string&)>;
/// The attribute with its variables' new names, and without the entries of those that have none. Nothing if no entry is
/// left, or if a formula would lack a term.
std::optional<Attribute> renamed(const Attribute& attribute, const Renaming& rename);

/// Replaces any of that name.
void set_text(Attributes& attributes, const std::string& name, const std::string& text);
void erase_attributes(Attributes& attributes, const Strings& names);

}  // namespace ferry::detail
