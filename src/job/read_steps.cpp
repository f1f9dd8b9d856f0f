#include "job/fields.hpp"
#include "job/variant.hpp"

namespace ferry::detail {
namespace {

ReduceOp read_reduce_op(const Node& node, std::string_view what) {
  for (const auto& [name, op] : {std::pair{"sum", ReduceOp::kSum}, {"min", ReduceOp::kMin}, {"max", ReduceOp::kMax}}) {
    if (lower_case(node.as_text(what)) == name) return op;
  }
  refuse(node.place, "{} must be sum, min or max, not '{}'", what, node.text);
}

std::vector<Expr> read_xyz(const Node& step, std::string_view key) {
  const Node* node = step.find(key);
  if (node == nullptr) return {};
  std::vector<Expr> exprs = read_exprs(*node, fmt::format("'{}'", key));
  if (exprs.empty() || exprs.size() > 3) refuse(node->place, "'{}' takes one to three values: x, y and z", key);
  return exprs;
}

void read_code(const Node& node, KernelSpec& step) {
  int given = 0;
  for (const auto& [key, origin] :
       {std::pair{"source", Origin::kSource}, {"code", Origin::kInline}, {"library", Origin::kLibrary}}) {
    const Node* value = node.find(key);
    if (value == nullptr) continue;
    ++given;
    step.origin = origin;
    step.code = read_text(*value, fmt::format("'{}'", key));
    if (value->is_block) step.code.place = {value->place.file, value->place.line + 1, 0};
  }
  if (given != 1) refuse(node.place, "a kernel step needs exactly one of 'source', 'code' and 'library'");
  if (const Node* signature = node.find("signature")) step.signature = read_text(*signature, "'signature'");

  step.defines = read_entries(node, "defines", [](const Node& value, std::string_view what) {
    if (value.type == Node::Type::kNull) return std::string("1");
    const std::string text(trim(value.as_text(what)));
    if (text.find_first_of("\n\r") != std::string::npos) refuse(value.place, "{} must be one line", what);
    return text;
  });
  if (const Node* flags = node.find("flags")) {
    for (const Node& item : flags->as_list("'flags'")) {
      // `flags: -O2 -lm` is two flags. An item of a list is one, whatever it holds.
      const std::string text = read_text(item, "each item of 'flags'").value;
      for (const std::string& flag : flags->type == Node::Type::kText ? split(text, " ") : Strings{text}) {
        step.flags.push_back(flag);
      }
    }
  }
}

void read_cut(const Node& node, KernelSpec& step) {
  if (const Node* split = node.find("split")) step.split = read_names(*split, "'split'");
  if (const Node* halo = node.find("halo"); halo != nullptr && halo->type != Node::Type::kMap) {
    if (step.split.empty()) refuse(halo->place, "'halo' needs a 'split' to apply to");
    const Expr width = read_expr(*halo, "'halo'");
    for (const Name& dim : step.split) step.halo.emplace_back(Name{dim.value, halo->place}, width);
  } else {
    step.halo = read_entries(node, "halo", read_expr);
  }
  if (const Node* wrap = node.find("wrap")) step.wrap = read_names(*wrap, "'wrap'");
  step.follow = read_entries(node, "follow", read_expr);
  step.reduce = read_entries(node, "reduce", read_reduce_op);
  if (const Node* verify = node.find("verify")) step.verify = read_truth(*verify, "'verify'");
}

Sampling read_sampling(const Node& node, std::string_view what) {
  node.check_keys(what, {"filter", "address", "normalized", "layered", "channels"});
  const auto choice = [&](const char* key, const Strings& words, std::size_t usual) {
    const Node* given = node.find(key);
    if (given == nullptr) return usual;
    const auto found = std::ranges::find(words, lower_case(given->as_text(fmt::format("'{}'", key))));
    if (found == words.end()) refuse(given->place, "'{}' is one of {}, not '{}'", key, join(words), given->text);
    return static_cast<std::size_t>(found - words.begin());
  };
  const auto is_set = [&](const char* key) {
    return node.find(key) != nullptr && read_truth(*node.find(key), fmt::format("'{}'", key));
  };
  using enum Sampling::Address;
  const Sampling sampling{choice("filter", {"point", "linear"}, 0) == 1,
                          static_cast<Sampling::Address>(choice("address", {"wrap", "clamp", "mirror", "border"}, 1)),
                          is_set("normalized"), is_set("layered"), 1 << choice("channels", {"1", "2", "4"}, 0)};
  if (!sampling.is_normalized && (sampling.address == kWrap || sampling.address == kMirror))
    refuse(node.find("address")->place, "CUDA wraps and mirrors only with 'normalized: true'");
  return sampling;
}

void read_arguments(const Node& node, KernelSpec& step) {
  step.args.place = step.kernel.place;
  if (const Node* args = node.find("args")) step.args = {read_exprs(*args, "'args'"), args->place};
  if (const Node* writes = node.find("writes")) step.writes = read_names(*writes, "'writes'");
}

KernelSpec read_kernel(const Node& node, const Params& params) {
  node.check_keys("a kernel step",
                  {"kernel",    "source",   "code", "library", "signature", "args",    "threads", "grid",    "block",
                   "shared",    "split",    "halo", "wrap",    "follow",    "reduce",  "writes",  "defines", "flags",
                   "constants", "textures", "tune", "tuned",   "verify",    "compute", "repeat",  "python"});
  const Node* kernel = node.find("kernel");
  if (kernel == nullptr) refuse(node.place, "a step needs 'kernel', 'compute', 'python' or 'repeat'");
  KernelSpec step;
  step.kernel = read_text(*kernel, "'kernel'");
  read_code(node, step);
  read_cut(node, step);
  read_arguments(node, step);
  step.threads = read_xyz(node, "threads");
  step.grid = read_xyz(node, "grid");
  step.block = read_xyz(node, "block");
  if (!step.threads.empty() && !step.grid.empty()) refuse(step.grid[0].place, "give 'threads' or 'grid', not both");
  if (const Node* shared = node.find("shared")) step.shared = read_expr(*shared, "'shared'");
  step.constants = read_entries(node, "constants", read_name);
  step.textures = read_entries(node, "textures", read_sampling);
  read_tune(node, params, step);
  return step;
}

KernelSpec read_python_step(const Node& node) {
  node.check_keys("a Python step", {"python", "args", "kwargs", "returns", "arrays", "split", "halo", "wrap", "follow",
                                    "reduce", "writes", "verify"});
  KernelSpec step{.kernel = read_text(*node.find("python"), "'python'"), .origin = Origin::kPython};
  read_cut(node, step);
  read_arguments(node, step);
  read_python(node, step);
  return step;
}

void read_compute(const Node& node, Job& job, std::vector<StepSpec>& steps) {
  node.check_keys("a compute step", {"compute"});
  const Node& text = *node.find("compute");
  const auto [targets, value] = parse_assignment(text.as_text("'compute'"), text.place);
  job.note_into_dims(value);
  for (std::size_t i = 0; i < targets.size(); ++i)
    steps.emplace_back(ComputeSpec{job.step_count, {targets[i], text.place}, value, false, i, targets.size()});
}

RepeatSpec read_repeat(const Node& node, Job& job) {
  node.check_keys("a repeat step", {"repeat", "steps", "until", "on_limit"});
  const Node* body = node.find("steps");
  if (body == nullptr) refuse(node.place, "'repeat' needs 'steps' beneath it");
  RepeatSpec repeat{read_expr(*node.find("repeat"), "'repeat'"), read_steps(*body, job)};
  if (const Node* until = node.find("until")) {
    const Name target{fmt::format("until (line {}, after step {})", until->place.line, job.step_count), until->place};
    repeat.steps.emplace_back(ComputeSpec{job.step_count, target, read_expr(*until, "'until'"), true});
    job.note_into_dims(std::get<ComputeSpec>(repeat.steps.back()).value);
  }
  if (const Node* limit = node.find("on_limit")) {
    const std::string choice = lower_case(limit->as_text("'on_limit'"));
    if (choice != "fail" && choice != "keep") refuse(limit->place, "'on_limit' is fail or keep, not '{}'", limit->text);
    if (node.find("until") == nullptr) refuse(limit->place, "'on_limit' needs an 'until' to apply to");
    repeat.keeps_at_limit = choice == "keep";
  }
  return repeat;
}

}  // namespace

std::vector<StepSpec> read_steps(const Node& node, Job& job) {
  std::vector<StepSpec> steps;
  for (const Node& item : node.as_list("'steps'")) {
    if (item.as_map("a step").find("repeat") != nullptr) {
      steps.emplace_back(read_repeat(item, job));
      continue;
    }
    if (++job.step_count > kMaxJobSteps) refuse(item.place, "a job may have at most {} steps", kMaxJobSteps);
    if (item.find("compute") != nullptr) {
      read_compute(item, job, steps);
      continue;
    }
    steps.emplace_back(job.kernels.size());
    job.kernels.push_back(item.find("python") != nullptr ? read_python_step(item) : read_kernel(item, job.params));
    job.kernels.back().number = job.step_count;
  }
  return steps;
}

}  // namespace ferry::detail
