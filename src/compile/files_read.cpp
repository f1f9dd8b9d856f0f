#include "compile/files_read.hpp"

#include <sys/stat.h>

#include <nlohmann/json.hpp>
#include <set>
#include "compile/source_text.hpp"
#include "compile/toolkit.hpp"

namespace ferry::detail {
namespace {

struct FileRead {
  std::string path;  // From the source's folder, if it is beneath that, since equal sources share an entry.
  std::string version;
  bool is_own = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileRead, path, version, is_own)

// The system's headers are many, so their sizes and times stand for them.
std::string version_now(const fs::path& file, bool is_own) {
  std::error_code missing;
  return is_own || !fs::exists(file, missing) ? version_of(file) : file_stamp(file);
}

bool is_touched_since(const fs::path& file, std::chrono::system_clock::time_point start) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) return true;
  const auto touched = std::chrono::seconds(status.st_ctim.tv_sec) + std::chrono::nanoseconds(status.st_ctim.tv_nsec);
  return start.time_since_epoch() < touched && touched < std::chrono::system_clock::now().time_since_epoch();
}

}  // namespace

bool is_beneath(const fs::path& folder, const fs::path& file) {
  return path_from(true_path(folder), true_path(file)).is_relative();
}

void note_files_read(const Workplace& place, const Strings& files) {
  const fs::path list = place.folder / "unit.read";
  write_file(list, (fs::exists(list) ? read_file(list) : "") + join(files, "\n") + "\n");
}

Strings prerequisites_in(std::string_view rule) {
  Strings words(1);
  for (std::size_t i = 0; i < rule.size(); ++i) {
    const std::string_view two = rule.substr(i, 2);
    if (two == "\\ " || two == "\\#" || two == "$$") {
      words.back() += rule[++i];
    } else if (rule[i] == ' ' || rule[i] == '\n' || two == "\\\n") {
      words.emplace_back();
    } else {
      words.back() += rule[i];
    }
  }
  return words;
}

void record_files_read(const Workplace& place, const Request& request, std::chrono::system_clock::time_point started) {
  note_files_read(place, {});
  const Strings noted = split(read_file(place.folder / "unit.read"), "\n");
  const std::set<fs::path> hashed = scanned_files(request, Reach::kOwnFolders);
  const std::vector<fs::path> toolkit = toolkit_includes({});
  std::vector<FileRead> files;
  for (const std::string& name : std::set(noted.begin(), noted.end())) {
    const fs::path file = fs::absolute(name);
    if (std::error_code missing; !fs::is_regular_file(file, missing)) continue;
    if (is_system_file(file) ||
        std::ranges::any_of(toolkit, [&](const fs::path& each) { return is_beneath(each, file); })) {
      files.push_back({file, version_now(file, false), false});
    } else if (!is_beneath(place.runtime, file) && !is_beneath(place.folder, file) &&
               !hashed.contains(fs::canonical(file)) && true_path(file) != true_path(request.origin.file)) {
      // The compiler may have read what was there before.
      files.push_back(
          {path_from(source_folder(request), file), is_touched_since(file, started) ? "" : version_of(file), true});
    }
  }
  std::string bytes;
  nlohmann::json::to_cbor(files, bytes);
  write_file(place.folder / "read", bytes);
}

FilesRead::FilesRead(const fs::path& entry, const Request& request) {
  if (!request.parameters.empty()) return;  // Generated code reads only ferry's headers.
  std::error_code missing;
  const auto json =
      nlohmann::json::from_cbor(fs::exists(entry / "read", missing) ? read_file(entry / "read") : "", true, false);
  is_current = json.is_array();
  if (!is_current) return;
  const fs::path folder = source_folder(request);
  for (const FileRead& file : json.get<std::vector<FileRead>>()) {
    const std::string version = version_now(folder / file.path, file.is_own);
    is_current = is_current && version == file.version;
    versions += version;
    if (file.is_own) own[folder / file.path] = file.version;
  }
  versions = digest(versions);
}

}  // namespace ferry::detail
