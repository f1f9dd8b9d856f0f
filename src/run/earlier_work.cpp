#include "run/earlier_work.hpp"

#include "compile/cubin.hpp"

namespace ferry::detail {

int corrections_of_outputs(const std::vector<OutputFile>& outputs) {
  int fewest = kCorrections;
  for (const OutputFile& file : outputs) {
    const auto found = file.members.empty() ? std::nullopt : format_of(file.members[0]).provenance(file.members[0]);
    if (found) fewest = std::min(fewest, found->corrections);
  }
  return fewest;
}

bool would_fuse_products(const PreparedJob& prepared, const Session& session, const CancelToken& cancel) {
  const Target target = session.device().target();
  if (!target.is_cuda()) return false;
  for (const Step& step : prepared.program.steps) {
    if (step.as<GeneratedKernel>() == nullptr) continue;
    Request request = request_for_generated(step, target);
    const Binary now = session.kernel_cache().build(request, target, cancel);
    request.flags.clear();
    if (instructions_of(session.kernel_cache().build(request, target, cancel)) != instructions_of(now)) return true;
  }
  return false;
}

}  // namespace ferry::detail
