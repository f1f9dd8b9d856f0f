// The text that a compiler is given for a request, and the files that it reads for it.
#pragma once

#include <map>
#include <set>
#include <string>

#include "compile/request.hpp"

namespace ferry::detail {

/// The folder of the request's source, in which its `#include "..."` look first.
fs::path source_folder(const Request& request);

/// A line of its own, which gives the next its place.
std::string line_mark(int line, std::string_view file);

/// The request's macros and its source, marked so that errors name the user's file and line.
std::string user_text(const Request& request);

/// What follows the user's text. Errors in it name this file.
inline constexpr std::string_view kEntryFile = "ferry-entry";
std::string entry_mark();

/// Where else the request's `#include` look: the folders of `-iquote`, `-isystem` and `-idirafter`, and the
/// environment's.
std::vector<fs::path> further_include_folders(const Request& request);

/// Whether a search for the files that a source names takes in the `further_include_folders`.
enum class Reach { kOwnFolders, kAllFolders };

/// A digest of the source and of every file that it may include or link from its folder and from its flags. It reads
/// `#include` lines whatever `#if` surrounds them, but only a compiler knows a name that macros put together.
std::string hash_sources(const Request& request, Reach reach = Reach::kOwnFolders);
/// Those files, with links resolved.
std::set<fs::path> scanned_files(const Request& request, Reach reach);

/// The text of the source and of those files.
struct SourceTexts {
  explicit SourceTexts(const Request& request);
  [[nodiscard]] bool mention_any(std::initializer_list<std::string_view> words) const;

  Strings texts;
};

/// The included files that start with a byte order mark, which NVRTC cannot read: their texts without it, by the names
/// that they are included as.
std::map<std::string, std::string> headers_without_marks(const Request& request);

/// The request's flags for one compiler. A `.cu` file's flags for the other device's compiler are left out.
Strings flags_for(const Request& request, bool nvrtc);

}  // namespace ferry::detail
