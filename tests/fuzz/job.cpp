// The input is a job file. It is loaded, bound to made-up datasets and kernels, and planned.
#include "bind/bind.hpp"
#include "core/json.hpp"
#include "job/load.hpp"
#include "plan/plan.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ferry::detail;  // NOLINT(google-build-using-namespace)

  // Any bytes may be a file's name, or stand where an output has its record.
  const std::string text(reinterpret_cast<const char*>(data), size);
  if (parse_json(dump_json(nlohmann::json(text), -1, size % 2 == 0)) != text) std::abort();
  parse_json(text);
  try {
    const Job job = parse_job(text, "job.yaml");
    std::map<std::string, DatasetInfo> stored;
    for (const ArraySpec& array : job.arrays)
      stored[array.name.value].shape.resize(array.dims ? array.dims->value.size() : 1, 40);
    const NominalMachine nominal(size % 2 == 0 ? gpu_profile("", 90) : cpu_profile(), 1U << 20U);
    Program program = bind_job(job, stored, {nominal});
    std::vector<Callee> callees;
    for (const Step& step : program.steps) {
      Signature& signature = callees.emplace_back().signature;
      if (step.spec() == nullptr) continue;
      for (const Expr& arg : step.spec()->args.value) {
        const bool is_array = program.find_array(arg.root.text) || arg.root.text == "whole";
        signature.push_back(is_array ? Parameter{"void*", true, !signature.empty()}
                                     : Parameter{"double", false, false, ferry::DType::kFloat64, 8});
      }
    }
    bind_steps(program, callees);
    bind_tile(program, job.tile);
    make_plan(program,
              {.nominal = nominal, .ranks = 3, .workers = 2, .host_bytes = 1U << 20U, .device_bytes = 1U << 20U});
  } catch (const Error& error) {
    if (error.status() != ferry::Status::kBadInput) std::abort();
  }
  return 0;
}
