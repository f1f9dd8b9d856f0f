#include "resume/dependencies.hpp"

#include <set>
#include "core/correction.hpp"
#include "core/error.hpp"
#include "core/json.hpp"

namespace ferry::detail {
namespace {

using Section = std::map<std::string, std::string>;

Section section_of(const std::string& record, const char* name) {
  const nlohmann::json json = parse_json(record);
  Section section;
  if (!json.contains(name)) return section;
  for (const auto& [key, value] : json[name].items()) section[key] = value.is_string() ? value.get<std::string>() : "";
  return section;
}

// A file that has only moved is the same.
std::set<std::pair<fs::path, std::string>> contents_of(const Section& files) {
  std::set<std::pair<fs::path, std::string>> contents;
  for (const auto& [file, version] : files) {
    if (!version.empty()) contents.emplace(fs::path(file).filename(), version);
  }
  return contents;
}

std::optional<std::string> changed_auxiliary_file(const Provenance& then, const Provenance& now) {
  // A ferry from before this correction wrote no auxiliary variables, so its work does not depend on them.
  if (then.corrections < static_cast<int>(Correction::kPackedOutput)) return std::nullopt;
  std::vector<std::pair<std::string, std::string>> changed;
  std::ranges::set_symmetric_difference(section_of(then.dependencies, "auxiliaries"),
                                        section_of(now.dependencies, "auxiliaries"), std::back_inserter(changed));
  return changed.empty() ? std::nullopt : std::optional(changed[0].first);
}

}  // namespace

std::string record_of_links(const std::vector<fs::path>& inputs) {
  nlohmann::json record = nlohmann::json::object();
  const fs::path here = fs::current_path();
  std::map<fs::path, fs::path> folders;
  for (const fs::path& input : inputs) {
    const fs::path named = here / input;
    std::error_code missing;
    const auto [folder, is_new] = folders.try_emplace(named.parent_path());
    if (is_new) folder->second = true_path(named.parent_path());
    const fs::path target = fs::is_symlink(named, missing) ? true_path(named) : folder->second / named.filename();
    if (target != named.lexically_normal()) record["links"][input.string()] = path_from(here, target).string();
  }
  return dump_json(record, -1, true);
}

std::string with_files(const std::string& record, const FileVersions& files, const fs::path& job_folder) {
  if (files.empty()) return record;
  nlohmann::json json = parse_json(record);
  for (const auto& [file, version] : files) json["files"][path_from(job_folder, file).string()] = version;
  return dump_json(json, -1, true);
}

std::string with_auxiliary_files(const std::string& record, const FileVersions& files) {
  if (files.empty()) return record;
  nlohmann::json json = parse_json(record);
  for (const auto& [file, version] : files) json["auxiliaries"][file] = version;
  return dump_json(json, -1, true);
}

std::optional<std::string> changed_dependency(const Provenance& then, const Provenance& now,
                                              const fs::path& job_folder) {
  if (then.dependencies.empty()) return std::nullopt;
  if (auto file = changed_auxiliary_file(then, now)) return fmt::format("'{}' has changed", *file);
  const Section old_links = section_of(then.dependencies, "links");
  for (const auto& [link, target] : section_of(now.dependencies, "links")) {
    if (const auto old = old_links.find(link); old != old_links.end() && old->second != target)
      return fmt::format("the target of '{}' has changed", link);
  }
  const Section old_files = section_of(then.dependencies, "files");
  const Section files = section_of(now.dependencies, "files");
  const auto old_contents = contents_of(old_files);
  const auto contents = contents_of(files);
  for (const auto& [file, version] : files) {
    if (!old_contents.contains({fs::path(file).filename(), version})) return fmt::format("'{}' has changed", file);
  }
  for (const auto& [file, version] : old_files) {
    if (!contents.contains({fs::path(file).filename(), version}) && version_of(job_folder / file) != version)
      return fmt::format("'{}' has changed", file);
  }
  return std::nullopt;
}

}  // namespace ferry::detail
