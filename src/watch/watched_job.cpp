#include "watch/watched_job.hpp"

#include "compile/locate.hpp"
#include "compile/source_text.hpp"
#include "core/checked.hpp"
#include "run/run_job.hpp"
#include "watch/completeness.hpp"
#include "watch/file_times.hpp"

namespace ferry::detail {
namespace {

// Of the files that two scans have in common. An edit with such a slip would hold up every scan.
void check_shared_files(const Job& one, const Job& another, const Strings& inputs_before) {
  for (std::size_t i = 0; i < one.arrays.size(); ++i) {
    const ArraySpec& array = one.arrays[i];
    const ArraySpec& other = another.arrays.at(i);
    if (array.role == Role::kOutput && array.file.value == other.file.value)
      refuse(array.file.place, "every scan would write '{}'", array.file.value);
    for (std::size_t k = 0; array.role == Role::kInput && k < array.files.size(); ++k) {
      const Name& file = array.files[k];
      if (file.value == other.files.at(k).value && std::ranges::count(inputs_before, file.value) == 0 &&
          times_of({&file.value, 1}).has_missing)
        refuse(file.place, "there is no '{}'", file.value);
    }
  }
}

}  // namespace

WatchedJob::WatchedJob(const LoadedFile& loaded, const Session& session, const Log& log, CancelToken cancel)
    : session_(session),
      log_(log),
      cancel_(std::move(cancel)),
      overrides_(loaded.overrides),
      environment_(session.world().on_first(whole_environment)),
      variables_(variables_in(environment_)),
      latest_{loaded.text, loaded.file, {}},
      proven_(latest_) {
  check(latest_, false);
  proven_ = latest_;
  taken_stamp_ = seen_stamp_ = stamp();
}

Job WatchedJob::job_of(const Version& version, const Params& scan) const {
  Params all = scan;
  all.insert(overrides_.begin(), overrides_.end());
  return version.file.job(all);
}

std::optional<Job> WatchedJob::earlier_job(const Params& scan) const {
  return proven_.text == latest_.text ? std::nullopt : std::optional(job_of(proven_, scan));
}

std::string WatchedJob::expanded(const std::string& text, const Job& job) const {
  Node node{.type = Node::Type::kText, .place = {"--ready"}, .text = text};
  substitute(node, job.params, variables_);
  return node.text;
}

void WatchedJob::check(Version& version, bool is_edit) {
  const World& world = session_.world();
  Entries<std::vector<Name>> patterns;
  Program program{.job_path = version.file.path()};
  world.agree([&] {
    patterns = version.file.foreach (overrides_);
    if (patterns.empty())
      refuse({program.job_path}, "a job to be watched needs 'foreach', with a pattern such as data/*.h5");
    Params one;
    Params another;
    for (const auto& [name, values] : patterns) {
      one[name.value] = values[0].value;
      another[name.value] = "another/place/of.scan";  // No part of it is the first's.
    }
    const Job job = job_of(version, one);
    if (std::ranges::count(job.arrays, Role::kOutput, &ArraySpec::role) == 0)
      refuse({job.path}, "the job has no 'outputs', so running it would save nothing");
    std::optional<Job> other;
    try {
      other = job_of(version, another);
    } catch (const Error&) {
      other.reset();
    }
    if (other && is_edit && world.is_first()) check_shared_files(job, *other, named_inputs(job_of(latest_, one)));
    const std::vector<KernelSpec>& others = other ? other->kernels : job.kernels;
    for (std::size_t i = 0; i < job.kernels.size(); ++i) {
      const KernelSpec& spec = job.kernels[i];
      if (!spec.tune && key_of_code(spec) == key_of_code(others.at(i)))
        program.steps.push_back({spec.kernel.value, spec.kernel.place, UserKernel{spec}});
    }
  });
  // The first rank goes ahead, so that the others find the kernels in the cache.
  for (const bool is_first : {true, false}) {
    world.agree([&] {
      if (world.is_first() != is_first) return;
      build_steps(program, {session_.kernel_cache(), session_.thread_pool(), log_, session_.device().target(), cancel_,
                            &version.code});
    });
  }
  patterns_ = std::move(patterns);
  kernels_.clear();
  for (const Step& step : program.steps) kernels_.push_back(*step.spec());
}

std::string WatchedJob::stamp() const {
  const std::string& path = latest_.file.path();
  std::string text;
  try {
    text = read_job_file(path);
    for (const KernelSpec& spec : kernels_)
      text += spec.origin == Origin::kPython ? "" : hash_sources(request_for(spec, path));
  } catch (const Error& error) {
    text += error.message();
  }
  return text;
}

WatchedJob::Edit WatchedJob::poll() {
  const std::string now = stamp();
  if (std::exchange(seen_stamp_, now) != now) return Edit::kUnderWay;
  return now == taken_stamp_ ? Edit::kNone : Edit::kSaved;
}

bool WatchedJob::take_edit() {
  const World& world = session_.world();
  const std::string path = latest_.file.path();
  taken_stamp_ = seen_stamp_;
  try {
    const std::string text = world.on_first([&] { return read_job_file(path); });
    std::optional<Version> edited;
    world.agree([&] { edited = {text, {text, path, environment_}, {}}; });
    check(checked(edited), true);
    latest_ = std::move(checked(edited));
  } catch (const SharedError& error) {
    if (error.status() == Status::kStopped) throw;
    say_edit_is_wrong(error.str());
    latest_.code.replaces_files = true;
    return false;
  }
  if (const std::string now = stamp(); now.starts_with(latest_.text))
    taken_stamp_ = seen_stamp_ = now;  // It may have other kernels.
  last_said_.clear();
  log_.info(fmt::format("ferry: {} or a kernel has been edited, which applies from the next scan", path));
  return true;
}

void WatchedJob::say_edit_is_wrong(const std::string& error) {
  if (std::exchange(last_said_, error) != error)
    log_.warn("an edit is wrong, so the last good version stays in use\n" + error);
}

bool WatchedJob::attempt(Version& version, const Params& scan, JobReport& report) {
  try {
    Job job;
    session_.world().agree([&] { job = job_of(version, scan); });
    return run_job(job, session_, cancel_, report, SIZE_MAX, &version.code);
  } catch (const SharedError& error) {
    if (error.status() == Status::kStopped) throw;
    report.error = error.str();
    return false;
  }
}

void WatchedJob::run(const Params& scan, JobReport& report) {
  constexpr std::size_t kMostKept = 256;  // Each scan may have a kernel of its own.
  if (latest_.code.binaries.size() > kMostKept) latest_.code = {};
  if (attempt(latest_, scan, report)) {
    proven_ = latest_;
    return;
  }
  session_.world().agree([&] {
    try {
      static_cast<void>(session_.device().free_bytes());
    } catch (const Error&) {
      fail("after a fault a GPU cannot be used again by this process\n{}", report.error);
    }
  });
  if (proven_.text == latest_.text && proven_.code.binaries.empty()) return;
  proven_.code.replaces_files = true;
  if (JobReport earlier; attempt(proven_, scan, earlier)) say_edit_is_wrong(std::exchange(report, earlier).error);
}

}  // namespace ferry::detail
