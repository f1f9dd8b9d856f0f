#include "run/run_job.hpp"

#include "formats/format.hpp"
#include "formats/writing/series.hpp"
#include "promise/verdicts.hpp"
#include "run/check_outputs.hpp"
#include "run/job_run.hpp"
#include "run/provenance.hpp"

namespace ferry::detail {
namespace {

// Of a dataset that an earlier run has written, having found its lengths.
Shape shape_on_disk(const OutputFile& file, std::size_t number) {
  const OutputDataset& dataset = file.layout.datasets[number];
  if (!file.format->is_for_images()) return file.format->open(file.path, dataset.name, {}).source->info().shape;
  const Series series(file.path, dataset);
  const Shape image = file.format->open(file.members[0], "", {}).source->info().shape;
  Shape shape = dataset.info.shape;
  if (image.size() != series.image().info.shape.size()) return shape;
  auto length = image.begin();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!series.length_on_disk(axis)) shape[axis] = *length++;
  }
  return shape;
}

}  // namespace

std::size_t bytes_to_read(const Program& program) {
  std::size_t bytes = 0;
  for (const Array& array : program.arrays) bytes += array.stored ? array.bytes() : 0;
  return bytes;
}

bool JobRun::check_room() {
  return world_.value_on_first([&] {
    DiskNeeds& needs = disk_needs_.emplace(prepared_, session_.options(), world_);
    if (!finds_lengths()) needs.count_scratch(prepared_.program, plan_);
    const std::optional<Shortage> shortage = needs.shortage();
    if (shortage && is_beside_others_) return false;
    // With a lease, what is not certain yet is looked at again.
    if (shortage && (shortage->is_certain || prepared_.outputs.empty()))
      log_.warn(report_.warnings.emplace_back(shortage->refuse_or_warn()));
    return true;
  });
}

void JobRun::check_room_for_rest(bool is_resumed) {
  world_.agree([&] {
    if (!lease_ || !disk_needs_ || is_beside_others_ || start_.is_last) return;
    // Under another plan, stages may be skipped, and a loop may be past its largest round.
    const bool keeps_stages = start_.position.size() == 1 && start_.boxes.empty() && start_.finished.empty();
    if (prepared_.program.segment.is_first && (!is_resumed || keeps_stages)) {
      disk_needs_->count_scratch(prepared_.program, plan_,
                                 is_resumed ? static_cast<std::size_t>(start_.position[0]) : 0);
    } else {
      disk_needs_->forget_scratch();
    }
    if (const std::optional<Shortage> shortage = disk_needs_->shortage(*lease_))
      log_.warn(report_.warnings.emplace_back(shortage->refuse_or_warn()));
  });
}

bool JobRun::run(const Job& job, std::size_t most_bytes) {
  const TrafficScope counting({.meter = &meter_});
  report_.name = job.name;
  world_.agree([&] {
    const Replace replace = session_.options().replace;
    if (world_.is_first() && (replace == Replace::kNever || replace == Replace::kIfChanged))
      check_formats_of_names(job);
  });
  prepare_job(job);
  if (bytes_to_read(prepared_.program) > most_bytes) return false;
  report_.warnings = prepared_.warnings;
  for (const std::string& warning : prepared_.warnings) log_.warn(warning);
  session_.wait_for_device();  // The plan needs the card's free memory.
  try {
    plan_job();
  } catch (const SharedError& error) {
    // Tiles that decide the rounding are made for all of a rank's memory, and may not fit a share of it.
    if (most_bytes == SIZE_MAX || error.status() != Status::kBadInput) throw;
    return false;
  }
  is_beside_others_ = most_bytes != SIZE_MAX;
  if (!check_room()) return false;
  if (prepared_.outputs.empty()) {
    world_.agree([&] { check_outputs(prepared_); });
    begin_segments();
    warn_of_plan();
    execute_in_memory();
    return true;
  }
  const bool has_run_whole = run_planned(job);
  if (!has_run_whole && std::ranges::any_of(job.arrays, &ArraySpec::is_output_in_memory)) {
    lease_.reset();
    prepared_.outputs.clear();
    begin_segments();
    execute_in_memory();
  }
  return true;
}

double JobRun::seconds() const { return stopwatch_.seconds(); }

bool JobRun::run_planned(const Job& job) {
  Strings names;
  for (const OutputFile& file : prepared_.outputs) names.push_back(file.name.value);
  // It concerns only work that may have left such a loop too early, which shows once the work has been found.
  const bool has_until = prepared_.corrections.erase(Correction::kUntilNotMet) > 0;
  Lease::State state = world_.value_on_first([&] { return take_lease(); });
  if (state != Lease::State::kNew && finds_late_corrections(job, state, has_until))
    state = world_.value_on_first([&] { return take_lease(); });
  if (state == Lease::State::kUpToDate) {
    note_output_files();
    report_.outcome = JobReport::Outcome::kUpToDate;
    log_.info(fmt::format("ferry: {} is up to date; nothing to do", join(names)));
    return false;
  }
  begin_segments();
  std::optional<Checkpoint> resumed = resume();
  check_room_for_rest(resumed.has_value());
  warn_of_plan();
  if (!execute(resumed)) {
    begin_again("what is written may not fit what the outputs are now");
    execute(resumed = std::nullopt);
  }
  // The output of work that an earlier ferry began records only that one's corrections.
  if (has_until && resumed && world_.is_first()) remember_verdict(until_key());
  note_output_files();
  report_.seconds = stopwatch_.seconds();
  log_.info("ferry: " + summarise(report_, names));
  return !resumed;
}

void JobRun::note_output_files() {
  for (const OutputFile& file : prepared_.outputs) {
    for (std::size_t i = 0; i < file.arrays.size(); ++i) {
      const Array& array = prepared_.program.arrays[file.arrays[i]];
      report_.outputs[array.name()] = {
          array.stored_info(), {file.members.begin(), file.members.end()}, array.spec.dataset.value};
      note_encoding(array, file, file.layout.datasets[i], report_.outputs[array.name()]);
      if (prepared_.program.has_trial_length(array.dims))
        world_.agree([&] { report_.outputs[array.name()].info.shape = shape_on_disk(file, i); });
    }
  }
}

bool run_job(const Job& job, const Session& session, const CancelToken& cancel, JobReport& report,
             std::size_t most_bytes, KeptCode* kept) {
  JobRun run(session, cancel, report, kept);
  try {
    return run.run(job, most_bytes);
  } catch (const SharedError& error) {
    const bool is_stopped = error.status() == Status::kStopped;
    report.outcome = is_stopped ? JobReport::Outcome::kStopped : JobReport::Outcome::kFailed;
    if (!is_stopped) report.error = error.str();
    report.seconds = run.seconds();
    throw;
  }
}

}  // namespace ferry::detail
