#include "compile/fetched_types.hpp"

#include <algorithm>

#include "compile/device_code.hpp"
#include "compile/tokens.hpp"

namespace ferry::detail {
namespace {

bool has_only_float_fetches(std::string_view code, const Request& request) {
  const std::vector<Token> tokens = tokens_of(code);
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::string_view word = tokens[i].text;
    if (tokens[i].kind == Token::Kind::kDirective && !has_only_float_fetches(word.substr(1), request)) return false;
    if (!word.starts_with("tex1D") && !word.starts_with("tex2D") && !word.starts_with("tex3D")) continue;
    std::string_view type = i + 2 < tokens.size() && tokens[i + 1].text == "<" ? tokens[i + 2].text : "";
    for (const auto& [name, value] : request.defines) type = type == name ? value : type;
    if (!type.starts_with("float")) return false;
  }
  return true;
}

}  // namespace

bool fetches_only_floats(const Request& request) { return has_only_float_fetches(device_code_of(request), request); }

}  // namespace ferry::detail
