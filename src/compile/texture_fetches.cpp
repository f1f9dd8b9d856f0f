#include "compile/texture_fetches.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

using PtxLines = std::vector<Strings>;  // The words of each.

// By name. A function's lines run from its head to the next one's.
std::map<std::string, PtxLines> functions_in(std::string_view ptx) {
  std::map<std::string, PtxLines> functions;
  PtxLines* current = nullptr;
  for (const std::string& line : split(ptx, "\r\n")) {
    Strings words = split(line, " \t,;[]{}()");
    if (words.empty()) continue;
    if (words[0].starts_with('.') && std::ranges::count(words, ".entry") + std::ranges::count(words, ".func") > 0) {
      // The name is the first word that is not a directive, a number or the result.
      const auto name = std::ranges::find_if(words, [](const std::string& word) {
        return word[0] != '.' && std::isdigit(word[0]) == 0 && !word.starts_with("func_retval");
      });
      current = name == words.end() ? nullptr : &functions[*name];
    } else if (current != nullptr) {
      if (words[0].starts_with('@')) words.erase(words.begin());
      if (!words.empty()) current->push_back(std::move(words));
    }
  }
  return functions;
}

// The parameter that a register holds, if nothing else is ever put in it.
std::optional<std::size_t> parameter_in(const PtxLines& lines, const std::string& entry, std::string name) {
  const std::string prefix = entry + "_param_";
  for (std::size_t moves = 0; moves < lines.size(); ++moves) {
    const auto sets_it = [&](const Strings& words) { return words.size() > 2 && words[1] == name; };
    const auto line = std::ranges::find_if(lines, sets_it);
    if (std::ranges::count_if(lines, sets_it) != 1) break;
    name = (*line)[2];
    if ((*line)[0].starts_with("ld.param") && name.starts_with(prefix)) return std::stoul(name.substr(prefix.size()));
    if (!(*line)[0].starts_with("mov.")) break;
  }
  return std::nullopt;
}

// From `// ferry_fetch tex2D %rd1 0 4 1`, with the register of its texture.
std::optional<std::pair<TextureFetch, std::string>> marked_fetch(const Strings& words) {
  if (words.size() != 7 || words[1] != "ferry_fetch") return std::nullopt;
  const Kind kind = words[4] == "0" ? Kind::kFloat : words[4] == "1" ? Kind::kSigned : Kind::kUnsigned;
  return {{{words[2], {}, find_dtype(kind, std::stoul(words[5])).value_or(DType::kFloat32), std::stoi(words[6])},
           words[3]}};
}

// From `tex.2d.v4.f32.f32 {%f1, %f2, %f3, %f4}, [%rd1, {%f5, %f6}]`.
std::optional<std::pair<TextureFetch, std::string>> plain_fetch(const Strings& words) {
  static const std::map<std::string, std::string> functions{
      {"1d", "tex1D"}, {"2d", "tex2D"}, {"3d", "tex3D"}, {"a1d", "tex1DLayered"}, {"a2d", "tex2DLayered"}};
  const Strings parts = split(words[0], ".");
  const std::size_t count = parts.size();
  if (count < 5 || parts[0] != "tex" || parts[count - 3] != "v4" || !functions.contains(parts[count - 4]) ||
      words.size() < 6)
    return std::nullopt;
  const bool is_flat = parts[count - 4] == "1d" && parts.back() == "s32";
  const DType type = parts[count - 2].starts_with('f') ? DType::kFloat32 : DType::kInt32;
  return {{{is_flat ? "tex1Dfetch" : functions.at(parts[count - 4]), {}, type}, words[5]}};
}

}  // namespace

std::pair<Request, Target> with_marked_fetches(Request request, const Target& target) {
  request.flags.emplace_back("-includeferry/marked_fetches.h");
  return {std::move(request), Target{"compute_" + target.arch.substr(3), target.driver_major}};
}

std::vector<TextureFetch> fetches_in(std::string_view ptx, const std::string& entry) {
  const auto parse = ptx.find("// ferry_fetch ") != std::string_view::npos ? marked_fetch : plain_fetch;
  std::map<std::string, PtxLines> unseen = functions_in(ptx);
  std::vector<TextureFetch> fetches;
  for (Strings wanted{entry}; !wanted.empty();) {
    const auto function = unseen.extract(wanted.back());
    wanted.pop_back();
    if (!function) continue;
    for (const Strings& words : function.mapped()) {
      std::ranges::copy_if(words, std::back_inserter(wanted),
                           [&](const std::string& word) { return unseen.contains(word); });
      if (const auto found = parse(words))
        fetches.emplace_back(found->first).parameter = parameter_in(function.mapped(), entry, found->second);
    }
  }
  return fetches;
}

}  // namespace ferry::detail
