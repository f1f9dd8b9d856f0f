#include "input/integer_uses.hpp"

#include <cmath>

#include "core/checked.hpp"
#include "core/promotion.hpp"
#include "input/integer_formulas.hpp"

namespace ferry::detail {
namespace {

ExprNode node_named(const std::string& name) { return {.type = ExprNode::Type::kName, .text = name}; }

const ArraySpec* spec_named(const Job& job, const std::string& name) {
  const auto found = std::ranges::find_if(job.arrays, [&](const ArraySpec& spec) { return spec.name.value == name; });
  return found == job.arrays.end() ? nullptr : &*found;
}

/// What the job's kernels and functions do with arrays.
class KernelUses {
 public:
  KernelUses(Job& job, const std::map<std::string, Input>& inputs, const std::vector<Callee>& callees,
             const Inputs& all)
      : job_(job), all_(all) {
    for (const auto& entry : inputs) {
      for (const Name& dim : entry.second.dims) dims_.insert(dim.value);
    }
    for (const auto& entry : job.sizes) dims_.insert(entry.first.value);
    for (const ArraySpec& spec : job.arrays) asks_for_floats_ |= spec.unpack.value_or(false);
    for (std::size_t i = 0; i < callees.size(); ++i) add(job.kernels[i], callees[i]);
  }

  std::map<std::string, bool> written;  ///< With whether as integers.
  std::vector<std::string*> integers;   ///< The places that name an array which is read as integers.

 private:
  void add(KernelSpec& kernel, const Callee& callee) {
    std::vector<Expr>& args = kernel.args.value;
    const bool is_python = kernel.origin == Origin::kPython;
    for (std::size_t i = 0; i < args.size() && (is_python || args.size() == callee.signature.size()); ++i) {
      ExprNode& root = args[i].root;
      const bool is_whole = root.type == ExprNode::Type::kAttribute && root.text == "whole";
      ExprNode& name = is_whole ? root.operands[0] : root;
      const Parameter parameter =
          is_python ? Parameter{.is_pointer = true, .type = DType::kFloat64} : callee.signature[i];
      if (name.type == ExprNode::Type::kName && parameter.is_pointer) {
        const auto is_it = [&](const Name& other) { return other.value == name.text; };
        const bool is_written = !is_whole && !parameter.is_const && !all_.origins.contains(name.text) &&
                                (!kernel.writes || std::ranges::any_of(*kernel.writes, is_it));
        if (is_written) written[name.text] |= takes_integers(parameter.type);
        if (takes_integers(parameter.type))
          read(name.text, args[i].place, fmt::format("{} takes it as '{}'", kernel.kernel.value, parameter.spelling));
      } else if (name.type == ExprNode::Type::kName && !callee.fetches.empty() &&
                 parameter.spelling == "unsigned long long" && (is_whole || !dims_.contains(name.text))) {
        if (!callee.fetches_only_floats) add_texture(kernel, name.text, args[i].place);
      } else if (parameter.type && is_integer(*parameter.type)) {
        add_scalars(root);
      }
    }
    for (auto& [symbol, array] : kernel.constants) {
      if (takes_integers(std::nullopt))
        read(array.value, array.place, fmt::format("its bytes are copied to '{}'", symbol.value));
    }
  }

  // What has no type is taken to expect the stored one, unless the job says otherwise.
  [[nodiscard]] bool takes_integers(std::optional<DType> type) const {
    return type ? is_integer(*type) : !asks_for_floats_;
  }

  void read(std::string& name, const Place& place, const std::string& use) {
    const ArraySpec* spec = spec_named(job_, name);
    if (spec == nullptr || !spec->type || !is_inexact(*spec->type)) refuse_if_scaled(job_, {name, place}, use, all_);
    integers.push_back(&name);
  }

  void add_texture(KernelSpec& kernel, std::string& name, const Place& place) {
    const auto given =
        std::ranges::find_if(kernel.textures, [&](const auto& entry) { return entry.first.value == name; });
    if (given != kernel.textures.end() && given->second.is_filtered) return;
    if (given != kernel.textures.end()) integers.push_back(&given->first.value);
    read(name, place, fmt::format("{} may fetch it as integers", kernel.kernel.value));
  }

  void add_scalars(ExprNode& node) {
    if (node.type == ExprNode::Type::kName && !dims_.contains(node.text)) integers.push_back(&node.text);
    if (node.type == ExprNode::Type::kAttribute) return;
    for (ExprNode& operand : node.operands) add_scalars(operand);
  }

  const Job& job_;
  const Inputs& all_;
  std::set<std::string> dims_;
  bool asks_for_floats_ = false;
};

class IntegerKeeper {
 public:
  IntegerKeeper(Job& job, const std::map<std::string, Input>& inputs, const KernelUses& kernels, Inputs& all)
      : job_(job), original_(job), kernels_(kernels), all_(all), formulas_(job, inputs, all.unpacked, kernels.written) {
    for_each_formula(original_.steps, [&](const ComputeSpec& step) {
      assignments_[step.target.value].push_back(&step);
      for_each_node(step.value.root, [&](const ExprNode& node) { read_.insert(node.text); });
    });
    for (const KernelSpec& kernel : original_.kernels) {
      for (const Expr& argument : kernel.args.value)
        for_each_node(argument.root, [&](const ExprNode& node) { read_.insert(node.text); });
    }
  }

  void run() {
    for (std::string* name : kernels_.integers) *name = integers_of(*name);
    for (ArraySpec& spec : job_.arrays) {
      if (spec.role == Role::kInput) {
        rewrite_conditions(spec);
      } else {
        rewrite_array(spec);
      }
    }
    for (std::size_t i = 0; i < job_.arrays.size(); ++i) declared_.try_emplace(job_.arrays[i].name.value, i);
    rewrite_formulas(job_.steps);
    // One may need others.
    for (std::size_t done = 0; done < formulas_.companions().size();) add_companion(formulas_.companions()[done++]);
    if (!added_.empty()) job_.steps = with_companions(job_.steps);
  }

 private:
  std::string integers_of(const std::string& name) { return formulas_.integers(node_named(name)).text; }

  [[nodiscard]] bool is_integers_by_a_kernel(const std::string& name) const {
    return kernels_.written.contains(name) && kernels_.written.at(name);
  }

  void rewrite_conditions(const ArraySpec& input) {
    for (const auto& entry : input.slice) {
      const Name& text = entry.second;
      try {
        all_.conditions[text.value] = formulas_.value(parse_expr(text.value, text.place).root);
      } catch (const Error&) {
        continue;  // It is a range, or the slice will refuse it.
      }
    }
  }

  void take_type_from_integers(ArraySpec& spec) {
    if (spec.like && !spec.type) spec.like->value = integers_of(spec.like->value);
    if (spec.init) spec.init->root = formulas_.integers(spec.init->root);
  }

  void rewrite_array(ArraySpec& spec) {
    const std::vector<const ComputeSpec*>& steps = assignments_[spec.name.value];
    const auto gives_bits = [&](const ComputeSpec* step) {
      return IntegerFormulas::is_of_bits(step->value.root) && formulas_.origin_of(step->value.root) != 0;
    };
    if (is_integers_by_a_kernel(spec.name.value) ||
        (!spec.init && !steps.empty() && std::ranges::all_of(steps, gives_bits)))
      return take_type_from_integers(spec);
    // Only a formula can put a fill value in.
    if (!spec.init || !steps.empty() || read_.contains(spec.name.value) || spec.dims || !spec.like ||
        spec.like->value != spec.init->root.text || !fill_for(spec, spec.init->root))
      return;
    job_.steps.emplace_back(ComputeSpec{++job_.step_count, spec.name, checked(std::exchange(spec.init, std::nullopt))});
  }

  // Integers that cannot become NaN reach a file with a `_FillValue` in its place: the output's own, or the input's.
  [[nodiscard]] std::optional<Number> fill_for(const ArraySpec& spec, const ExprNode& value) const {
    const unsigned origin = formulas_.origin_of(value);
    const bool is_large = (origin & IntegerFormulas::kLarge) != 0;
    if (spec.is_packed)
      return (origin & IntegerFormulas::kTyped) != 0 || is_large ? std::optional<Number>(double{NAN}) : std::nullopt;
    if (is_large && spec.type && is_inexact(*spec.type)) return double{NAN};
    if (spec.role != Role::kOutput || spec.is_output_in_memory() || read_.contains(spec.name.value) ||
        !(is_large || (origin & IntegerFormulas::kTyped) != 0))
      return std::nullopt;
    if (const Attribute* own = find_attribute(spec.attributes, "_FillValue"))
      return own->numbers.size() == 1 ? std::optional(own->numbers[0]) : std::nullopt;
    const auto input = all_.unpacked.find(value.text);
    return is_large && input != all_.unpacked.end() ? input->second.fill : std::nullopt;
  }

  static void set_fill(ArraySpec& spec, const Number& fill) {
    if (std::holds_alternative<Integer>(fill) && find_attribute(spec.attributes, "_FillValue") == nullptr)
      spec.attributes.push_back({"_FillValue", {}, {fill}});
  }

  void rewrite_formulas(std::vector<StepSpec>& steps) {
    for (StepSpec& step : steps) {
      if (auto* repeat = std::get_if<RepeatSpec>(&step)) rewrite_formulas(repeat->steps);
      auto* compute = std::get_if<ComputeSpec>(&step);
      if (compute == nullptr) continue;
      ExprNode& root = compute->value.root;
      const std::string& target = compute->target.value;
      ArraySpec* spec = declared_.contains(target) ? &job_.arrays[declared_.at(target)] : nullptr;
      if (const auto fill = spec == nullptr ? std::nullopt : fill_for(*spec, root)) {
        root = formulas_.filled(root, *fill);
        set_fill(*spec, *fill);
      } else {
        root = is_integers_by_a_kernel(target) ? formulas_.integers(root) : formulas_.value(root);
      }
    }
  }

  // By value, since the list grows meanwhile.
  void add_companion(Companion companion) {
    const std::string base = companion.of;
    const bool is_mask = companion.is_mask;
    const ArraySpec* declared = declared_.contains(base) ? &original_.arrays[declared_.at(base)] : nullptr;
    const Name place = declared == nullptr ? assignments_.at(base).front()->target : declared->name;
    ArraySpec spec =
        declared != nullptr && declared->role == Role::kInput ? *declared : ArraySpec{.role = Role::kScratch};
    if (!spec.shown.empty()) spec.shown += companion.name().substr(base.size());
    spec.name = {companion.name(), place.place};
    spec.companion = std::move(companion);
    if (spec.role == Role::kInput) {
      if (spec.unpack) all_.corrections.insert(Correction::kUnpackingRules);
      if (is_mask) spec.type.reset();
      const auto is_input = [](const ArraySpec& other) { return other.role == Role::kInput; };
      job_.arrays.insert(std::ranges::find_if_not(job_.arrays, is_input), std::move(spec));
      return;
    }
    if (is_mask) {
      spec.like = {integers_of(base), place.place};
      spec.type = DType::kBool;
      if (declared != nullptr && declared->init && formulas_.origin_of(declared->init->root) != 0)
        spec.init = {declared->init->source, declared->init->place, formulas_.missing(declared->init->root)};
    } else if (declared != nullptr) {
      std::tie(spec.dims, spec.type, spec.like, spec.init) =
          std::tie(declared->dims, declared->type, declared->like, declared->init);
      take_type_from_integers(spec);
    }
    for (const ComputeSpec* step : assignments_[base]) {
      ComputeSpec own = *step;
      own.target.value = spec.name.value;
      own.value.root = is_mask ? formulas_.missing(step->value.root) : formulas_.integers(step->value.root);
      auto& steps = added_[{step->number, base}];
      steps.insert(is_mask ? steps.end() : steps.begin(), std::move(own));
    }
    job_.arrays.push_back(std::move(spec));
  }

  // A formula may read its own target, so an array and its companions are all computed before any is assigned.
  [[nodiscard]] std::vector<StepSpec> with_companions(const std::vector<StepSpec>& steps) const {
    std::vector<StepSpec> all;
    for (StepSpec step : steps) {
      if (auto* repeat = std::get_if<RepeatSpec>(&step)) repeat->steps = with_companions(repeat->steps);
      const auto* compute = std::get_if<ComputeSpec>(&step);
      const auto found = compute == nullptr ? added_.end() : added_.find({compute->number, compute->target.value});
      std::vector<StepSpec> after;
      for (ComputeSpec own : found == added_.end() ? std::vector<ComputeSpec>{} : found->second) {
        const std::string next = fmt::format("{} (from step {})", own.target.value, own.number);
        after.emplace_back(ComputeSpec{own.number, own.target, {own.value.source, own.value.place, node_named(next)}});
        own.target.value = next;
        all.emplace_back(std::move(own));
      }
      all.push_back(std::move(step));
      all.insert(all.end(), after.begin(), after.end());
    }
    return all;
  }

  Job& job_;
  const Job original_;
  const KernelUses& kernels_;
  Inputs& all_;
  IntegerFormulas formulas_;
  std::map<std::string, std::vector<const ComputeSpec*>> assignments_;
  std::map<std::string, std::size_t> declared_;  // Positions among the arrays, before any companion.
  std::set<std::string> read_;                   // Every name in a formula or an argument.
  std::map<std::pair<std::size_t, std::string>, std::vector<ComputeSpec>> added_;  // By the step's number and target.
};

}  // namespace

bool keep_integers(Job& job, const std::map<std::string, Input>& inputs, const FindCallees& find_callees, Inputs& all) {
  if (all.unpacked.empty()) return false;
  const bool needs_callees = find_callees && std::ranges::any_of(all.unpacked, [](const auto& entry) {
                               return entry.second.is_integral || entry.second.packing.is_scaled();
                             });
  const KernelUses kernels(job, inputs, needs_callees ? find_callees() : std::vector<Callee>{}, all);
  IntegerKeeper(job, inputs, kernels, all).run();
  return std::ranges::any_of(job.arrays, [&](const ArraySpec& spec) {
    return spec.role == Role::kInput && !inputs.contains(spec.name.value);
  });
}

}  // namespace ferry::detail
