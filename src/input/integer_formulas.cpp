#include "input/integer_formulas.hpp"

#include <cmath>
#include <deque>
#include <unordered_map>

#include "core/promotion.hpp"

namespace ferry::detail {
namespace {

using NodeType = ExprNode::Type;

/// What an operation does with integers.
enum class Effect {
  kOther,
  kBits,        ///< It takes nothing else.
  kCast,        ///< To an integer type.
  kArithmetic,  ///< It gives integers for integers.
  kChoice,
  kMove,       ///< It gives elements of its first operand.
  kReduction,  ///< It gives integers for integers, and NaN for any NaN.
  kComparison,
  kLogic,    ///< It takes truths.
  kCount,    ///< It gives integers or booleans for anything.
  kInexact,  ///< It makes floats of its operands.
};

Effect effect_of(const ExprNode& node) {
  static const auto effects = [] {
    std::map<std::string, Effect> all;
    for (const auto& [effect, names] : std::initializer_list<std::pair<Effect, const char*>>{
             {Effect::kBits, "& | ^ ~ << >> bitwise_and bitwise_or bitwise_xor invert left_shift right_shift"},
             {Effect::kArithmetic,
              "+ - * // % ** add subtract multiply floor_divide remainder mod fmod power pow negative positive "
              "absolute abs sign square minimum maximum clip floor ceil trunc round"},
             {Effect::kChoice, "where"},
             {Effect::kMove, "take shift roll flip broadcast compress"},
             {Effect::kReduction, "min max sum prod"},
             {Effect::kComparison, "== != < <= > >= equal not_equal less less_equal greater greater_equal"},
             {Effect::kLogic, "and or not logical_and logical_or logical_xor logical_not bool any all"},
             {Effect::kCount, "index argmin argmax nanargmin nanargmax argsort searchsorted isinf"},
             {Effect::kInexact,
              "/ divide mean nanmean std nanstd var nanvar median nanmedian quantile nanquantile isnan isfinite "
              "float32 float64 sqrt log log2 log10"}}) {
      for (const std::string& name : split(names, " ")) all[name] = effect;
    }
    return all;
  }();
  if (node.type != NodeType::kUnary && node.type != NodeType::kBinary && node.type != NodeType::kCall)
    return Effect::kOther;
  if (node.operands.empty() || (node.text == "where" && node.operands.size() != 3)) return Effect::kOther;
  if (const auto found = effects.find(node.text); found != effects.end()) return found->second;
  const auto type = find_dtype(node.text);
  return type && is_integer(*type) ? Effect::kCast : Effect::kOther;
}

// The operands whose integers become the node's.
std::span<const ExprNode> passed_on(const ExprNode& node) {
  const std::span operands(node.operands);
  switch (effect_of(node)) {
    case Effect::kBits:
    case Effect::kCast:
    case Effect::kArithmetic:
      return operands;
    case Effect::kChoice:
      return operands.subspan(1);
    case Effect::kMove:
    case Effect::kReduction:
      return operands.first(1);
    default:
      return {};
  }
}

bool is_fill(const ExprNode& operand) { return operand.type == NodeType::kKeyword && operand.text == "fill"; }

ExprNode call_at(const ExprNode& place, std::string function, std::vector<ExprNode> operands) {
  return {
      .type = NodeType::kCall, .text = std::move(function), .operands = std::move(operands), .offset = place.offset};
}

ExprNode without_operands(const ExprNode& node) {
  return {node.type, node.text, node.number, {}, node.offset, node.depth, node.is_literal};
}

}  // namespace

std::optional<Number> constant_in(const ExprNode& node, const Job& job) {
  if (node.type == NodeType::kNumber) return node.number;
  if (const auto param = job.params.find(node.text); node.type == NodeType::kName && param != job.params.end())
    return parse_number(trim(param->second));
  const bool is_negation = node.type == NodeType::kUnary && node.text == "-";
  if (node.operands.size() != 1 || !(is_negation || (node.type == NodeType::kCall && find_dtype(node.text))))
    return std::nullopt;
  const auto number = constant_in(node.operands[0], job);
  return number && is_negation ? std::visit([](auto value) { return Number{-value}; }, *number) : number;
}

void for_each_formula(const std::vector<StepSpec>& steps, const std::function<void(const ComputeSpec&)>& visit) {
  for (const StepSpec& step : steps) {
    if (const auto* repeat = std::get_if<RepeatSpec>(&step)) for_each_formula(repeat->steps, visit);
    if (const auto* compute = std::get_if<ComputeSpec>(&step)) visit(*compute);
  }
}

IntegerFormulas::IntegerFormulas(const Job& job, const std::map<std::string, Input>& inputs,
                                 const std::map<std::string, Unpacked>& unpacked,
                                 const std::map<std::string, bool>& by_kernels)
    : job_(job) {
  Sources sources;
  std::unordered_map<std::string, std::size_t> places;
  const auto add_source = [&](const std::string& name, const ExprNode& node) {
    const auto [place, is_new] = places.try_emplace(name, sources.size());
    if (is_new) sources.push_back({name, {}});
    sources[place->second].second.push_back(&node);
  };
  for_each_formula(job.steps, [&](const ComputeSpec& step) { add_source(step.target.value, step.value.root); });
  std::deque<ExprNode> models;
  std::map<std::string, bool> are_whole = by_kernels;
  for (const ArraySpec& spec : job.arrays) {
    const std::string& name = spec.name.value;
    const auto found = unpacked.find(name);
    if (found != unpacked.end() && !spec.unpack) unpacked_by_default_[name] = found->second.packing;
    if (spec.type) are_whole[name] = !is_inexact(*spec.type) && !spec.is_packed;
    if (spec.role != Role::kInput) {
      if (spec.like && !spec.type)
        add_source(name, models.emplace_back(ExprNode{.type = NodeType::kName, .text = spec.like->value}));
      if (spec.init) add_source(name, spec.init->root);
    } else if (found != unpacked.end() && found->second.is_integral) {
      are_whole[name] = true;
      has_large_ |= found->second.is_large;
      origins_[name] = kMarked | (spec.type ? kTyped : found->second.is_large ? kLarge : 0U);
    } else {
      are_whole.try_emplace(name, !is_inexact(inputs.at(name).source->info().type));
    }
  }
  for (const auto& entry : sources) arrays_.insert(entry.first);
  for (const auto& [name, is_it] : are_whole) {
    arrays_.insert(name);
    if (is_it) whole_.insert(name);
  }
  auto untyped = sources;
  std::erase_if(untyped, [&](const auto& entry) { return are_whole.contains(entry.first); });
  find_whole_arrays(untyped);
  std::erase_if(sources, [&](const auto& entry) {
    return !whole_.contains(entry.first) || by_kernels.contains(entry.first) || inputs.contains(entry.first);
  });
  find_origins(sources);
}

void IntegerFormulas::find_whole_arrays(const Sources& sources) {
  for (const auto& entry : sources) whole_.insert(entry.first);
  for (bool is_changed = true; std::exchange(is_changed, false);) {
    for (const auto& [name, nodes] : sources) {
      if (whole_.contains(name) && !std::ranges::all_of(nodes, [&](const ExprNode* node) { return is_whole(*node); }))
        is_changed = whole_.erase(name) > 0;
    }
  }
}

void IntegerFormulas::find_origins(const Sources& sources) {
  for (bool is_changed = true; std::exchange(is_changed, false);) {
    for (const auto& [name, nodes] : sources) {
      unsigned origin = 0;
      for (const ExprNode* node : nodes) origin |= origin_of(*node);
      if (origin != 0) is_changed |= std::exchange(origins_[name], origin) != origin;
    }
  }
}

bool IntegerFormulas::is_whole(const ExprNode& node) const {
  if (node.type == NodeType::kAttribute) return node.text != "values";
  if (node.type == NodeType::kName && arrays_.contains(node.text)) return whole_.contains(node.text);
  if (node.type == NodeType::kName || node.type == NodeType::kNumber) {
    const auto number = constant_in(node, job_);
    return number ? std::holds_alternative<Integer>(*number)
                  : node.text != "pi" && node.text != "inf" && node.text != "nan";
  }
  const auto is_it = [&](const ExprNode& operand) { return is_whole(operand); };
  switch (effect_of(node)) {
    case Effect::kOther:
      return false;
    case Effect::kInexact:
      return node.text.starts_with("is");
    case Effect::kArithmetic:
    case Effect::kChoice:
    case Effect::kMove:
    case Effect::kReduction:
      return std::ranges::all_of(passed_on(node), is_it) &&
             std::ranges::all_of(node.operands, [&](const ExprNode& o) { return !is_fill(o) || is_it(o.operands[0]); });
    default:
      return true;
  }
}

unsigned IntegerFormulas::origin_of(const ExprNode& node) const {
  return !origins_.empty() && (node.type == NodeType::kName || is_whole(node)) ? origin_of_whole(node) : 0;
}

// Only a cast, or an operation on bits, is whole although what it passes on may not be.
unsigned IntegerFormulas::origin_of_whole(const ExprNode& node) const {
  if (node.type == NodeType::kName) return origins_.contains(node.text) ? origins_.at(node.text) : 0;
  const Effect effect = effect_of(node);
  unsigned origin = 0;
  for (const ExprNode& operand : passed_on(node))
    origin |= effect == Effect::kBits || effect == Effect::kCast ? origin_of(operand) : origin_of_whole(operand);
  return origin;
}

bool IntegerFormulas::is_of_bits(const ExprNode& node) { return effect_of(node) == Effect::kBits; }

ExprNode IntegerFormulas::companion(const ExprNode& name, bool is_mask) {
  const Companion wanted{name.text, is_mask};
  ExprNode result = name;
  result.text = wanted.name();
  if (used_companions_.insert(result.text).second) companions_.push_back(wanted);
  return result;
}

ExprNode IntegerFormulas::rewritten(const ExprNode& node, Form form) {
  const unsigned origin = form == Form::kValue ? 0 : origin_of(node);
  if (node.type == NodeType::kName && origin != 0) {
    const ExprNode name = companion(node, /*is_mask=*/false);
    return form == Form::kWide && (origin & kLarge) == 0 ? call_at(node, "int64", {name}) : name;
  }
  if (node.type == NodeType::kAttribute) return node;
  if (effect_of(node) == Effect::kComparison && node.operands.size() == 2) {
    if (auto test = test_for_a_mark(node)) return std::move(*test);
    if (auto test = exact_comparison(node)) return std::move(*test);
  }
  ExprNode result = without_operands(node);
  for (const ExprNode& operand : node.operands)
    result.operands.push_back(operand_of(node, operand, origin == 0 ? Form::kValue : form));
  return result;
}

ExprNode IntegerFormulas::operand_of(const ExprNode& node, const ExprNode& operand, Form form) {
  if (operand.type == NodeType::kKeyword) return keyword_of(node, operand);
  const Effect effect = effect_of(node);
  if (effect == Effect::kBits) return rewritten(operand, Form::kStored);
  if (effect == Effect::kCast) return rewritten(operand, Form::kExact);
  const bool is_first = &operand == node.operands.data();
  if (effect == Effect::kChoice && is_first) return truth(operand);
  if (effect == Effect::kLogic && (is_first || (node.text != "any" && node.text != "all"))) return truth(operand);
  const bool is_passed_on = std::ranges::any_of(passed_on(node), [&](const ExprNode& o) { return &o == &operand; });
  if (is_passed_on && form != Form::kValue)
    return rewritten(operand, effect == Effect::kArithmetic && form == Form::kExact ? Form::kWide : form);

  // Large integers become floats only for an operation that would round them anyway.
  const bool may_round = is_passed_on || (effect == Effect::kInexact && (is_first || node.type == NodeType::kBinary));
  if (may_round && has_large_ && (origin_of(operand) & kLarge) != 0 && !(is_passed_on && is_whole(node)))
    return filled(operand, double{NAN});
  return value(operand);
}

// Labels and positions take with them which of them are missing.
ExprNode IntegerFormulas::keyword_of(const ExprNode& call, const ExprNode& keyword) {
  const ExprNode& given = keyword.operands[0];
  const bool is_position = (call.text == "take" || call.text == "sel" || call.text == "interp") && !is_fill(keyword);
  ExprNode result = without_operands(keyword);
  if ((is_position || keyword.text == "by") && origin_of(given) != 0) {
    result.operands = {call_at(given, "#marked", {rewritten(given, Form::kExact), missing(given)})};
  } else {
    result.operands = {keyword.text == "where" ? truth(given) : value(given)};
  }
  return result;
}

// NaN is true, and a mask whose mark is 0 means the opposite.
ExprNode IntegerFormulas::truth(const ExprNode& node) {
  if (node.type != NodeType::kName) return value(node);
  const auto input = unpacked_by_default_.find(node.text);
  if (origin_of(node) != 0 || input == unpacked_by_default_.end() || !input->second.is_mark({})) return integers(node);
  return call_at(node, "logical_and", {node, call_at(node, "logical_not", {call_at(node, "isnan", {node})})});
}

// `x == -999` asks what is missing, and NaN would never be equal.
std::optional<ExprNode> IntegerFormulas::test_for_a_mark(const ExprNode& comparison) {
  if (comparison.text != "==" && comparison.text != "!=") return std::nullopt;
  for (const std::size_t side : {0, 1}) {
    const ExprNode& name = comparison.operands[side];
    const auto input = unpacked_by_default_.find(name.text);
    const auto number = constant_in(comparison.operands[1 - side], job_);
    if (name.type != NodeType::kName || input == unpacked_by_default_.end() || !number) continue;
    const Packing& packing = input->second;
    const auto element = to_element(*number, packing.raw);
    // Once values are scaled, another may be equal to the mark.
    const bool is_valid_too = packing.is_scaled() && to_double(*number) == 0;
    if (!element || std::isnan(to_double(*number)) || !packing.is_missing(*element) || is_valid_too) continue;
    if (origin_of(name) != 0) {
      ExprNode result = comparison;
      result.operands[side] = integers(name);
      return result;
    }
    if (!packing.is_mark(*element)) continue;
    const ExprNode test = call_at(comparison, "isnan", {name});
    return comparison.text == "==" ? test : call_at(comparison, "logical_not", {test});
  }
  return std::nullopt;
}

// Of large integers. A missing one compares as NaN does.
std::optional<ExprNode> IntegerFormulas::exact_comparison(const ExprNode& comparison) {
  const ExprNode& a = comparison.operands[0];
  const ExprNode& b = comparison.operands[1];
  if (((origin_of(a) | origin_of(b)) & kLarge) == 0) return std::nullopt;
  ExprNode plain = without_operands(comparison);
  plain.operands = {integers(a), integers(b)};
  const bool is_inequality = comparison.text == "!=" || comparison.text == "not_equal";
  const ExprNode is_missing = call_at(comparison, "logical_or", {missing(a), missing(b)});
  return is_inequality ? call_at(comparison, "logical_or", {plain, is_missing})
                       : call_at(comparison, "logical_and", {plain, call_at(comparison, "logical_not", {is_missing})});
}

ExprNode IntegerFormulas::missing(const ExprNode& node) {
  if (origin_of(node) == 0) return call_at(node, "bool", {{.number = Integer{0}, .offset = node.offset}});
  if (node.type == NodeType::kName) return companion(node, /*is_mask=*/true);
  const std::vector<ExprNode>& operands = node.operands;
  const Effect effect = effect_of(node);
  if (effect == Effect::kChoice)
    return call_at(node, "where", {truth(operands[0]), missing(operands[1]), missing(operands[2])});
  if (effect == Effect::kMove || effect == Effect::kReduction) {
    ExprNode all = missing(operands[0]);
    if (operands[0].type != NodeType::kName) {  // It may lack some of the operand's dims.
      const ExprNode own = integers(operands[0]);
      all = call_at(node, "logical_or", {all, call_at(node, "not_equal", {own, own})});
    }
    ExprNode result = call_at(node, effect == Effect::kMove ? node.text : "any", {all});
    for (const ExprNode& operand : std::span(operands).subspan(1)) {
      if (!is_fill(operand)) result.operands.push_back(operand_of(node, operand, Form::kValue));
    }
    return result;
  }
  std::optional<ExprNode> any;
  for (const ExprNode& operand : operands) {
    if (origin_of(operand) != 0) any = any ? call_at(node, "logical_or", {*any, missing(operand)}) : missing(operand);
  }
  return any.value();
}

ExprNode IntegerFormulas::filled(const ExprNode& node, const Number& fill) {
  return call_at(node, "where", {missing(node), {.number = fill, .offset = node.offset}, integers(node)});
}

}  // namespace ferry::detail
