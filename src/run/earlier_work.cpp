#include "run/earlier_work.hpp"

#include "compile/cubin.hpp"

namespace ferry::detail {
namespace {

bool has_condition_to_meet(const Stage& stage) {
  const auto* loop = std::get_if<Loop>(&stage);
  return loop != nullptr &&
         ((loop->until && !loop->keeps_at_limit) || std::ranges::any_of(loop->body, has_condition_to_meet));
}

}  // namespace

int corrections_of_work(const std::vector<OutputFile>& outputs, bool is_unfinished) {
  if (is_unfinished) {
    const auto journal = read_journal(partial_path(outputs[0].path, ".journal"));
    return journal ? journal->header.provenance.corrections : kCorrections;
  }
  int fewest = kCorrections;
  for (const OutputFile& file : outputs) {
    const auto found = file.members.empty() ? std::nullopt : format_of(file.members[0]).provenance(file.members[0]);
    if (found) fewest = std::min(fewest, found->corrections);
  }
  return fewest;
}

bool would_fuse_products(const PreparedJob& prepared, const Session& session, const CancelToken& cancel) {
  const Target target = session.device().target();
  for (StepId id = 0; target.is_cuda() && id < prepared.program.steps.size(); ++id) {
    const Step& step = prepared.program.steps[id];
    if (step.as<GeneratedKernel>() == nullptr) continue;
    Request request = request_for_generated(step, target);
    request.flags.clear();
    if (instructions_of(session.kernel_cache().build(request, target, cancel)) !=
        instructions_of(prepared.binaries[id]))
      return true;
  }
  return false;
}

bool has_left_a_loop(const Plan& plan, const Shape& position) {
  const auto current = plan.stages.begin() + std::min(position.front(), std::ssize(plan.stages));
  const auto* loop = current == plan.stages.end() ? nullptr : std::get_if<Loop>(&*current);
  return std::any_of(plan.stages.begin(), current, has_condition_to_meet) ||
         (loop != nullptr && std::ranges::any_of(loop->body, has_condition_to_meet));
}

}  // namespace ferry::detail
