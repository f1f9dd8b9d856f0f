// Giving a planned job to the engine, with its outputs in files or in memory.
#include <random>

#include "run/check_outputs.hpp"
#include "run/counted_outputs.hpp"
#include "run/job_run.hpp"
#include "run/provenance.hpp"

namespace ferry::detail {

fs::path JobRun::scratch_beside_outputs() const {
  return world_.on_first([&] { return lease_ ? lease_->scratch().string() : ""; });
}

bool JobRun::execute(const std::optional<Checkpoint>& resumed) {
  // What an earlier ferry has written of it holds NaN, and has no attribute for a mark.
  const bool keeps_nan = resumed && world_.value_on_first([&] { return lease_->begun_with().corrections; }) <
                                        static_cast<int>(Correction::kPackedOutput);
  Lease* const lease = lease_ ? &*lease_ : nullptr;
  Outputs outputs(lease, resumed, [&] { return imported_by(prepared_); }, session_);
  JournalWriter checkpointer(world_, outputs, lease, start_, cancel_);
  ArrayVersions versions(prepared_.program, session_, {prepared_.contents, {}, scratch_beside_outputs()}, start_);
  resume_at_ = start_;
  std::optional<MemoryOutputs> memory;
  std::optional<EncodedOutputs> encoded;
  CountedOutputs counted;
  const auto take_stock = [&] {
    report_ranks();
    report_.has_progressed |= checkpointer.has_progressed();
  };
  try {
    const bool finds_again =
        !prepared_.program.segment.is_last && !start_.is_last && !(start_.boxes.empty() && start_.finished.empty());
    run_earlier_segments(versions, &checkpointer);
    // This plan may round where the one that wrote the boxes did not, and so keep other elements.
    if (finds_again && start_.plan.follows_inexact_steps) return false;
    if (!outputs.may_open(prepared_.outputs)) return false;
    world_.agree([&] {
      if (lease == nullptr || !finds_lengths()) return;
      check_outputs(prepared_);
      if (!resumed || resumed->work.lengths.empty()) check_new_outputs(prepared_);
      lease->lay_out(prepared_.outputs);
    });
    if (keeps_nan) {
      for (OutputFile& file : prepared_.outputs) remove_default_marks(prepared_.program, file);
    }
    outputs.open(prepared_.outputs, cancel_);
    encoded.emplace(prepared_.program, memory.emplace(prepared_.program, world_).sinks(outputs.sinks()));
    if (!keeps_nan) encoded->add(prepared_.outputs);
    versions.set_outputs(counted.around(prepared_.program, encoded->sinks()));
    run_segment(versions, &checkpointer);
    outputs.publish();
  } catch (const SharedError&) {
    take_stock();
    throw;
  }
  if (encoded) note_marked_values(*encoded);
  if (lease != nullptr) lease->finish();
  report_.has_progressed = true;
  report_.outcome = JobReport::Outcome::kDone;
  if (memory && !resumed) memory->finish(report_.outputs);
  take_stock();
  return true;
}

void JobRun::execute_in_memory() {
  const auto number = world_.value_on_first([] { return std::random_device()(); });
  const fs::path scratch =
      scratch_root_without_files(session_.options(), world_) / fmt::format("ferry-{:08x}.scratch", number);
  const std::shared_ptr<void> removal(nullptr, [&](void*) {
    if (std::error_code missing; world_.is_first()) fs::remove_all(scratch, missing);
  });
  statistics_ = {};
  ArrayVersions versions(prepared_.program, session_, {prepared_.contents, {}, scratch}, {});
  run_earlier_segments(versions, nullptr);
  MemoryOutputs memory(prepared_.program, world_);
  const EncodedOutputs encoded(prepared_.program, memory.sinks({}));
  CountedOutputs counted;
  versions.set_outputs(counted.around(prepared_.program, encoded.sinks()));
  run_segment(versions, nullptr);
  note_marked_values(encoded);
  memory.finish(report_.outputs);
  report_ranks();
  report_.seconds = stopwatch_.seconds();
  report_.has_progressed = true;
  report_.outcome = JobReport::Outcome::kDone;
}

void JobRun::run_segment(ArrayVersions& versions, Checkpointer* checkpointer) {
  const Program& program = prepared_.program;
  const TrafficScope purpose(only_tests_ ? Purpose::kSample : Purpose::kJob);
  PromiseTests tests(
      {program, prepared_.binaries, prepared_.contents, plan_, [this] { return provenance_of(prepared_).fingerprint; },
       only_tests_, program.segment.loops.empty() ? nullptr : &times_cut_},
      session_, cancel_);
  const auto stop_if_all_are_tested = [&] {
    if (only_tests_ && program.segment.is_last && tests.is_finished()) throw AllTested();
  };
  stop_if_all_are_tested();
  if (!loaded_) fail("the segment's code is not loaded");
  RunState start = std::exchange(resume_at_, {});
  if (start.position.empty()) {  // Another plan may have written a part of the outputs.
    start.finished = versions.state().finished;
    start.boxes = versions.state().boxes;
    report_.tiles_resumed += SkippedWork(program, plan_, start).tile_count();
  }
  Engine engine(plan_, *loaded_, session_, versions, cancel_, checkpointer, start);
  const std::shared_ptr<void> counting(nullptr, [&](void*) { statistics_.add(engine.statistics()); });
  const auto before = [&](const auto&... start) {
    const bool may_start = tests.before(start...);
    stop_if_all_are_tested();
    return may_start;
  };
  engine.run({before, [&](const Pass& pass) { return tests.is_due(pass); }});
  tests.finish();
}

void JobRun::note_marked_values(const EncodedOutputs& encoded) {
  for (const std::string& warning : encoded.warnings(world_)) log_.warn(report_.warnings.emplace_back(warning));
}

void JobRun::report_ranks() {
  const RankResources& resources = session_.resources().at(static_cast<std::size_t>(world_.rank()));
  report_.ranks = gather_reports(world_, {session_.rank(), resources.host, session_.device().name(),
                                          resources.gpu ? resources.gpu->uuid : "", statistics_, meter_.counts()});
}

}  // namespace ferry::detail
