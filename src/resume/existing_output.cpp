#include "resume/existing_output.hpp"

#include <sys/stat.h>

#include <set>
#include "compile/cache.hpp"
#include "core/checked.hpp"
#include "core/json.hpp"
#include "formats/hdf5/format.hpp"
#include "formats/writing/series.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kCostOfOpening = std::size_t{64} << 10U;
constexpr std::size_t kLeastRemembered = std::size_t{4} << 20U;
// A ferry with more of them seals what it writes.
constexpr int kCorrectionsWithoutSeals = 10;

std::uint64_t number_for(const std::string& text) { return seal_number(digest(text).substr(0, 16)); }

// What an earlier release's record says of a file's contents.
struct RecordedContents {
  std::set<std::string> datasets;
  std::set<std::string> attributes;
  bool inherits_attributes = false;

  explicit RecordedContents(const Provenance& provenance) {
    nlohmann::json job = parse_json(provenance.job);
    if (!job.is_object() || !job.contains("outputs")) return;
    for (const auto& [name, keys] : job["outputs"].items()) {
      const bool is_named = keys.contains("dataset") && keys["dataset"].is_string();
      datasets.insert("/" + join(split(is_named ? keys["dataset"].get<std::string>() : name, "/"), "/"));
      inherits_attributes |= keys.contains("attrs_from");
      if (!keys.contains("global_attrs")) continue;
      for (const auto& attribute : keys["global_attrs"].items()) attributes.insert(attribute.key());
    }
  }
};

// An earlier release recorded its job, and so which datasets it wrote, but nothing of their values.
OutputCondition condition_without_seal(const fs::path& path, const Provenance& provenance,
                                       const OutputLayout& layout) try {
  const Format& format = format_of(path);
  if (format.is_for_images()) return {};
  const Strings found = format.datasets(path);
  const RecordedContents recorded(provenance);
  OutputCondition condition;
  std::set<std::string> dims;
  for (const OutputDataset& dataset : layout.datasets) {
    dims.insert(dataset.dims.begin(), dataset.dims.end());
    if (recorded.datasets.contains(dataset.name) && std::ranges::count(found, dataset.name) == 0)
      condition.merge({.lost = fmt::format("'{}' is gone", dataset.name)});
  }
  for (const std::string& name : found) {
    if (!recorded.datasets.contains(name)) continue;
    for (const Scale& scale : format.open(path, name, {}).scales) dims.insert(scale.name);
  }
  for (const std::string& name : found) {
    if (!recorded.datasets.contains(name) && !dims.contains(fs::path(name).filename()))
      condition.merge({.added = fmt::format("'{}' has been added", name)});
  }
  for (const Attribute& attribute : recorded.inherits_attributes ? Attributes{} : format.attributes(path)) {
    if (!attribute.name.starts_with("ferry_") && !recorded.attributes.contains(attribute.name))
      condition.merge({.added = fmt::format("the attribute '{}' has been added", attribute.name)});
  }
  return condition;
} catch (const Error& error) {
  return {.edited = error.message()};
}

OutputCondition in_file(const fs::path& path, OutputCondition condition) {
  for (std::string* text : {&condition.lost, &condition.edited, &condition.added}) {
    if (!text->empty()) *text = fmt::format("as for '{}', {}", path.filename().string(), *text);
  }
  return condition;
}

}  // namespace

bool is_under_another_name(const fs::path& path, const Format& format) {
  const Format& hdf5 = *formats().back();
  std::error_code missing;
  return &format != &hdf5 && &format != &netcdf4_format() && fs::is_regular_file(path, missing) &&
         &format_of(path) == &hdf5 && hdf5.provenance(path);
}

// The order of a listing plays no part in a sum.
void ExistingOutput::Stamps::add(const fs::path& path, std::string_view name) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return;
  if (S_ISDIR(status.st_mode)) {
    cost += 1;
    for (const fs::directory_entry& entry : fs::directory_iterator(path))
      add(entry.path(), fmt::format("{}/{}", name, entry.path().filename().string()));
    return;
  }
  modified +=
      number_for(fmt::format("{} {} {}.{}", name, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec));
  touched += number_for(fmt::format("{} {}.{}", status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
  cost += static_cast<std::size_t>(status.st_size) + kCostOfOpening;
  is_fine |= status.st_ctim.tv_nsec != 0;
}

void ExistingOutput::look() {
  Stamps stamps;
  present_.clear();
  for (Index i = 0; i < std::ssize(file_.members); ++i) {
    const std::size_t before = stamps.cost;
    stamps.add(file_.members[i], std::to_string(i));
    if (stamps.cost > before) present_.push_back(i);
  }
  first_ = present_.empty() ? fs::path() : file_.members[present_[0]];
  if (std::exchange(stamps_, stamps) == stamps) return;
  has_read_provenance_ = false;
  condition_.reset();
}

// Along a dim whose length the job finds, the members are those that are there, and only a seal tells of more.
bool ExistingOutput::has_all_files() const {
  if (present_.size() != file_.members.size()) return false;
  const bool is_image = file_.format->is_for_images() && fs::is_regular_file(first_);
  const std::optional<ImageSeal> seal = is_image ? ImageSeal::of(first_) : std::nullopt;
  return !seal || seal->count <= std::ssize(present_);
}

const std::optional<Provenance>& ExistingOutput::provenance() {
  if (!std::exchange(has_read_provenance_, true))
    provenance_ = first_.empty() ? std::nullopt : format_of(first_).provenance(first_);
  return provenance_;
}

OutputCondition ExistingOutput::condition_of(const fs::path& path) const {
  if (fs::is_empty(path)) return {.lost = "it is empty"};
  const Format& format = format_of(path);
  const std::optional<ImageSeal> seal = format.is_for_images() ? ImageSeal::of(path) : std::nullopt;
  if (seal) return seal->condition_of(path, context_);
  if (const std::optional<OutputCondition> sealed = format.sealed_condition(path, context_)) return *sealed;
  const std::optional<Provenance> recorded = format.provenance(path);
  if (!recorded) return {.edited = fmt::format("it {}", kNoOutput)};
  // libnetcdf marks the files that it makes, such as CDO's, which have their input's attributes.
  if (recorded->corrections > kCorrectionsWithoutSeals ||
      find_attribute(format.attributes(path), "_NCProperties") != nullptr)
    return {.edited = "another program has rewritten it"};
  OutputCondition condition = condition_without_seal(path, *recorded, file_.layout);
  condition.merge(format.condition_of_storage(path, context_));
  return condition;
}

OutputCondition ExistingOutput::read_members() const {
  if (file_.members.size() == 1) return present_.empty() ? OutputCondition{} : condition_of(first_);
  std::vector<OutputCondition> conditions(present_.size());
  const std::string run = present_.empty() ? "" : run_of_image(first_);
  context_.thread_pool.for_each(present_.size(), [&](std::size_t i) {
    const fs::path& path = file_.members[present_[i]];
    conditions[i] = condition_of(path);
    const std::optional<ImageSeal> seal = ImageSeal::of(path);
    if (run_of_image(path) != run || (seal && seal->number != present_[i]))
      conditions[i].merge({.lost = "another image has taken its place"});
  });
  OutputCondition all;
  for (std::size_t i = 0; i < conditions.size(); ++i) all.merge(in_file(file_.members[present_[i]], conditions[i]));
  return all;
}

const OutputCondition& ExistingOutput::read() {
  if (condition_) return *condition_;
  const OutputCondition& condition = condition_.emplace(read_members());
  if (condition.lost.empty() && condition.edited.empty()) write_memo();
  return condition;
}

OutputCondition ExistingOutput::likely_condition() { return memo() ? OutputCondition{} : read(); }

OutputCondition ExistingOutput::sure_condition() {
  // Where times are whole seconds, an edit may not have changed them.
  OutputCondition condition = stamps_.is_fine && memo() == std::to_string(stamps_.touched) ? OutputCondition{} : read();
  if (!file_.format->is_for_images()) return condition;
  for (const fs::path& path : Series(file_.path, file_.layout.datasets[0]).stale_files()) {
    OutputCondition beyond = in_file(path, condition_of(path));
    beyond.lost.clear();
    condition.merge(beyond);
  }
  return condition;
}

void ExistingOutput::remember_as_whole() {
  look();
  condition_.emplace();
  write_memo();
}

std::optional<fs::path> ExistingOutput::memo_path() {
  if (stamps_.cost < kLeastRemembered || !provenance()) return std::nullopt;
  return Cache::default_folder() / "outputs" /
         digest(fmt::format("{} {}", checked(provenance()).fingerprint, stamps_.modified));
}

std::optional<std::string> ExistingOutput::memo() try {
  const std::optional<fs::path> path = memo_path();
  return path ? std::optional(read_file(*path)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

// Its name says that the output is whole, and its text that nothing has been added either.
void ExistingOutput::write_memo() try {
  const std::optional<fs::path> path = memo_path();
  if (!path) return;
  make_folders(path->parent_path());
  write_file(*path, condition_ && condition_->added.empty() ? std::to_string(stamps_.touched) : "");
} catch (const Error&) {
  return;  // Without it the next run only takes longer.
}

}  // namespace ferry::detail
