// Attributes in the formats that keep them as JSON.
#pragma once

#include <nlohmann/json.hpp>
#include "formats/output.hpp"

namespace ferry::detail {

/// Also takes the bare NaN and Infinity that Python writes. A value is discarded if the text is no JSON.
nlohmann::json parse_python_json(std::string_view text);
/// In ASCII.
std::string json_text(const nlohmann::json& value, int indent = -1);

/// The members of an object that are strings, numbers or lists of either. The names of the others go to `unreadable`.
Attributes attributes_in(const nlohmann::json& object, Strings& unreadable);
/// JSON has no NaN or infinity, so those become text.
nlohmann::json json_of(const Attributes& attributes);

/// An output's `ferry_` attributes.
Attributes attributes_of(const Provenance& provenance);
std::optional<Provenance> provenance_in(const Attributes& attributes);

}  // namespace ferry::detail
