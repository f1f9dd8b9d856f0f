#include "job/variant.hpp"

#include <algorithm>
#include <set>

#include "core/checked.hpp"
#include "expr/evaluate.hpp"
#include "job/fields.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kMaxTuneParams = 64;
constexpr std::array kBlockParams{"block_size_x", "block_size_y", "block_size_z"};

void put_values(const Expr& expr, ExprNode& node, const Variant& values) {
  if (node.type == ExprNode::Type::kAttribute) return;
  for (ExprNode& operand : node.operands) put_values(expr, operand, values);
  const auto found = values.find(node.text);
  if (node.type != ExprNode::Type::kName || found == values.end()) return;
  const auto number = parse_number(trim(found->second));
  if (!number)
    expr.refuse_at(node.offset, fmt::format("'{}' is '{}', which is not a number", node.text, found->second));
  node = {.type = ExprNode::Type::kNumber, .number = *number, .offset = node.offset};
}

Strings read_choices(const Node& node, std::string_view what) {
  Strings values;
  std::set<std::string> seen;
  for (const Node& item : node.as_list(what)) {
    values.push_back(read_text(item, what).value);
    if (values.back().find_first_of("\r\n") != std::string::npos)
      refuse(item.place, "each value of {} must be one line", what);
    if (!seen.insert(values.back()).second) refuse(item.place, "{} has the value {} twice", what, values.back());
  }
  if (values.empty()) refuse(node.place, "{} has no values", what);
  return values;
}

void check_restriction(const TuneSpec& tune, const Expr& restriction) {
  for_each_name(restriction.root, [&](const ExprNode& node) {
    Strings names;
    for (const auto& [name, values] : tune.params) {
      names.push_back(name.value);
      const auto text =
          std::find_if(values.begin(), values.end(), [](const std::string& value) { return !parse_number(value); });
      if (name.value == node.text && text != values.end())
        restriction.refuse_at(
            node.offset, fmt::format("'{}' may be '{}', and a restriction compares only numbers", node.text, *text));
    }
    if (node.type != ExprNode::Type::kName ||
        (std::count(names.begin(), names.end(), node.text) == 0 && !builtin_constant(node.text)))
      restriction.refuse_at(
          node.offset, fmt::format("'{}' is no param of 'tune' or of the job{}", node.text, suggest(node.text, names)));
  });
  try {  // Finds an unknown function, which would otherwise only seem never to be met.
    evaluate(restriction, [](const Expr&, const ExprNode&) { return Number{Integer{1}}; });
  } catch (const Error& error) {
    if (error.message().find("division by zero") == std::string::npos) throw;
  }
}

}  // namespace

Variant default_variant(const TuneSpec& tune) {
  Variant variant;
  for (const auto& [name, values] : tune.params) variant[name.value] = values.front();
  return variant;
}

std::string describe(const TuneSpec& tune, const Variant& variant) {
  Strings parts;
  for (const auto& param : tune.params) parts.push_back(param.first.value + "=" + variant.at(param.first.value));
  return join(parts);
}

const Expr* unmet_restriction(const TuneSpec& tune, const Variant& variant) {
  const Lookup lookup = [&](const Expr&, const ExprNode& node) {
    return *(variant.contains(node.text) ? parse_number(variant.at(node.text)) : builtin_constant(node.text));
  };
  for (const Expr& restriction : tune.restrictions) {
    if (!is_true(restriction, lookup)) return &restriction;
  }
  return nullptr;
}

bool allows(const TuneSpec& tune, const Variant& variant) {
  const auto is_listed = [&](const auto& param) {
    return variant.contains(param.first.value) &&
           std::count(param.second.begin(), param.second.end(), variant.at(param.first.value)) > 0;
  };
  return variant.size() == tune.params.size() && std::all_of(tune.params.begin(), tune.params.end(), is_listed) &&
         unmet_restriction(tune, variant) == nullptr;
}

KernelSpec with_variant(KernelSpec step, const Variant& variant) {
  Variant macros = variant;
  const auto is_given = [&](const char* name) { return variant.contains(name); };
  const bool is_kernel = !step.threads.empty() || !step.grid.empty();
  if (is_kernel && step.block.empty() && std::any_of(kBlockParams.begin(), kBlockParams.end(), is_given)) {
    for (const char* name : kBlockParams) {
      macros.try_emplace(name, "1");
      step.block.push_back(parse_expr(name, checked(step.tune).place));
    }
  }
  for (auto* exprs : {&step.args.value, &step.threads, &step.grid, &step.block}) {
    for (Expr& expr : *exprs) put_values(expr, expr.root, macros);
  }
  if (step.shared) put_values(*step.shared, step.shared->root, macros);
  macros.try_emplace("kernel_tuner", "1");  // Kernels that were written for that tool give their own values without it.
  for (const auto& [name, value] : macros) step.defines.emplace_back(Name{name, checked(step.tune).place}, value);
  step.tune.reset();
  return step;
}

void read_tune(const Node& node, const Params& params, KernelSpec& step) {
  const Node* tune = node.find("tune");
  if (const Node* tuned = node.find("tuned")) {
    step.tuned = read_text(*tuned, "'tuned'");
    if (tune == nullptr)
      refuse(tuned->place, "'tuned' needs 'tune' beside it, which has the params and their defaults");
  }
  if (tune == nullptr) return;
  tune->as_map("'tune'").check_keys("'tune'", {"params", "restrictions"});
  TuneSpec& spec = step.tune.emplace(TuneSpec{tune->place, read_entries(*tune, "params", read_choices), {}});
  if (spec.params.empty() || spec.params.size() > kMaxTuneParams)
    refuse(tune->place, "'tune' needs from 1 to {} 'params'", kMaxTuneParams);
  for (const auto& param : spec.params) {
    const Name& name = param.first;
    const auto is_same = [&](const auto& define) { return define.first.value == name.value; };
    if (params.contains(name.value) || std::any_of(step.defines.begin(), step.defines.end(), is_same))
      refuse(name.place, "'{}' is already {}", name.value,
             params.contains(name.value) ? "a param of the job" : "in 'defines'");
  }
  if (const Node* restrictions = tune->find("restrictions"))
    spec.restrictions = read_exprs(*restrictions, "'restrictions'");
  for (Expr& restriction : spec.restrictions) {
    put_values(restriction, restriction.root, {params.begin(), params.end()});
    check_restriction(spec, restriction);
  }
}

}  // namespace ferry::detail
