// Giving a planned job to the engine, with its outputs in files or in memory.
#include <random>

#include "resume/journal_writer.hpp"
#include "run/job_run.hpp"
#include "run/provenance.hpp"

namespace ferry::detail {

PromiseTests JobRun::promise_tests(bool tests_uncut_dims) const {
  return {{prepared_.program, prepared_.binaries, prepared_.contents, plan_,
           [this] { return provenance_of(prepared_).fingerprint; }, tests_uncut_dims},
          session_,
          cancel_};
}

void JobRun::execute(const std::optional<Checkpoint>& resumed) {
  PromiseTests tests = promise_tests();
  // What an earlier ferry has written of it holds NaN, and has no attribute for a mark.
  const bool keeps_nan = resumed && world_.value_on_first([&] { return lease_->begun_with().corrections; }) <
                                        static_cast<int>(Correction::kPackedOutput);
  if (keeps_nan) {
    for (OutputFile& file : prepared_.outputs) remove_default_marks(prepared_.program, file);
  }
  Outputs outputs(
      prepared_.outputs, lease_ ? &*lease_ : nullptr, resumed, [&] { return imported_by(prepared_); }, session_,
      cancel_);
  JournalWriter checkpointer(world_, outputs, lease_ ? &*lease_ : nullptr, start_, cancel_);
  MemoryOutputs memory(prepared_.program, world_);
  EncodedOutputs encoded(prepared_.program, memory.sinks(outputs.sinks()));
  if (!keeps_nan) encoded.add(prepared_.outputs);
  const fs::path scratch = world_.on_first([&] { return lease_ ? lease_->scratch().string() : ""; });
  Engine engine(plan_, *loaded_, session_, {prepared_.contents, encoded.sinks(), scratch}, cancel_, &checkpointer,
                start_);
  const auto take_stock = [&] {
    report_ranks(engine);
    report_.has_progressed |= checkpointer.has_progressed();
  };
  try {
    engine.run(std::bind_front(&PromiseTests::before, &tests));
    outputs.publish();
  } catch (const SharedError&) {
    take_stock();
    throw;
  }
  take_stock();
  note_marked_values(encoded);
  tests.finish();
  if (lease_) lease_->finish();
  report_.has_progressed = true;
  report_.outcome = JobReport::Outcome::kDone;
  if (!resumed) memory.finish(report_.outputs);
}

void JobRun::execute_in_memory() {
  PromiseTests tests = promise_tests();
  MemoryOutputs memory(prepared_.program, world_);
  run_unsaved(memory, std::bind_front(&PromiseTests::before, &tests));
  tests.finish();
  memory.finish(report_.outputs);
  report_.seconds = stopwatch_.seconds();
  report_.has_progressed = true;
  report_.outcome = JobReport::Outcome::kDone;
}

void JobRun::run_unsaved(MemoryOutputs& memory, const Engine::Inspector& inspector) {
  const auto number = world_.value_on_first([] { return std::random_device()(); });
  const fs::path home = world_.spans_nodes() ? "." : environment("TMPDIR").value_or("/var/tmp");
  const fs::path scratch = session_.options().scratch.value_or(home) / fmt::format("ferry-{:08x}.scratch", number);
  const std::shared_ptr<void> removal(nullptr, [&](void*) {
    if (std::error_code missing; world_.is_first()) fs::remove_all(scratch, missing);
  });
  const EncodedOutputs encoded(prepared_.program, memory.sinks({}));
  Engine engine(plan_, *loaded_, session_, {prepared_.contents, encoded.sinks(), scratch}, cancel_);
  engine.run(inspector);
  report_ranks(engine);
  note_marked_values(encoded);
}

void JobRun::note_marked_values(const EncodedOutputs& encoded) {
  for (const std::string& warning : encoded.warnings(world_)) log_.warn(report_.warnings.emplace_back(warning));
}

void JobRun::report_ranks(const Engine& engine) {
  const RankResources& resources = session_.resources().at(static_cast<std::size_t>(world_.rank()));
  report_.ranks = gather_reports(world_, {session_.rank(), resources.host, session_.device().name(),
                                          resources.gpu ? resources.gpu->uuid : "", engine.statistics()});
}

}  // namespace ferry::detail
