#include "tune/bench.hpp"

#include "bind/bind.hpp"
#include "compile/locate.hpp"
#include "core/checked.hpp"
#include "plan/axes.hpp"
#include "program/call.hpp"
#include "promise/compare.hpp"
#include "system/stopwatch.hpp"
#include "verify/sample.hpp"

namespace ferry::detail::tune {
namespace {

// The plan is for one worker of one rank, so that a search can go on with any number of them.
Tiling tiling_of(const Program& program, StepId step, Machine machine) {
  machine.workers = 1;
  std::optional<Tiling> tiling;
  for_each_pass(make_plan(program, machine).stages, [&](const Pass& pass, Index /*rounds*/) {
    if (std::count(pass.steps.begin(), pass.steps.end(), step) > 0) tiling = pass.tiling;
  });
  return checked(tiling);
}

std::vector<AxisRules> rules_of(const Program& program, StepId step) {
  Group group;
  group.steps = {step};
  return axis_rules(program, {group}, common_cut(program, {step}));
}

// A cut of the sample whose tiles have `lengths`, halos included.
Tiling cut_like(const Program& program, StepId step, const Shape& lengths) {
  std::vector<AxisRules> rules = rules_of(program, step);
  Shape own;
  for (AxisRules& axis : rules) {
    axis.halo = 0;
    own.push_back(std::min(axis.size, std::max(axis.unit, lengths[axis.dim])));
  }
  return make_tiling(program, common_cut(program, {step}), rules, own);
}

// Other ranks, threads or memory give other tiles. A variant that needs a multiple of anything fails on a prime length.
Shape awkward_lengths(const Program& program, StepId step, Shape lengths) {
  const auto is_prime = [](Index n) {
    for (Index factor = 2; factor * factor <= n; ++factor) {
      if (n % factor == 0) return false;
    }
    return true;
  };
  for (const AxisRules& axis : rules_of(program, step)) {
    if (axis.fixed) continue;
    Index units = lengths[axis.dim] / axis.unit;
    while (units == 2 || !is_prime(units)) --units;
    lengths[axis.dim] = units * axis.unit;
  }
  return lengths;
}

// A GPU's events cannot time one launch of a few microseconds, so there are enough for some milliseconds. Each has a
// copy of the tile. None if there is no room for that.
int launches_in_a_batch(double seconds, std::size_t tile_bytes, const Device& device) {
  const std::size_t room = std::min(device.free_bytes() / 4, std::size_t{2} << 30U);
  if (device.free_bytes() / 4 < tile_bytes + (2 * device.cache_bytes())) return 0;
  const double wanted =
      std::min(0.02 / std::max(seconds, 1e-6), static_cast<double>(room) / static_cast<double>(tile_bytes + 1));
  return static_cast<int>(std::clamp(wanted, 1.0, 64.0));
}

}  // namespace

Bench::Bench(Job job, std::size_t kernel, const Session& session, TuneOptions options)
    : session_(session), options_(std::move(options)), spec_(job.kernels.at(kernel)) {
  for (KernelSpec& step : job.kernels) step.tuned.reset();
  prepared_ = prepare(
      job, session, {.target = session.device().target(), .tile = session.options().tile, .limits_found_arrays = true});
  // An input with missing values may have been replaced by its integers.
  const KernelSpec& bound = prepared_.job.kernels.at(kernel);
  std::tie(spec_.args, spec_.textures, spec_.constants) = std::tie(bound.args, bound.textures, bound.constants);
  Program& program = prepared_.program;
  const auto find_step = [&] {
    return static_cast<StepId>(std::ranges::find_if(program.steps,
                                                    [&](const Step& step) {
                                                      return step.spec() != nullptr &&
                                                             step.spec()->number == spec_.number;
                                                    }) -
                               program.steps.begin());
  };
  step_ = find_step();
  bool runs = false;
  for_each_step(program.statements, [&](StepId id) { runs = runs || id == step_; });
  if (!runs) refuse(spec_.kernel.place, "this step never runs, so it cannot be tuned");
  if (options_.objective == "energy") {
    const Step& step = program.steps[step_];
    const auto& gpu = session.resources().front().gpu;
    if (!gpu || step.runs_on_host())
      refuse(spec_.kernel.place, "--objective energy is a GPU's, and {} does not run on one", step.label);
    meter_.emplace(gpu->uuid);
  }

  const Tiling real = tiling_of(program, step_, session.machine());
  std::array lengths{program.box_of(real.largest_region(Extent::kWithHalo)).size,
                     program.box_of(real.region(real.count() - 1, Extent::kWithHalo)).size, Shape{}};
  lengths[2] = awkward_lengths(program, step_, lengths[0]);
  // The job's own dims come first, and are the same however its formulas are bound.
  prepared_ = prepare(std::move(job), session, {.target = session.device().target(), .is_for_a_sample = true});
  step_ = find_step();
  for (Shape& some : lengths) some.resize(program.dims.size());
  program.tile.clear();
  shrink_to_sample(prepared_, 0, lengths[0]);
  before_ = read_sample(prepared_, session);
  const LoadedProgram loaded = prepared_.load(session);
  run_earlier_steps(loaded, program.statements);
  for (const Shape& some : lengths) {
    const Tiling tiling = cut_like(program, step_, some);
    if (std::ranges::count(tilings_, tiling) > 0) continue;
    expected_.push_back(Trial(loaded, step_, tilings_.emplace_back(tiling), before_).run(1));
  }
  Trial trial(loaded, step_, tilings_.front(), before_);
  const double seconds = trial.time(1).front();
  const Step& step = program.steps[step_];
  if (session.machine().is_gpu && !step.runs_on_host())
    batch_ = launches_in_a_batch(trial.time(1).front(), trial.tile_bytes(), session.device());
  usual_seconds_ = seconds * (options_.repeats + 3) * std::max(batch_, 1);
}

bool Bench::run_earlier_steps(const LoadedProgram& loaded, const std::vector<Statement>& statements) {
  for (const Statement& statement : statements) {
    if (const auto* repeat = std::get_if<Repeat>(&statement)) {  // One round stands for all.
      if (!run_earlier_steps(loaded, repeat->body)) return false;
      continue;
    }
    const StepId id = std::get<StepId>(statement);
    if (id == step_) return false;
    const Tiling uncut;
    for (auto& [array, data] : Trial(loaded, id, uncut, before_).run()) before_[array] = std::move(data);
  }
  return true;
}

std::string Bench::describe_tile() const {
  const Program& program = prepared_.program;
  const Box region = program.box_of(tilings_.front().region(0, Extent::kWithHalo));
  Strings lengths;
  for (const DimId dim : program.steps[step_].dims)
    lengths.push_back(fmt::format("{}={}", program.dims[dim].name, region.size[dim]));
  return join(lengths) + (batch_ > 0 ? ", out of the cache" : "");
}

PreparedJob Bench::prepare_variant(const Variant& variant) const {
  PreparedJob prepared = prepared_;
  Step& step = prepared.program.steps[step_];
  const Step usual = step;
  step = {usual.label, usual.place, UserKernel{with_variant(spec_, variant)}};
  const Binary& binary = prepared.binaries[step_] =
      session_.kernel_cache().build(request_for(*step.spec(), prepared.job.path), session_.device().target());
  bind_step(prepared.program, step,
            {.signature = binary.signature, .is_host_function = binary.is_host_function, .fetches = binary.fetches});
  if (step.writes != usual.writes)
    refuse(step.spec()->args.place, "it does not write the arrays that the default variant writes");
  return prepared;
}

void Bench::check_limits(const LoadedProgram& loaded) const {
  const Step& step = loaded.program().steps[step_];
  for (const Tiling& tiling : tilings_) {
    const Launch launch = evaluate_call(loaded.program(), step, tiling.region(0, Extent::kWithHalo), nullptr).launch;
    if (step.is_kernel()) static_cast<void>(geometry_of(launch, loaded.shared_kernel(step_).limits()));
  }
}

std::optional<std::string> Bench::mistake_of(const LoadedProgram& loaded) const {
  const Program& program = loaded.program();
  for (std::size_t i = 0; i < tilings_.size(); ++i) {
    for (const auto& [id, data] : Trial(loaded, step_, tilings_[i], before_).run(1)) {
      // Variants add in different orders, so they differ by more than two cuts of one kernel do.
      const DType type = program.arrays[id].type;
      const double usual =
          program.steps[step_].reduce.contains(id) ? usual_tolerance(type, true) : 10 * usual_tolerance(type, false);
      if (auto change = difference(program.arrays[id], expected_[i].at(id), data, options_.tolerance.value_or(usual)))
        return change;
    }
  }
  return std::nullopt;
}

void Bench::time(const LoadedProgram& loaded, Measurement& measurement) const {
  Trial trial(loaded, step_, tilings_.front(), before_);
  if (batch_ > 0) trial.time_in_batches(batch_);
  trial.time(1);  // To warm up.
  measurement.seconds = trial.time(options_.repeats);
}

// Without the copies of a batch, whose energy would count too.
void Bench::meter(const LoadedProgram& loaded, Measurement& measurement) const {
  Trial trial(loaded, step_, tilings_.front(), before_);
  trial.time(1);
  // The counter moves only every 20 to 100 ms.
  const int batch = static_cast<int>(std::clamp(0.05 / std::max(measurement.median_seconds(), 1e-9), 1.0, 1000.0));
  const double start = checked(meter_).joules();
  double runs = 0;
  for (const Stopwatch stopwatch; stopwatch.seconds() < 1; runs += batch) trial.time(batch);
  measurement.joules = std::max(checked(meter_).joules() - start, 1e-3) / runs;
}

Measurement Bench::measure(const Variant& variant) {
  Measurement measurement{variant, Measurement::Outcome::kNotCompiled};
  try {
    const PreparedJob prepared = prepare_variant(variant);
    measurement.status = Measurement::Outcome::kBeyondLimits;
    const LoadedProgram loaded = prepared.load(session_);
    check_limits(loaded);
    measurement.status = Measurement::Outcome::kFault;
    const auto mistake = mistake_of(loaded);
    if (!mistake) time(loaded, measurement);
    if (!mistake && meter_) meter(loaded, measurement);
    measurement.status = mistake ? Measurement::Outcome::kWrong : Measurement::Outcome::kOk;
    measurement.message = mistake.value_or("");
  } catch (const Error& error) {
    measurement.message = error.message();
  }
  return measurement;
}

}  // namespace ferry::detail::tune
