#include "promise/promise_tests.hpp"

#include <bit>
#include <sstream>

#include "device/python_function.hpp"
#include "promise/verdicts.hpp"
#include "system/traffic_meter.hpp"
#include "trace/trace.hpp"

namespace ferry::detail {
namespace {

/// A loop's data may be uniform at first, so its steps are tried again in rounds 2, 4, 8 and so on, up to this.
constexpr Index kLastRoundTried = 256;

std::string encode_broken(const BrokenPromise& broken) {
  return fmt::format("{} {} {} {}", broken.dim, broken.tile_length, broken.halo_needed.value_or(0), broken.change);
}

BrokenPromise decode_broken(const std::string& text) {
  BrokenPromise broken;
  Index halo = 0;
  std::istringstream words(text);
  std::getline(words >> broken.dim >> broken.tile_length >> halo >> std::ws, broken.change, '\0');
  if (halo > 0) broken.halo_needed = halo;
  return broken;
}

// So that only the pass's code is loaded.
Program with_only(Program program, const Pass& pass) {
  for (StepId id = 0; id < program.steps.size(); ++id) {
    if (std::ranges::count(pass.steps, id) == 0) program.steps[id].action = Copy{};
  }
  return program;
}

std::size_t room_beside(const Machine& machine, const Pass& pass, const ResidentArrays* resident) {
  Footprint used = resident != nullptr ? resident->residence().memory : Footprint{};
  used.add({pass.held_bytes, pass.card_bytes});
  const std::size_t host = machine.host_bytes - std::min(used.host, machine.host_bytes);
  return machine.is_gpu ? std::min(host, machine.device_bytes - std::min(used.device, machine.device_bytes)) : host;
}

}  // namespace

PromiseTests::PromiseTests(Subject subject, const Session& session, CancelToken cancel)
    : subject_(std::move(subject)), session_(session), cancel_(std::move(cancel)) {
  for_each_pass(subject_.plan.stages, [&](const Pass& pass, Index /*rounds*/) {
    for (const StepId id : pass.steps) {
      const Step& step = subject_.program.steps[id];
      const std::vector<DimId> dims = dims_to_test(pass, step);
      if (dims.empty()) continue;
      if (subject_.times_cut == nullptr || std::has_single_bit(++(*subject_.times_cut)[{step.spec()->number, dims}]))
        open_[id] = {&pass, dims};
    }
  });
  if (!open_.empty()) close(session.world().on_first([&] { return pack(recall()); }));
}

std::vector<DimId> PromiseTests::dims_to_test(const Pass& pass, const Step& step) const {
  const Program& program = subject_.program;
  if (!is_to_be_tested(step) || std::ranges::any_of(step.dims, [&](DimId dim) { return program.dims[dim].size == 0; }))
    return {};
  std::vector<DimId> dims;
  for (const DimId dim : common_cut(program, pass.steps).dims) {
    const bool is_cut = std::ranges::count(pass.tiling.axes, dim, &Tiling::Axis::dim) > 0;
    const bool is_wrapped = program.dims[dim].kind == Dim::Kind::kHidden;  // Its halo counts without a cut too.
    if (step.split.contains(dim) && (is_cut || is_wrapped || subject_.tests_uncut_dims)) dims.push_back(dim);
  }
  return dims;
}

void PromiseTests::close(const std::string& ids) {
  for (const StepId id : unpack<StepId>(ids)) open_.erase(id);
}

std::string PromiseTests::key_with_data(StepId id) {
  if (fingerprint_.empty()) fingerprint_ = subject_.fingerprint();
  return open_.at(id).key + fingerprint_;
}

void PromiseTests::refuse_step(StepId id, const BrokenPromise& broken) const {
  const Step& step = subject_.program.steps[id];
  refuse(broken.place(subject_.program, step), "{}. If the result is meant to depend on the tiles, add 'verify: false'",
         broken.advice(subject_.program, step));
}

std::vector<StepId> PromiseTests::recall() {
  PromiseKeys keys(subject_.program, subject_.binaries, subject_.first_contents, session_.device().target());
  std::vector<StepId> known;
  for (auto& [id, open] : open_) {
    open.key = keys.of(id, open.dims, subject_.program.box_of(open.pass->tiling.largest_region(Extent::kCore)).size);
    if (!subject_.program.segment.is_first) open.key = key_with_data(id);  // It says nothing of earlier segments.
    auto verdict = recall_step_verdict(open.key);
    if (!verdict) verdict = recall_step_verdict(key_with_data(id));
    if (verdict && !verdict->empty()) refuse_step(id, decode_broken(*verdict));
    if (verdict) known.push_back(id);
  }
  return known;
}

bool PromiseTests::is_due(const Pass& pass) const {
  return std::ranges::any_of(pass.steps, [&](StepId id) {
    const auto open = open_.find(id);
    return open != open_.end() && std::has_single_bit(static_cast<std::size_t>(open->second.rounds + 1));
  });
}

bool PromiseTests::before(const Pass& pass, const std::vector<SourcePtr>& contents, const ResidentArrays* resident) {
  std::vector<StepId> due;
  for (const StepId id : pass.steps) {
    const auto open = open_.find(id);
    if (open != open_.end() && std::has_single_bit(static_cast<std::size_t>(++open->second.rounds))) due.push_back(id);
  }
  if (due.empty()) return true;
  const bool is_first_try = open_.at(due[0]).rounds == 1;
  try {
    // The other ranks may copy from their cards for the sample, so all must be counting that apart before it starts.
    const TrafficInterlude apart(Purpose::kSample);
    session_.world().agree([] {});
    close(session_.world().on_first([&] { return pack(test(due, pass, contents, resident)); }));
  } catch (const SharedError& error) {
    if (error.status() != Status::kStopped) throw;
    return !is_first_try;
  }
  session_.world().agree([] {});
  return true;
}

CutVerdict PromiseTests::worst_verdict(const PassStart& start, StepId id) const {
  CutVerdict worst;
  for (const DimId dim : open_.at(id).dims) {
    if (CutVerdict verdict = test_cut(start, id, dim); verdict.kind > worst.kind) worst = std::move(verdict);
    if (worst.kind == CutVerdict::Kind::kBroken) break;
  }
  return worst;
}

std::vector<StepId> PromiseTests::test(const std::vector<StepId>& ids, const Pass& pass,
                                       const std::vector<SourcePtr>& contents, const ResidentArrays* resident) {
  const trace::Span span([&] { return trace::Label{"verify"}; });
  const Program program = with_only(subject_.program, pass);
  KernelCache own_copies;  // The run must find a kernel's variables as they start.
  const LoadedProgram loaded(program, subject_.binaries, session_.device(), own_copies);
  const PassStart start{loaded,
                        pass,
                        common_cut(subject_.program, pass.steps),
                        resident != nullptr ? resident->over(contents) : contents,
                        resident != nullptr ? resident->reach() : program.everything().size,
                        room_beside(session_.machine(), pass, resident),
                        session_.thread_pool(),
                        cancel_};
  std::vector<StepId> settled;
  for (const StepId id : ids) {
    using enum CutVerdict::Kind;
    const Step& step = program.steps[id];
    CutVerdict verdict = worst_verdict(start, id);
    if (verdict.kind == kUniform && open_.at(id).rounds == 1 && start.reach != program.everything().size) {
      // Only other ranks' tiles may vary. What the loop began with can be read everywhere.
      PassStart before_loop = start;
      before_loop.contents = contents;
      before_loop.reach = program.everything().size;
      if (CutVerdict other = worst_verdict(before_loop, id); other.kind == kBroken) verdict = std::move(other);
    }
    if (verdict.kind == kBroken) {
      if (verdict.broken.halo_needed || verdict.broken.are_halos_tried)
        remember(key_with_data(id), encode_broken(verdict.broken));
      refuse_step(id, verdict.broken);
    }
    if (verdict.kind == kNoRoom) {
      refuse(step.place,
             "there is no room to test the 'split' of {}: its smallest sample needs about {} more. Run it with "
             "a larger --memory, or add 'verify: false' to the step to run it untested",
             step.label, format_bytes(verdict.lacking_bytes));
    }
    session_.log().detail(fmt::format("ferry: a sample {} that {} may be cut",
                                      verdict.kind == kKept ? "shows" : "cannot show", step.label));
    verdict.kind == kKept ? remember(open_.at(id).key) : void(unproven_.insert(key_with_data(id)));
    if (verdict.kind != kUniform || open_.at(id).rounds == kLastRoundTried) settled.push_back(id);
  }
  return settled;
}

void PromiseTests::remember(const std::string& key, const std::string& text) const {
  FileVersions modules;
  for (const Binary& binary : subject_.binaries) {
    if (binary.python) modules.merge(binary.python->imported());
  }
  remember_step_verdict(key, modules, text);
}

void PromiseTests::finish() const {
  for (const std::string& key : unproven_) remember(key);
}

}  // namespace ferry::detail
