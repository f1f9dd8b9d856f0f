#pragma once

#include <map>
#include <string>

#include "job/document.hpp"

namespace ferry {

using Params = std::map<std::string, std::string, std::less<>>;

/// The values of a job's `params` map, which may be absent. `overrides` are those of `--set`, and are literal.
Params resolve_params(const Node* declared, const Params& overrides, const std::string& job_path);

/// Replaces `$name`, `${name}`, `${name.part}` and `$$` in every value beneath `node`.
void substitute(Node& node, const Params& params);

}  // namespace ferry
