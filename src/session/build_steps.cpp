#include "session/build_steps.hpp"

#include <future>
#include <set>
#include <unordered_map>
#include "compile/device_code.hpp"
#include "compile/kernel_files.hpp"
#include "compile/locate.hpp"
#include "device/python_function.hpp"

namespace ferry::detail {
namespace {

// Fewer are announced only if they turn out to take long.
constexpr std::size_t kManyKernels = 4;
constexpr std::chrono::seconds kLongWait{2};

std::optional<Request> request_of(const Program& program, const Step& step, const Target& target) {
  if (step.spec() != nullptr) return request_for(*step.spec(), program.job_path);
  if (step.as<GeneratedKernel>() == nullptr) return std::nullopt;
  return request_for_generated(step, target);
}

Binary python_binary(const KernelSpec& spec, const fs::path& job_path) {
  if (!python_loader())
    fail(
        "this program cannot run a Python step; install the Python package ferry-hpc, and use its command, 'python -m "
        "ferry'");
  Binary binary{.is_host_function = true, .python = python_loader()(spec, job_path)};
  binary.source_hash = binary.python->source_hash();
  binary.dependencies = binary.python->loaded();
  return binary;
}

}  // namespace

Request request_for_generated(const Step& step, const Target& target) {
  const auto& kernel = std::get<GeneratedKernel>(step.action);
  Request request{.name = "compute",
                  .language = target.is_cuda() || kernel.is_cuda ? Language::kCuda : Language::kLoops,
                  .text = with_kernel_files(kernel.code),
                  .origin = {"compute.cu"}};
  // NVRTC would add to a product before rounding it, so that a * a - b * b is not 0 for equal a and b.
  if (target.is_cuda()) request.flags = {"--fmad=false"};
  for (const Argument& argument : step.args)
    request.parameters.emplace_back(argument.parameter.spelling, argument.parameter.bytes);
  return request;
}

std::string key_of_code(const KernelSpec& spec) {
  Strings parts{spec.kernel.value, spec.code.value, spec.signature.value_or(Name{}).value, spec.python.keywords,
                fmt::format("{} {}", spec.python.results, spec.block.empty() && spec.grid.empty())};
  for (const auto& [name, value] : spec.defines) parts.push_back(name.value + "=" + value);
  for (const auto& entry : spec.constants) parts.push_back(entry.first.value);
  parts.insert(parts.end(), spec.flags.begin(), spec.flags.end());
  return join(parts, std::string_view("\0", 1));
}

std::vector<Binary> build_steps(const Program& program, const BuildContext& context) {
  const std::vector<Step>& steps = program.steps;
  std::vector<std::exception_ptr> errors(steps.size());
  const auto attempt = [&](StepId id, const std::function<void()>& work) {
    try {
      blame(steps[id].place, work);
    } catch (...) {
      errors[id] = std::current_exception();
    }
  };
  std::map<StepId, Request> requests;
  std::vector<Binary> binaries(steps.size());
  // Equal steps come last, so that no thread waits for another's compiler.
  std::vector<StepId> missing;
  std::vector<StepId> others;
  std::set<std::pair<std::string, std::string>> seen;
  // Thousands of generated steps may have one kernel, which is then asked for once.
  std::unordered_map<std::string_view, StepId> first_with_code;
  std::vector<std::pair<StepId, StepId>> repeats;
  for (StepId id = 0; id < steps.size(); ++id) {
    if (const auto* kernel = steps[id].as<GeneratedKernel>()) {
      if (const auto [first, is_new] = first_with_code.try_emplace(kernel->code, id); !is_new) {
        repeats.emplace_back(id, first->second);
        continue;
      }
    }
    attempt(id, [&] {
      const KernelSpec* spec = steps[id].spec();
      if (KeptCode* kept = context.kept;
          spec != nullptr && kept != nullptr && kept->replaces_files && kept->binaries.contains(key_of_code(*spec))) {
        binaries[id] = kept->binaries.at(key_of_code(*spec));
        return;
      }
      if (spec != nullptr && spec->origin == Origin::kPython) {
        binaries[id] = python_binary(*spec, program.job_path);
        return;
      }
      std::optional<Request> request = request_of(program, steps[id], context.target);
      if (!request) return;
      if (const auto name = unset_constant_of(*request))
        fail("no host code runs, so nothing would set the constant '{0}'; add 'constants: {{{0}: ARRAY}}'", *name);
      const bool is_new =
          context.cache.must_compile(*request, context.target) && seen.emplace(request->name, request->text).second;
      (is_new ? missing : others).push_back(id);
      requests.emplace(id, std::move(*request));
    });
  }
  // The slowest first, so that the threads end together.
  std::ranges::stable_sort(missing, std::greater(), [&](StepId id) {
    return std::pair(steps[id].spec() != nullptr, requests.at(id).text.size());
  });
  const auto build = [&](const std::vector<StepId>& ids) {
    context.thread_pool.for_each(ids.size(), [&](std::size_t i) {
      attempt(ids[i], [&] {
        if (i >= kManyKernels && !missing.empty()) context.cancel.throw_if_requested();
        binaries[ids[i]] = context.cache.build(requests.at(ids[i]), context.target, context.cancel);
      });
    });
  };
  if (!missing.empty()) {
    const std::future<void> built = std::async(std::launch::async, build, missing);
    if (missing.size() >= kManyKernels || built.wait_for(kLongWait) != std::future_status::ready)
      context.log.info(fmt::format("ferry: compiling {}, which later runs will find in the cache",
                                   counted(std::ssize(missing), "kernel")));
  }
  build(others);
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  for (const auto& [id, first] : repeats) binaries[id] = binaries[first];
  for (StepId id = 0; context.kept != nullptr && !context.kept->replaces_files && id < steps.size(); ++id) {
    if (const KernelSpec* spec = steps[id].spec()) context.kept->binaries[key_of_code(*spec)] = binaries[id];
  }
  return binaries;
}

}  // namespace ferry::detail
