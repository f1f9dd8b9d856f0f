#include "compile/source_text.hpp"

#include <algorithm>
#include <set>

#include "compile/locate.hpp"

namespace ferry::detail {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool starts_with_any(const std::string& text, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return text.starts_with(prefix); });
}

std::optional<std::string> further_folder_in(const std::string& flag) {
  for (const std::string_view prefix : {"-iquote", "-isystem", "-idirafter"}) {
    if (flag.starts_with(prefix)) return flag.substr(prefix.size());
  }
  return std::nullopt;
}

bool is_for_nvrtc_only(const std::string& flag) {
  return starts_with_any(flag, {"--use_fast_math",
                                "-use_fast_math",
                                "--fmad",
                                "-fmad",
                                "--ftz",
                                "-ftz",
                                "--prec-",
                                "-prec-",
                                "--maxrregcount",
                                "-maxrregcount",
                                "-lineinfo",
                                "--generate-line-info",
                                "--extra-device",
                                "-extra-device",
                                "--restrict",
                                "-restrict",
                                "--ptxas-options",
                                "-Xptxas",
                                "--device-",
                                "-device-",
                                "--dopt",
                                "-dopt",
                                "--diag-",
                                "-diag-",
                                "-G"});
}

// Finds the files that a source may name: anything in quotes or angle brackets on a line that includes or defines,
// and a Fortran module that it uses.
class Scanner {
 public:
  explicit Scanner(std::vector<fs::path> folders) : folders_(std::move(folders)) {}

  void scan(std::string_view text, const fs::path& folder) {
    contents_ += digest(text);
    texts.emplace_back(text);
    for (const std::string& line : split(text, "\r\n")) {
      const Strings words = split(line, " \t#,\"'<\xEF\xBB\xBF");
      if (words.size() < 2) continue;
      if (words[0] == "use" || words[0] == "USE") add(words[1] + ".mod", folder);
      if (words[0] != "include" && words[0] != "INCLUDE" && words[0] != "define") continue;
      for (const std::string& name : split(line, "\"'<>")) add(name, folder);
    }
  }

  void add(const std::string& name, const fs::path& folder) {
    std::vector<fs::path> folders = folders_;
    folders.insert(folders.begin(), folder);
    const auto has_it = [&](const fs::path& candidate) {
      std::error_code missing;
      return fs::exists(candidate / name, missing);
    };
    if (const auto stock = name.ends_with(".cuh") ? stock_folder() : std::nullopt;
        stock && std::ranges::none_of(folders, has_it))
      folders.push_back(*stock);
    for (const fs::path& candidate : folders) {
      std::error_code missing;
      const fs::path path = fs::canonical(candidate / name, missing);
      if (missing || !fs::is_regular_file(path, missing) || !seen.insert(path).second) continue;
      const std::string text = read_file(path);
      if (text.starts_with(kByteOrderMark)) marked.emplace(name, line_mark(1, path.string()) + text.substr(3));
      scan(text, (candidate / name).parent_path());
    }
  }

  [[nodiscard]] std::string result() const { return digest(contents_); }

  std::map<std::string, std::string> marked;
  Strings texts;
  std::set<fs::path> seen;

 private:
  std::vector<fs::path> folders_;
  std::string contents_;
};

Scanner scan_sources(const Request& request, Reach reach) {
  std::vector<fs::path> folders{source_folder(request)};
  for (const std::string& flag : request.flags) {
    if (flag.starts_with("-I") || flag.starts_with("-L")) folders.emplace_back(flag.substr(2));
  }
  if (reach == Reach::kAllFolders) std::ranges::copy(further_include_folders(request), std::back_inserter(folders));
  Scanner scanner(folders);
  scanner.scan(request.text, folders.front());
  for (const auto& define : request.defines) {
    for (const std::string& name : split(define.second, "\"<>")) scanner.add(name, folders.front());
  }
  for (const std::string& flag : request.flags) {
    if (flag.starts_with("-l")) scanner.add("lib" + flag.substr(2) + ".a", folders.front());
    if (flag.starts_with("-include")) scanner.add(flag.substr(8), folders.front());
    for (const std::string& name : split(flag, "=\"<>")) scanner.add(name, ".");
  }
  return scanner;
}

}  // namespace

std::string line_mark(int line, std::string_view file) {
  std::string quoted;
  for (const char c : file) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c == '\n' || c == '\r' ? ' ' : c;
  }
  return fmt::format("\n#line {} \"{}\"\n", line, quoted);
}

fs::path source_folder(const Request& request) { return fs::absolute(request.origin.file).parent_path(); }

std::string user_text(const Request& request) {
  std::string text = "\n#define __FERRY__ 1\n";
  // The blank line ends a value that ends in a backslash.
  for (const auto& [name, value] : request.defines) text += fmt::format("#define {} {}\n\n", name, value);
  const bool has_mark = request.text.starts_with(kByteOrderMark);
  return text + line_mark(std::max(request.origin.line, 1), request.origin.file) +
         request.text.substr(has_mark ? 3 : 0) + "\n";
}

std::string entry_mark() { return line_mark(1, kEntryFile); }

std::vector<fs::path> further_include_folders(const Request& request) {
  std::vector<fs::path> folders;
  for (const std::string& flag : request.flags) {
    if (const auto folder = further_folder_in(flag)) folders.emplace_back(*folder);
  }
  for (const char* variable : {"CPATH", request.language == Language::kC ? "C_INCLUDE_PATH" : "CPLUS_INCLUDE_PATH"}) {
    for (const std::string& folder : split(environment(variable).value_or(""), ":"))
      folders.push_back(fs::absolute(folder));
  }
  return folders;
}

std::string hash_sources(const Request& request, Reach reach) { return scan_sources(request, reach).result(); }

std::set<fs::path> scanned_files(const Request& request, Reach reach) { return scan_sources(request, reach).seen; }

SourceTexts::SourceTexts(const Request& request) {
  if (request.parameters.empty())
    texts = scan_sources(request, Reach::kOwnFolders).texts;  // Generated code has nothing to look for.
}

bool SourceTexts::mention_any(std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(words, [&](std::string_view word) {
    return std::ranges::any_of(texts, [&](const std::string& text) { return text.find(word) != std::string::npos; });
  });
}

std::map<std::string, std::string> headers_without_marks(const Request& request) {
  return scan_sources(request, Reach::kOwnFolders).marked;
}

Strings flags_for(const Request& request, bool nvrtc) {
  Strings flags;
  for (const std::string& flag : request.flags) {
    const bool only_nvrtc = request.language == Language::kCuda && is_for_nvrtc_only(flag);
    const bool only_host = !only_nvrtc && starts_with_any(flag, {"-O", "-m", "-f", "-W", "-l", "-L", "-g"});
    if (nvrtc ? only_host || further_folder_in(flag) : only_nvrtc) continue;
    flags.push_back(nvrtc && flag.starts_with("-include") ? "--pre-include=" + flag.substr(8) : flag);
  }
  return flags;
}

}  // namespace ferry::detail
