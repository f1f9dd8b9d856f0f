#include "run/prepare.hpp"

#include <cstring>

#include "bind/bind.hpp"
#include "compile/fetched_types.hpp"
#include "compile/locate.hpp"
#include "input/alternatives.hpp"
#include "input/coordinates.hpp"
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

void bind_to_inputs(PreparedJob& prepared, const Session& session, const PrepareOptions& options) {
  const Target& target = options.target;
  std::map<std::string, DatasetInfo> stored;
  for (const auto& [name, source] : prepared.inputs.sources) stored[name] = source->info();
  FormulaTarget formulas{.is_gpu = target.is_cuda(),
                         .memory = options.is_for_a_sample ? SIZE_MAX : session.machine().nominal.budget.bytes(),
                         .inputs = prepared.inputs.sources,
                         .found = options.found,
                         .is_for_a_sample = options.is_for_a_sample};
  formulas.coordinates = prepared.inputs.coordinates;
  for (const auto& [name, origin] : prepared.inputs.origins) formulas.attributes[name] = origin.attributes;
  prepared.program = bind_job(prepared.job, stored, formulas);
  for (const auto& [dim, made] : prepared.program.coordinates) prepared.inputs.coordinates[dim] = made;
}

// It comes last, since binding the steps and laying out the outputs note some too.
void gather_corrections(PreparedJob& prepared, const Target& target) {
  prepared.corrections = prepared.program.corrections;
  prepared.corrections.merge(prepared.inputs.corrections);
  if (!target.is_cuda()) std::erase_if(prepared.corrections, is_for_gpus_only);
}

std::vector<Callee> callees_of(const std::vector<Binary>& binaries, const Target& target) {
  std::vector<Callee> callees;
  callees.reserve(binaries.size());
  for (const Binary& binary : binaries)
    callees.push_back({binary.signature, binary.is_host_function, target.is_cuda(), binary.fetches});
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

}  // namespace

PreparedJob prepare(Job job, const Session& session, const PrepareOptions& options) {
  const trace::Span span([&] { return trace::Label{"open and compile"}; });
  const World& world = session.world();
  PreparedJob prepared;
  const Strings warnings = choose_variants(prepared.job = std::move(job), options.target, session);
  use_datasets(prepared.job, world.on_first([&] { return choose_datasets(prepared.job, options.planned); }));
  Manifest manifest = scan_files(prepared.job, world, options.cancel);
  const auto prepare_here = [&] {
    const BuildContext context{session.kernel_cache(), session.thread_pool(), session.log(),
                               options.target,         options.cancel,        options.kept};
    prepared.inputs = open_inputs(prepared.job, std::move(manifest), options.planned,
                                  [&] { return compile_kernels(prepared.job, context); });
    bind_to_inputs(prepared, session, options);
    prepared.binaries = build_steps(prepared.program, context);
    check_steps(prepared, options.tile, options.target);
    check_textures(prepared.program, prepared.binaries, context);
    recut(prepared.program, session.nominal(options.target));
    prepared.binaries.resize(prepared.program.steps.size());
    prepared.outputs = output_files(prepared.program, prepared.inputs, world.is_first());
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
