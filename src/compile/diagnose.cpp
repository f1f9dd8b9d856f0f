#include "compile/diagnose.hpp"

#include <algorithm>
#include <array>

#include "compile/source_text.hpp"

namespace ferry::detail {
namespace {

struct Feature {
  std::string_view sign;  // Text in the compiler's errors.
  std::string_view name;
};

// docs/kernels.md lists these.
constexpr std::array<Feature, 26> kMissingOnCpu{{
    {"cudaTextureObject_t", "textures"},
    {"'texture'", "textures"},
    {"'tex1D", "textures"},
    {"'tex2D", "textures"},
    {"'tex3D", "textures"},
    {"cudaSurfaceObject_t", "surfaces"},
    {"'surf2D", "surfaces"},
    {"'asm'", "inline PTX"},
    {"Assembler messages", "inline PTX"},
    {"mma.h", "tensor cores (wmma)"},
    {"cuda_bf16.h", "bfloat16"},
    {"cuda_fp8.h", "8-bit floats"},
    {"curand", "cuRAND"},
    {" cub/", "CUB"},
    {" thrust/", "Thrust"},
    {" cuda/", "libcu++"},
    {"memcpy_async", "asynchronous copies"},
    {"cuda_pipeline", "asynchronous copies"},
    {"grid-wide synchronisation", "grid-wide synchronisation"},
    {"coalesced_", "coalesced groups"},
    {"labeled_partition", "coalesced groups"},
    {"binary_partition", "coalesced groups"},
    {"this_cluster", "thread block clusters"},
    {"__cluster_dims__", "thread block clusters"},
    {"tiles of more than one warp", "tiles of more than one warp"},
    {"'clock64'", "clock64"},
}};

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// The source's lines with `//` comments removed, and blank ones kept.
Strings code_lines(const std::string& text) {
  Strings lines;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = std::min(text.find('\n', at), text.size());
    const std::string line = text.substr(at, end - at);
    lines.push_back(line.substr(0, line.find("//")));
    at = end + 1;
  }
  return lines;
}

// Only for the message: a signature never comes from the text.
Strings function_names(const Request& request) {
  Strings names;
  const Strings words = split(join(code_lines(request.text), " "), " \t\r(");
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    if (words[i] == "void" && is_identifier(words[i + 1])) names.push_back(words[i + 1]);
  }
  return names;
}

std::string host_code_hint(const Request& request) {
  Strings places;
  int number = std::max(request.origin.line, 1);
  for (const std::string& line : code_lines(request.text)) {
    const Strings words = split(line, " \t(");
    if (contains(line, "<<<")) {
      places.push_back(fmt::format("a <<<>>> launch on line {}", number));
    } else if (words.size() >= 2 && words[0] == "int" && words[1] == "main") {
      places.push_back(fmt::format("main() on line {}", number));
    }
    ++number;
  }
  if (places.empty()) return {};
  places.resize(std::min<std::size_t>(places.size(), 8));
  return fmt::format(
      "\n{} holds host code: {}. Ferry launches the kernel itself. Put '#ifndef __FERRY__' before those functions, and "
      "before any #include that only they need, and '#endif' after them",
      request.origin.file, join(places));
}

}  // namespace

void explain_failure(const Request& request, const Target& target, const std::string& log) {
  Strings lines = split(log, "\n");
  const auto is_error = [](const std::string& line) { return contains(line, "error") || contains(line, "Error"); };
  const auto first = std::find_if(lines.begin(), lines.end(), is_error);
  if (first != lines.end() && (first->starts_with(kEntryFile) || first->starts_with("__nv_name_map"))) {
    const std::string name = request.name.substr(0, request.name.find('<'));
    const Strings known = function_names(request);
    const std::string reason(trim(first->substr(first->find(':', first->find("error")) + 1)));
    for (const std::string& symbol : request.symbols) {
      if (contains(reason, "'" + symbol + "'") || contains(reason, "\"" + symbol + "\"")) {
        fail("{} has no __constant__ variable '{}'", request.origin.file, symbol);
      }
    }
    if (!contains(join(code_lines(request.text)), name + "(") && std::count(known.begin(), known.end(), name) == 0) {
      fail("{} has no function '{}'{}", request.origin.file, name, suggest(name, known));
    }
    fail(
        "'{}' does not name one function of {}: {}. A template needs all of its arguments, as in '{}<float>', and a "
        "function in a namespace its full name",
        request.name, request.origin.file, reason, name);
  }

  std::string hint;
  if (request.language == Language::kCuda) {
    hint = host_code_hint(request);
    for (const Feature& feature : kMissingOnCpu) {
      if (target.is_cuda() || !contains(log, feature.sign)) continue;
      hint =
          fmt::format("\nThe CPU device lacks {}. Run this job on a GPU, or check it with --arch sm_90", feature.name);
      break;
    }
  }
  std::erase_if(lines, [](const std::string& line) {
    return contains(line, "compilation terminated") || contains(line, "detected in the compilation") ||
           line.starts_with("collect2:") || contains(line, ".draft-");
  });
  lines.resize(std::min<std::size_t>(lines.size(), 12));
  fail("cannot compile '{}':\n  {}{}", request.name, join(lines, "\n  "), hint);
}

}  // namespace ferry::detail
