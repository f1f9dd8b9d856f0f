#include "support/job_fixture.hpp"

#include "bind/bind.hpp"
#include "compile/probe.hpp"
#include "job/load.hpp"
#include "plan/recut.hpp"

namespace ferry::detail {
namespace {

Machine fixture_machine(bool is_gpu, std::size_t memory, int ranks, int workers) {
  Machine machine{.nominal = {is_gpu ? gpu_profile("", 90) : cpu_profile(), memory}};
  machine.ranks = ranks;
  machine.workers = workers;
  machine.host_bytes = machine.device_bytes = memory;
  return machine;
}

FoundDataset dataset_from(SourcePtr source) {
  FoundDataset found;
  found.dataset.scales.resize(source->info().shape.size());
  found.coordinates.resize(source->info().shape.size());
  found.dataset.source = std::move(source);
  return found;
}

Callee fixture_callee(const JobFixture& fixture, const KernelSpec& spec) {
  Callee callee{.is_for_a_gpu = fixture.machine.is_gpu};
  for (const std::string& spelling : split_arguments(fixture.kernels.at(spec.kernel.value))) {
    const std::optional<DType> type = describe_parameter(trim(spelling), 0).type;
    callee.signature.push_back(describe_parameter(trim(spelling), type ? size_of(*type) : 0));
  }
  return callee;
}

// The datasets stand in for the outputs of an earlier job, which is how `ferry check` knows of files that are not
// there.
Inputs open_fixture_inputs(const JobFixture& fixture, Job& job) {
  PlannedOutputs planned;
  for (const auto& [key, dataset] : fixture.datasets) {
    const Strings parts = split(key, ":");
    planned[{true_path(parts.size() > 1 ? parts.front() : "in.h5"), "/" + parts.back()}] = dataset;
  }
  return open_inputs(job, {}, planned, [&] {
    std::vector<Callee> callees;
    for (const KernelSpec& spec : job.kernels) callees.push_back(fixture_callee(fixture, spec));
    return callees;
  });
}

}  // namespace

Machine cpu_machine(std::size_t memory, int ranks, int workers) {
  return fixture_machine(false, memory, ranks, workers);
}

Machine gpu_machine(std::size_t memory, int ranks, int workers) {
  return fixture_machine(true, memory, ranks, workers);
}

FoundDataset zeros(const Shape& shape, DType type, const Shape& chunk) {
  return dataset_from(constant({shape, type, chunk}, {}));
}

FoundDataset holding(const std::vector<double>& values, DType type) {
  return dataset_from(in_memory({{std::ssize(values)}, type}, std::vector<Number>(values.begin(), values.end())));
}

FoundDataset with_coordinates(FoundDataset dataset, std::size_t axis, const std::string& dim, Coordinates coordinates) {
  dataset.dataset.scales.at(axis).name = dim;
  dataset.coordinates.at(axis) = std::move(coordinates);
  return dataset;
}

Inputs JobFixture::inputs() const {
  Job job = parse_job(yaml, "job.yaml");
  return open_fixture_inputs(*this, job);
}

Program JobFixture::program() const {
  Job job = parse_job(yaml, "job.yaml");
  const Inputs opened = open_fixture_inputs(*this, job);
  std::map<std::string, DatasetInfo> stored;
  for (const auto& [name, source] : opened.sources) stored[name] = source->info();
  FormulaTarget target{machine.nominal, {.inputs = opened.sources, .coordinates = opened.coordinates}};
  for (const auto& [name, origin] : opened.origins) target.known.attributes[name] = origin.attributes;

  Program bound = bind_job(job, stored, target);
  std::vector<Callee> callees;
  for (const Step& step : bound.steps)
    callees.push_back(step.spec() == nullptr ? Callee{} : fixture_callee(*this, *step.spec()));
  bind_steps(bound, callees);
  bind_tile(bound, job.tile);
  return bound;
}

PlannedJob JobFixture::planned() const {
  PlannedJob job{program(), {}};
  recut(job.program, machine.nominal);
  job.plan = make_plan(job.program, machine);
  return job;
}

Refusal JobFixture::refusal() const {
  try {
    static_cast<void>(planned());
  } catch (const Error& error) {
    if (error.status() != Status::kBadInput) throw;
    return {error.place().str(), error.message()};
  }
  return {};
}

std::string edited(std::string text, std::string_view old, std::string_view replacement) {
  std::size_t at = text.find(old);
  if (at == std::string::npos) fail("the text has no '{}'", old);
  for (; at != std::string::npos; at = text.find(old, at + replacement.size()))
    text.replace(at, old.size(), replacement);
  return text;
}

}  // namespace ferry::detail
