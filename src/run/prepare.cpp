#include "run/prepare.hpp"

#include <cstring>

#include "bind/bind.hpp"
#include "compile/fetched_types.hpp"
#include "compile/locate.hpp"
#include "input/alternatives.hpp"
#include "input/coordinates.hpp"
#include "io/stored_form.hpp"
#include "plan/recut.hpp"
#include "run/check_textures.hpp"
#include "run/output_files.hpp"
#include "run/scan.hpp"
#include "run/tuned.hpp"
#include "session/build_steps.hpp"
#include "store/bindings.hpp"
#include "trace/trace.hpp"

namespace ferry::detail {
namespace {

FormulaTarget formula_target(const PreparedJob& prepared, const Session& session, const PrepareOptions& options) {
  FormulaTarget formulas{session.nominal(options.target),
                         {.inputs = prepared.inputs.sources,
                          .coordinates = prepared.inputs.coordinates,
                          .is_for_a_sample = options.is_for_a_sample}};
  if (options.is_for_a_sample) formulas.machine.budget = MemoryBudget::unlimited(formulas.machine.is_gpu());
  for (const auto& [name, origin] : prepared.inputs.origins) formulas.known.attributes[name] = origin.attributes;
  return formulas;
}

BuildContext build_context(const Session& session, const PrepareOptions& options) {
  return {session.kernel_cache(), session.thread_pool(), session.log(), options.target, options.cancel, options.kept};
}

// Users' code is built once for a job, so that all its segments run the same, even if a file is edited meanwhile.
std::vector<Binary> build_missing(const Program& program, const std::map<std::size_t, Binary>& users_code,
                                  const BuildContext& context, bool builds_formulas) {
  if (users_code.empty() && builds_formulas) return build_steps(program, context);
  std::vector<Binary> binaries(program.steps.size());
  Program missing{.job_path = program.job_path};
  std::vector<StepId> ids;
  for (StepId id = 0; id < program.steps.size(); ++id) {
    const KernelSpec* spec = program.steps[id].spec();
    if (spec != nullptr && users_code.contains(spec->number)) {
      binaries[id] = users_code.at(spec->number);
    } else if (spec != nullptr || builds_formulas) {
      missing.steps.push_back(program.steps[ids.emplace_back(id)]);
    }
  }
  std::vector<Binary> built = build_steps(missing, context);
  for (std::size_t i = 0; i < ids.size(); ++i) binaries[ids[i]] = std::move(built[i]);
  return binaries;
}

// A sample cannot shorten a found dim afterwards, as it does others.
void check_found_arrays_are_small(const Program& program, const TrialLength& trial) {
  constexpr std::size_t kSampleBytes = std::size_t{16} << 20U;
  constexpr Index kShortestSample = 16;
  std::size_t bytes = 0;
  for (const Array& array : program.arrays) {
    const bool is_found = std::ranges::any_of(array.dims, [&](DimId dim) { return program.dims[dim].is_found; });
    if (is_found && !array.temporary_of) bytes += array.bytes();
  }
  if (bytes > kSampleBytes && trial.limit() > kShortestSample) fail("the sample is too large");
}

// It comes last, since binding the steps and laying out the outputs note some too.
void gather_corrections(PreparedJob& prepared, const Target& target) {
  prepared.corrections = prepared.program.corrections;
  prepared.corrections.merge(prepared.inputs.corrections);
  if (!target.is_cuda()) std::erase_if(prepared.corrections, is_for_gpus_only);
}

Callee callee_of(const Binary& binary, const Target& target) {
  return {binary.signature, binary.is_host_function, target.is_cuda(), binary.fetches};
}

std::vector<Callee> callees_of(const std::vector<Binary>& binaries, const Target& target) {
  std::vector<Callee> callees;
  callees.reserve(binaries.size());
  for (const Binary& binary : binaries) callees.push_back(callee_of(binary, target));
  return callees;
}

// Before the job is bound. They are then in the cache.
std::vector<Callee> compile_kernels(const Job& job, const BuildContext& context) {
  Program kernels{.job_path = job.path};
  for (const KernelSpec& spec : job.kernels)
    kernels.steps.push_back({.place = spec.kernel.place, .action = UserKernel{spec}});
  std::vector<Callee> callees = callees_of(build_steps(kernels, context), context.target);
  for (std::size_t i = 0; i < callees.size(); ++i) {
    if (!callees[i].fetches.empty())
      callees[i].fetches_only_floats = fetches_only_floats(request_for(job.kernels[i], job.path));
  }
  return callees;
}

void check_steps(PreparedJob& prepared, const Entries<Expr>& tile, const Target& target) {
  bind_steps(prepared.program, callees_of(prepared.binaries, target));
  bind_tile(prepared.program, prepared.job.tile);
  bind_tile(prepared.program, tile);
  for (const Step& step : prepared.program.steps) {
    if (step.as<HostCall>() != nullptr && !step.runs_on_host() && !target.is_cuda()) {
      refuse(step.spec()->args.place,
             "{} takes 'stream', so it needs a GPU. Run this job on one, or check it with --arch sm_90", step.label);
    }
  }
}

void bind_whole_job(PreparedJob& prepared, const Session& session, const PrepareOptions& options, TrialLength& trial) {
  const BuildContext context = build_context(session, options);
  Program& program = prepared.program = bind_job(prepared.job, prepared.stored(), prepared.formulas, &trial);
  // No other length would mend what does not compile.
  const TrialLength asked = std::exchange(trial, TrialLength());
  prepared.binaries =
      build_missing(program, prepared.users_code, context, !program.is_outline || options.is_for_a_sample);
  trial = asked;
  for (StepId id = 0; id < program.steps.size(); ++id) {
    if (const KernelSpec* spec = program.steps[id].spec()) prepared.users_code[spec->number] = prepared.binaries[id];
  }
  check_steps(prepared, options.tile, options.target);
  check_textures(program, prepared.binaries, context);
  if (!program.is_outline) recut(program, session.nominal(options.target));
  prepared.binaries.resize(program.steps.size());
  lay_out_outputs(prepared, session.world().is_first());
  if (program.is_outline && options.limits_found_arrays) check_found_arrays_are_small(program, trial);
}

}  // namespace

std::map<std::string, DatasetInfo> PreparedJob::stored() const {
  std::map<std::string, DatasetInfo> all;
  for (const auto& [name, source] : inputs.sources) all[name] = info_for_planning(*source);
  return all;
}

JobOutline outline_of(const Program& whole, const PreparedJob& prepared, const PrepareOptions& options) {
  JobOutline outline{.program = &whole, .tile = prepared.job.tile};
  for (const auto& [number, binary] : prepared.users_code) outline.callees[number] = callee_of(binary, options.target);
  outline.tile.insert(outline.tile.end(), options.tile.begin(), options.tile.end());
  return outline;
}

std::vector<Binary> build_segment(Program& segment, const PreparedJob& prepared, const Session& session,
                                  const PrepareOptions& options, bool builds_formulas) {
  const BuildContext context = build_context(session, options);
  std::vector<Binary> binaries = build_missing(segment, prepared.users_code, context, builds_formulas);
  check_textures(segment, binaries, context);
  recut(segment, session.nominal(options.target));
  binaries.resize(segment.steps.size());
  return binaries;
}

void lay_out_outputs(PreparedJob& prepared, bool is_first_rank) {
  prepared.inputs.coordinates = prepared.formulas.known.coordinates;
  for (const auto& [dim, made] : prepared.program.coordinates) prepared.inputs.coordinates[dim] = made;
  prepared.outputs = output_files(prepared.program, prepared.inputs, is_first_rank);
}

PreparedJob prepare(Job job, const Session& session, const PrepareOptions& options) {
  const trace::Span span([&] { return trace::Label{"open and compile"}; });
  const World& world = session.world();
  PreparedJob prepared;
  const Strings warnings = choose_variants(prepared.job = std::move(job), options.target, session);
  use_datasets(prepared.job, world.on_first([&] { return choose_datasets(prepared.job, options.planned); }));
  Manifest manifest = scan_files(prepared.job, world, options.cancel);
  const auto prepare_here = [&] {
    prepared.inputs = open_inputs(prepared.job, std::move(manifest), options.planned,
                                  [&] { return compile_kernels(prepared.job, build_context(session, options)); });
    prepared.formulas = formula_target(prepared, session, options);
    const Strings of_inputs = prepared.inputs.warnings;
    prepared.trial = try_lengths(trial_limits(options.trial_order, options.longest), [&](TrialLength& trial) {
      prepared.inputs.warnings = of_inputs;
      bind_whole_job(prepared, session, options, trial);
    });
    prepared.contents = first_contents(prepared.program, prepared.inputs.sources);
    gather_corrections(prepared, options.target);
  };
  // The first rank goes ahead, so that a mistake costs one attempt and the others find the kernels in the cache.
  const std::string found = world.on_first([&] {
    prepare_here();
    return world.size() > 1 ? prepared.inputs.manifest.encode() : "";
  });
  world.agree([&] {
    if (world.is_first()) return;
    manifest.merge(found);
    prepare_here();
  });
  for (const Strings& some : {prepared.inputs.warnings, prepared.program.warnings, warnings})
    prepared.warnings.insert(prepared.warnings.end(), some.begin(), some.end());
  return prepared;
}

}  // namespace ferry::detail
