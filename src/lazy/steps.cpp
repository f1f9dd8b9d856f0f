#include "lazy/steps.hpp"

#include <ranges>

namespace ferry::detail::lazy {
namespace {

// A step ends at about this many characters, which also bounds its depth. A job file has at most 1,000 steps, so a long
// program gets longer lines. Outputs' fingerprints depend on these numbers.
constexpr std::size_t kWidth = 90;
constexpr std::size_t kWide = 600;
constexpr std::size_t kManyValues = 600;

void number_nodes(ExprNode& node, std::size_t& next) {
  node.offset = next++;
  for (ExprNode& operand : node.operands) number_nodes(operand, next);
}

class StepWriter {
 public:
  StepWriter(const Values& values, Names& names, const Place& place)
      : values_(values), names_(names), place_(place), uses_(values.size()) {}

  Steps write(const std::vector<NamedValue>& outputs) {
    const std::vector<ValueId> order = ordered(outputs);
    width_ = order.size() < kManyValues ? kWidth : kWide;
    for (const NamedValue& output : outputs) {
      ++uses_[output.value];
      if (!output.is_converted) outputs_[output.value] = output.name;
    }
    for (const ValueId id : order) write(id);
    for (const NamedValue& output : outputs) {
      const Written& written = written_.at(output.value);
      if (written.text.text != output.name) add_step({output.name}, written, {});
    }
    return std::move(steps_);
  }

 private:
  struct Written {
    Text text;
    ExprNode syntax;
  };

  // Each value once, after its operands.
  std::vector<ValueId> ordered(const std::vector<NamedValue>& outputs) {
    std::vector<ValueId> order;
    std::vector<bool> seen(values_.size());
    std::vector<std::pair<ValueId, bool>> stack;
    for (const NamedValue& output : outputs | std::views::reverse) stack.emplace_back(output.value, false);
    while (!stack.empty()) {
      const auto [id, is_ready] = stack.back();
      stack.pop_back();
      if (is_ready) order.push_back(id);
      if (seen[id]) continue;
      seen[id] = true;
      stack.emplace_back(id, true);
      const std::vector<ValueId>& operands = values_[id].operands;
      for (std::size_t i = operands.size(); i-- > 0;) {
        ++uses_[operands[i]];
        stack.emplace_back(operands[i], false);
      }
    }
    return order;
  }

  static Written named(const std::string& name) { return {{name}, {.type = ExprNode::Type::kName, .text = name}}; }

  // It forgets each operand at its last use, and moves that one's syntax, so a chain takes linear time.
  Written combined(const Value& value) {
    const Form& form = *value.form;
    Written written{text_of(form, [&](int i) -> const Text& { return written_.at(value.operands[i]).text; })};
    written.syntax = syntax_of(form, [&](int i) -> ExprNode {
      ExprNode& syntax = written_.at(value.operands[i]).syntax;
      if (uses_[value.operands[i]] == 1 && count_of(form, Form::Kind::kOperand, i) == 1) return std::move(syntax);
      return syntax;
    });
    for (const ValueId operand : value.operands) {
      if (--uses_[operand] == 0) written_.erase(operand);
    }
    return written;
  }

  void write(ValueId id) {
    const Value& value = values_[id];
    if (value.form->kind == Form::Kind::kResult) {
      written_[id] = named(results_.at(value.operands[0]).at(value.form->index));
      return;
    }
    Written written = combined(value);
    const auto output = outputs_.find(id);
    const bool is_output = output != outputs_.end();
    if (value.results > 1) {
      Strings& targets = results_[id];
      while (std::ssize(targets) < value.results) targets.push_back(names_.fresh("t"));
      add_step(targets, std::move(written), value.form->text);
    } else if (!value.operands.empty() && (uses_[id] > 1 || (written.text.text.size() > width_ && !is_output))) {
      const std::string target = is_output ? output->second : names_.fresh("t");
      add_step({target}, std::move(written), is_output ? "" : value.form->text);
      written_[id] = named(target);
    } else {
      written_[id] = std::move(written);
    }
  }

  void add_step(const Strings& targets, Written written, const std::string& shown) {
    steps_.texts.push_back(join(targets) + " = " + written.text.text);
    std::size_t next = 0;
    number_nodes(written.syntax, next);
    const std::size_t first = steps_.specs.size();
    steps_.specs.push_back({.number = steps_.texts.size(),
                            .target = {targets[0], place_},
                            .value = {{}, place_, std::move(written.syntax)},
                            .results = targets.size(),
                            .shown = shown});
    for (std::size_t i = 1; i < targets.size(); ++i) {
      ComputeSpec other = steps_.specs[first];
      other.target.value = targets[i];
      other.result = i;
      steps_.specs.push_back(std::move(other));
    }
  }

  const Values& values_;
  Names& names_;
  const Place& place_;
  std::size_t width_ = kWidth;
  std::vector<int> uses_;  // Those that are still to come.
  std::unordered_map<ValueId, Written> written_;
  std::unordered_map<ValueId, std::string> outputs_;
  std::unordered_map<ValueId, Strings> results_;  // The targets of calls with several.
  Steps steps_;
};

}  // namespace

Steps steps_for(const Values& values, const std::vector<NamedValue>& outputs, Names& names, const Place& place) {
  return StepWriter(values, names, place).write(outputs);
}

}  // namespace ferry::detail::lazy
