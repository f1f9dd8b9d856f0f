#include "watch/completeness.hpp"

#include <fnmatch.h>

#include "core/json.hpp"
#include "formats/format.hpp"
#include "formats/hdf5/open_for_writing.hpp"
#include "formats/sought_files.hpp"
#include "input/alternatives.hpp"
#include "input/input.hpp"
#include "watch/file_times.hpp"
#include "watch/listing.hpp"

namespace ferry::detail {
namespace {

// A detector's master file links to all its data files, so it tells how many a pattern has yet to match.
void await_promised_files(const Strings& names) {
  if (std::ranges::none_of(names, is_pattern)) return;
  for (const std::string& master : names) {
    if (is_pattern(master)) continue;
    for (const std::string& file : format_of(master).linked_files(master)) {
      if (!fs::exists(file) && std::ranges::any_of(names, [&](const auto& name) { return is_match(name, file); }))
        fail("'{}' links to '{}', which is missing", master, file);
    }
  }
}

}  // namespace

Strings named_inputs(const Job& job) {
  std::set<std::string> names;
  for (const ArraySpec& array : job.arrays) {
    for (const Name& file : array.files) {
      if (array.role == Role::kInput) names.insert(file.value);
    }
  }
  return {names.begin(), names.end()};
}

Inspection inspect(Job job, const Strings& known) {
  Inspection found;
  SoughtFiles sought;
  try {
    use_datasets(job, choose_datasets(job, {}));
    for (const fs::path& file : open_inputs(job, {}, {}, {}, Completeness::kAll).files) SoughtFiles::note(file);
    await_promised_files(named_inputs(job));
  } catch (...) {
    const Error error = current_error();
    const auto says = [&](std::string_view words) { return error.message().find(words) != std::string::npos; };
    found.awaits_a_file = times_of(known).has_missing || says(" is missing") || says(kHeldByWriter);
    found.problem = found.awaits_a_file ? error.message() : error.str();
  }
  std::set<fs::path> seen;
  for (const std::string& name : known) {
    seen.insert(true_path(name));
    for (const std::string& match : matches_of(name)) seen.insert(true_path(match));
  }
  for (const std::string& file : sought.take()) {
    fs::path outer = true_path(file);  // An array of a Zarr store is in the store's folder.
    while (outer.has_filename() && !seen.contains(outer)) outer = outer.parent_path();
    if (!seen.contains(outer) && seen.insert(true_path(file)).second) found.linked.push_back(file);
  }
  return found;
}

Maker maker_of(const fs::path& output, const Strings& values, const Entries<std::vector<Name>>& patterns) {
  std::optional<Provenance> provenance;
  try {
    if (fs::exists(output)) provenance = format_of(output).provenance(output);
  } catch (const std::exception&) {
    return Maker::kUnknown;  // Running the scan says why.
  }
  const nlohmann::json inputs = parse_json(provenance ? provenance->inputs : "");
  if (!inputs.is_object()) return Maker::kUnknown;
  Maker maker = Maker::kUnknown;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::string own = (true_path(values[i]) / "").string();
    bool has_own = false;
    bool has_other = false;
    for (const auto& input : inputs.items()) {
      // Ferry 0.1 recorded U+FFFD for each byte that is not UTF-8, and such a name may be any scan's.
      if (std::error_code missing; input.key().find("\uFFFD") != std::string::npos && !fs::exists(input.key(), missing))
        continue;
      has_own |= (true_path(input.key()) / "").string().starts_with(own);
      for (const Name& pattern : patterns[i].second) has_other |= is_match(pattern.value, input.key(), FNM_LEADING_DIR);
    }
    if (has_other && !has_own) return Maker::kAnotherScan;
    if (has_own) maker = Maker::kThisScan;
  }
  return maker;
}

std::string find_writer(const Strings& names) {
  for (const std::string& name : names) {
    for (const std::string& file : matches_of(name)) {
      try {
        if (const std::string_view sign = sign_of_writer(file); !sign.empty())
          return fmt::format("'{}' {}", file, sign);
      } catch (const Error&) {
        continue;  // Opening the inputs says why.
      }
    }
  }
  return {};
}

bool has_later_outputs(const Job& job, double modified) {
  return std::ranges::all_of(job.arrays, [&](const ArraySpec& array) {
    if (array.role != Role::kOutput) return true;
    const FileTimes times = times_of({&array.file.value, 1});
    const auto has_work = [&](const char* suffix) {
      std::error_code missing;
      return fs::exists(partial_path(array.file.value, suffix), missing);
    };
    return !times.has_missing && times.modified >= modified && !has_work(".lock") && !has_work(".journal");
  });
}

}  // namespace ferry::detail
