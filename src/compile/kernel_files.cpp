#include "compile/kernel_files.hpp"

#include <algorithm>
#include <set>

#include "compile/source_text.hpp"

namespace ferry::detail {
namespace {

void append_with_kernel_files(std::string& result, std::string_view text, std::string_view name,
                              std::set<std::string_view>& included) {
  constexpr std::string_view kDirective = "#include \"";
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (!line.starts_with("#include \"kernels/")) {
      result.append(line == "#pragma once" ? "" : line) += '\n';
      continue;
    }
    const std::string_view file = line.substr(kDirective.size(), line.find('"', kDirective.size()) - kDirective.size());
    if (included.insert(file).second) {
      result += line_mark(1, file);
      append_with_kernel_files(result, kernel_file(file), file, included);
    }
    result += line_mark(number + 1, name);
  }
}

}  // namespace

std::string_view kernel_file(std::string_view name) {
  static const std::vector<EmbeddedFile> files = embedded_kernels();
  if (const auto found = std::ranges::find(files, name, &EmbeddedFile::name); found != files.end()) return found->text;
  Strings names;
  for (const EmbeddedFile& file : files) names.emplace_back(file.name);
  fail("this build of ferry has no file src/{}{}", name, suggest(std::string(name), names));
}

std::string with_kernel_files(std::string_view source, std::string_view source_name) {
  std::string result;
  std::set<std::string_view> included;
  append_with_kernel_files(result, source, source_name, included);
  return result;
}

}  // namespace ferry::detail
