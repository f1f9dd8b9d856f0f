#include "resume/plan_record.hpp"

#include <fmt/ranges.h>

#include "compile/runtime_files.hpp"
#include "ferry/version.hpp"

namespace ferry::detail {
namespace {

// No label or made-up name goes into these texts. Users' own code is in the provenance.

std::string meaning_of(const Array& array) {
  return fmt::format("{} {} {} {} {} {}", name_of(array.type), array.dims, array.shape,
                     static_cast<int>(array.spec.role), array.temporary_of ? "" : array.name(),
                     array.view ? array.view->bases : std::vector<ArrayId>{});
}

std::string meaning_of(const Argument& argument) {
  std::string text = std::to_string(argument.value.index());
  if (const ArrayArgument* array = argument.array())
    text += fmt::format(" {} {} {}", array->id, static_cast<int>(array->intent), array->access.index());
  if (const auto* element = std::get_if<ElementArgument>(&argument.value)) text += fmt::format(" {}", element->id);
  if (const auto* number = std::get_if<Number>(&argument.value)) text += " " + to_string(*number);
  if (const auto* length = std::get_if<TileLength>(&argument.value)) text += fmt::format(" {}", length->dims);
  if (const auto* offset = std::get_if<TileOffset>(&argument.value)) text += fmt::format(" {}", offset->dim);
  return text;
}

std::string meaning_of(const Step& step) {
  Strings parts{fmt::format("{} {} {}", step.action.index(), step.split, step.halo)};
  if (const auto* kernel = step.as<GeneratedKernel>()) parts.push_back(kernel->code);
  if (const auto* call = step.as<LibraryCall>()) parts.push_back(call->name);
  if (const KernelSpec* spec = step.spec()) parts.push_back(std::to_string(spec->number));
  for (const Argument& argument : step.args) parts.push_back(meaning_of(argument));
  for (const Follower& f : step.followers)
    parts.push_back(fmt::format("{} {} {} {}", f.dim, f.leader, f.scale, f.extra));
  for (const auto& [id, reducer] : step.reduce)
    parts.push_back(fmt::format("{} {} {} {}", id, reducer->struct_name, reducer->fields, reducer->definition));
  return digest(join(parts, ";"));
}

// Whether a stage is a part of a divided pass, other than the first.
bool continues_a_pass(const Stage& stage) {
  const auto* pass = std::get_if<Pass>(&stage);
  return pass != nullptr && pass->part_of && pass->part_of != pass->steps.front();
}

void add_meaning(const Program& program, const std::vector<Stage>& stages, std::string& text) {
  for (const Stage& stage : stages) {
    if (continues_a_pass(stage)) text.pop_back();
    if (const auto* loop = std::get_if<Loop>(&stage)) {
      text += fmt::format("{} {}(", loop->count, loop->until.value_or(program.arrays.size()));
      add_meaning(program, loop->body, text);
    } else {
      for (const StepId id : std::get<Pass>(stage).steps)
        text += fmt::format("{}:{} ", id, meaning_of(program.steps[id]));
    }
    text += ")";
  }
}

// Tiles are left out: saved arrays record their own, and so does the pass under way.
std::string digest_of_plan(const Program& program, const Plan& plan) {
  std::string text;
  for (const Dim& dim : program.dims) text += fmt::format("{},", dim.size);
  for (const Array& array : program.arrays) text += meaning_of(array) + ";";
  add_meaning(program, plan.stages, text);
  // What a temporary holds also depends on the kernels' headers, and on the code behind views and library calls.
  if (std::ranges::any_of(program.arrays, [](const Array& array) { return array.temporary_of && !array.check; })) {
    text += kVersion;
    for (const EmbeddedFile& file : embedded_runtime()) text += digest(file.text);
  }
  return digest(text);
}

// Whether it gives the same bits under any plan. Another implementation of an operation may round in another way.
bool is_exact(const Program& program, const Step& step) {
  const auto is_rounded = [&](ArrayId id) { return is_inexact(program.arrays[id].type); };
  return step.spec() == nullptr && step.as<LibraryCall>() == nullptr &&
         (step.implementations.empty() || std::ranges::none_of(step.writes, is_rounded)) &&
         std::ranges::none_of(step.reduce, [&](const auto& total) {
           return total.second->needs_fixed_order(program.arrays[total.first].type);
         });
}

// Follows the values that a second run might not repeat.
class Unrepeatable {
 public:
  Unrepeatable(const Program& program, const std::set<StepId>* only) : program_(program), only_(only) {}

  void follow(const std::vector<Stage>& stages, bool is_in_loop) {
    for (const Stage& stage : stages) {
      if (const auto* pass = std::get_if<Pass>(&stage)) {
        follow(*pass, is_in_loop);
        continue;
      }
      const Loop& loop = std::get<Loop>(stage);
      const std::size_t outside = std::exchange(reached_, 0);
      follow(loop.body, true);
      // The number of rounds, and so all that the loop writes, may depend on them.
      if (reached_ > 0)
        for_each_pass(loop.body, [&](const Pass& pass, Index /*rounds*/) {
          for (const StepId id : pass.steps) taint(program_.steps[id]);
        });
      reached_ += outside;
    }
  }

  [[nodiscard]] std::set<ArrayId> coupled(const std::set<ArrayId>& left) const {
    const bool is_coupled = is_coupled_ || std::ranges::any_of(left, [&](ArrayId id) { return arrays_.contains(id); });
    std::set<ArrayId> outputs;
    for (const ArrayId id : arrays_) {
      if (is_coupled && program_.arrays[id].spec.role == Role::kOutput) outputs.insert(id);
    }
    return outputs;
  }

 private:
  void taint(const Step& step) {
    arrays_.insert(step.writes.begin(), step.writes.end());
    ++reached_;
  }

  void follow(const Pass& pass, bool is_in_loop) {
    const auto is_tainted = [&](ArrayId id) { return arrays_.contains(id); };
    for (const StepId id : pass.steps) {
      const Step& step = program_.steps[id];
      const bool runs_twice = only_ == nullptr || only_->contains(id);
      bool is_reached = runs_twice && (step.spec() != nullptr || (is_in_loop && pass.fixed_order));
      for (const auto* read : {&step.tiled, &step.whole, &step.gathered, &step.scalars})
        is_reached = is_reached || std::ranges::any_of(*read, is_tainted);
      if (is_reached) taint(step);
      is_coupled_ = is_coupled_ || (is_reached && is_in_loop) || (runs_twice && may_depend_on_tile(step));
    }
    // What waits between the parts of a pass stays within its tile. The arrays that the whole has left tell the rest.
    const bool is_part = only_ != nullptr && pass.part_of && only_->contains(pass.steps.front());
    for (const Result& result : pass.results) {
      if (is_part && !result.across_tiles) continue;
      if (is_tainted(result.array) && result.storages != std::vector{Storage::kOutput}) is_coupled_ = true;
    }
  }

  const Program& program_;
  const std::set<StepId>* only_;
  std::set<ArrayId> arrays_;
  std::size_t reached_ = 0;  // Steps of the innermost loop that have seen them.
  bool is_coupled_ = false;
};

}  // namespace

std::set<ArrayId> coupled_outputs(const Program& program, const Plan& plan, const std::set<StepId>* only,
                                  const std::set<ArrayId>& left) {
  Unrepeatable values(program, only);
  values.follow(plan.stages, false);
  return values.coupled(left);
}

PlanRecord record_of(const Program& program, const Plan& plan, const PlanRecord& before) {
  PlanRecord record{.digest = digest_of_plan(program, plan), .coupled = coupled_outputs(program, plan)};
  for_each_pass(plan.stages, [&](const Pass& pass, Index /*rounds*/) {
    if (pass.fixed_order) record.sums[pass.steps.front()] = pass.tiling;
    if (pass.part_of) record.parts[pass.steps.front()] = pass.steps;
  });
  record.added_stages = std::ranges::count_if(plan.stages, continues_a_pass);
  for (ArrayId id = 0; id < program.arrays.size(); ++id) {
    if (program.arrays[id].spec.role == Role::kOutput) record.outputs[id] = program.arrays[id].name();
  }
  // Before a length is found, even rounding may change where a condition holds, and so move every later element.
  const auto is_inexact_step = [&](const Step& step) { return !is_exact(program, step); };
  record.follows_inexact_steps =
      before.follows_inexact_steps || (!program.segment.is_last && std::ranges::any_of(program.steps, is_inexact_step));
  if (record.follows_inexact_steps) {
    for (const auto& output : record.outputs) record.coupled.insert(output.first);
  }
  return record;
}

const Pass* pass_at(const Plan& plan, const Shape& position) {
  if (position.empty()) return nullptr;
  if (position[0] >= std::ssize(plan.stages)) {
    const auto save = plan.saves.find(static_cast<ArrayId>(position[0]) - plan.stages.size());
    return save == plan.saves.end() ? nullptr : &save->second;
  }
  const std::vector<Stage>* stages = &plan.stages;
  for (std::size_t i = 0; i < position.size() && position[i] < std::ssize(*stages); i += 2) {
    const Stage& stage = (*stages)[static_cast<std::size_t>(position[i])];
    if (const auto* pass = std::get_if<Pass>(&stage)) return pass;
    stages = &std::get<Loop>(stage).body;
  }
  return nullptr;
}

}  // namespace ferry::detail
