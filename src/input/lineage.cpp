#include "input/lineage.hpp"

#include <cmath>

#include "core/promotion.hpp"
#include "input/integer_formulas.hpp"

namespace ferry::detail {
namespace {

// A name in a loop can be reached in endless ways.
constexpr int kMostVisits = 16;
// A range that is stretched over more than this is no percentage, and may be that of an integer type.
constexpr double kWidestUsualRange = 101;

enum class Passing {
  kNothing,
  kTruth,     ///< It gives booleans, or counts.
  kRounding,  ///< It gives its operand as a whole number.
  kFloat,     ///< It gives its operand as a float.
  kAny,       ///< It gives elements of any operand.
  kFirst,     ///< It gives elements of its first operand, or its `fill`.
  kAverage,
  kArithmetic,
  kUnits,  ///< It gives other values in the units of its first operand.
};

std::string_view symbol_of(const ExprNode& node) {
  static const std::map<std::string_view, std::string_view> symbols{
      {"add", "+"},      {"subtract", "-"}, {"multiply", "*"},      {"divide", "/"}, {"true_divide", "/"},
      {"negative", "-"}, {"positive", "+"}, {"floor_divide", "//"}, {"power", "**"}};
  const auto found = symbols.find(node.text);
  return found == symbols.end() ? std::string_view(node.text) : found->second;
}

Passing passing_of(const ExprNode& node) {
  static const auto known = [] {
    std::map<std::string, Passing, std::less<>> all;
    for (const auto& [passing, names] : std::initializer_list<std::pair<Passing, const char*>>{
             {Passing::kTruth,
              "== != < <= > >= equal not_equal less less_equal greater greater_equal and or not logical_and logical_or "
              "logical_xor logical_not bool any all isnan isinf isfinite count index"},
             {Passing::kRounding, "rint round floor ceil trunc"},
             {Passing::kAny, "where clip minimum maximum fmin fmax"},
             {Passing::kFirst, "take sel shift roll flip broadcast compress sort min max nanmin nanmax"},
             {Passing::kAverage, "mean nanmean median nanmedian quantile nanquantile interp"},
             {Passing::kUnits, "abs absolute fabs sum nansum cumsum nancumsum std nanstd diff gradient"},
             {Passing::kArithmetic, "+ - * / //"}}) {
      for (const std::string& name : split(names, " ")) all[name] = passing;
    }
    return all;
  }();
  using enum ExprNode::Type;
  if ((node.type != kUnary && node.type != kBinary && node.type != kCall) || node.operands.empty())
    return Passing::kNothing;
  if (const auto found = known.find(symbol_of(node)); found != known.end()) return found->second;
  const auto type = find_dtype(node.text);
  return !type ? Passing::kNothing : is_integer(*type) ? Passing::kRounding : Passing::kFloat;
}

// Without the condition of `where`.
std::span<const ExprNode> choices_of(const ExprNode& node) {
  return std::span(node.operands).subspan(node.text == "where" ? 1 : 0);
}

}  // namespace

/// How a node's values reach the output.
struct Lineages::Path {
  const ExprNode* node = nullptr;
  // The output is `slope * node + intercept`, but for rounding and other terms. The slope is NaN if it is not.
  double slope = 1;
  double intercept = 0;
  bool is_copied = true;
  bool keeps_marks = true;     ///< They are copied or averaged.
  bool keeps_rounding = true;  ///< That, or combined with whole numbers.
  bool keeps_integers = true;  ///< Integers would still be integers.
  int ranges = 0;              ///< The slope is also multiplied by the data's range to this power.
  bool is_arithmetic = true;   ///< No function lies between but sums, products and what keeps units.

  [[nodiscard]] Path to(const ExprNode& next) const {
    Path path = *this;
    path.node = &next;
    return path;
  }
  [[nodiscard]] Path changed(const ExprNode& next) const {
    return {&next, slope, intercept, false, false, false, false, ranges, is_arithmetic};
  }
};

struct Lineages::Search {
  const ArraySpec& output;
  double scale;
  double offset;
  Lineage found;
  std::vector<Path> left;
  std::map<std::tuple<std::string, bool, bool, bool, bool>, int> visits;

  void note(std::string sign) {
    if (found.sign_of_packing.empty()) found.sign_of_packing = std::move(sign);
  }

  // Half a step may be added, for a cast to round. A job may also subtract another offset, from values in other units.
  [[nodiscard]] bool packs(const Path& path) const {
    const auto has = [&](double intercept) {
      return std::abs(path.intercept - intercept) <= (scale == 1 ? 0 : 0.5) + (1e-6 * std::abs(intercept));
    };
    // People round a scale when they write it, as in `x * 333.3` for 0.003.
    const double slack = 1e-6 + std::min(0.01, std::abs(scale - 1) / 2);
    return (scale != 1 || offset != 0) && std::abs((path.slope * scale) - 1) <= slack &&
           (has(-offset / scale) || has(0.5 - (offset / scale)) || (scale != 1 && has(0)));
  }
};

Lineages::Lineages(const Job& job, const std::map<std::string, Input>& inputs, const Inputs& all,
                   const std::set<std::string>& by_kernels)
    : job_(job), inputs_(inputs), all_(all), by_kernels_(by_kernels) {
  for (const ArraySpec& spec : job.arrays) {
    const std::string& name = spec.name.value;
    specs_[name] = &spec;
    const auto has = [&](const char* key) { return find_attribute(spec.attributes, key) != nullptr; };
    if (!factors_ && !spec.pack && (has("scale_factor") || has("add_offset")))
      factors_.emplace(job, inputs, all, by_kernels);
    if (spec.init) sources_[name].push_back(&spec.init->root);
    if (spec.values && spec.values->numbers.size() == 1) constants_[name] = to_double(spec.values->numbers[0].value);
    if (inputs.contains(name) && !is_inexact(spec.type.value_or(inputs.at(name).source->info().type)))
      wholes_.insert(name);
  }
  for_each_formula(job.steps,
                   [&](const ComputeSpec& step) { sources_[step.target.value].push_back(&step.value.root); });
  for_each_formula(job.steps, [&](const ComputeSpec& step) {
    const std::string& name = step.target.value;
    if (sources_.at(name).size() > 1 || by_kernels.contains(name)) return;
    if (const auto number = constant(step.value.root)) constants_[name] = *number;
    if (is_whole(step.value.root)) wholes_.insert(name);
    folded_.clear();
  });
}

Packing Lineages::packing_of(const std::string& input) const {
  if (const auto found = all_.unpacked.find(input); found != all_.unpacked.end()) return found->second.packing;
  const auto origin = all_.origins.find(input);
  if (origin == all_.origins.end()) return {};
  return detail::packing_of({.source = inputs_.at(input).source, .attributes = origin->second.attributes});
}

std::optional<double> Lineages::constant(const ExprNode& node) const {
  if (node.operands.empty()) return folded(node);
  if (const auto known = folded_.find(&node); known != folded_.end()) return known->second;
  return folded_[&node] = folded(node);
}

std::optional<double> Lineages::folded(const ExprNode& node) const {
  if (const auto number = constant_in(node, job_)) return to_double(*number);
  if (node.type == ExprNode::Type::kName) {
    if (node.text == "nan" && !specs_.contains("nan") && !sources_.contains("nan")) return NAN;
    const auto found = constants_.find(node.text);
    return found == constants_.end() ? std::nullopt : std::optional(found->second);
  }
  const Passing passing = passing_of(node);
  const std::string_view symbol = symbol_of(node);
  if (node.operands.empty() || (passing != Passing::kArithmetic && passing != Passing::kFloat && symbol != "**"))
    return std::nullopt;
  const auto a = constant(node.operands[0]);
  if (!a || node.operands.size() == 1) return a && symbol == "-" ? std::optional(-*a) : a;
  const auto b = constant(node.operands[1]);
  if (!b) return std::nullopt;
  if (symbol == "+" || symbol == "-") return symbol == "+" ? *a + *b : *a - *b;
  if (symbol == "*" || symbol == "**") return symbol == "*" ? *a * *b : std::pow(*a, *b);
  return symbol == "/" ? *a / *b : std::floor(*a / *b);
}

bool Lineages::is_whole(const ExprNode& node) const {
  if (const auto number = constant(node)) return std::isnan(*number) || *number == std::trunc(*number);
  const auto are_whole = [&](std::span<const ExprNode> nodes) {
    return std::ranges::all_of(nodes, [&](const ExprNode& operand) { return is_whole(operand); });
  };
  switch (passing_of(node)) {
    case Passing::kTruth:
    case Passing::kRounding:
      return true;
    case Passing::kAny:
      return are_whole(choices_of(node));
    case Passing::kFloat:
    case Passing::kFirst:
      return is_whole(node.operands[0]);
    case Passing::kArithmetic:
      return symbol_of(node) == "//" || (symbol_of(node) != "/" && are_whole(node.operands));
    default:
      return node.type == ExprNode::Type::kName && wholes_.contains(node.text);
  }
}

void Lineages::follow_input(const ArraySpec& input, const Path& path, Lineage& found) const {
  const std::string& name = input.name.value;
  if (path.keeps_marks) found.inputs.insert(name);
  const bool is_stored = input.unpack == false;
  found.uses_stored_values |= is_stored;
  if (!found.sign_of_packing.empty()) return;
  const auto unpacked = all_.unpacked.find(name);
  if (is_stored && packing_of(name).is_scaled()) {
    found.sign_of_packing = fmt::format("they come from '{}', which is packed and has 'unpack: false'", name);
  } else if (path.keeps_integers &&
             (wholes_.contains(name) || (unpacked != all_.unpacked.end() && unpacked->second.is_integral))) {
    found.sign_of_packing = fmt::format("they come from the integers of '{}'", name);
  }
}

void Lineages::follow_name(const Path& path, Search& search) const {
  const std::string& name = path.node->text;
  const ArraySpec* spec = specs_.contains(name) ? specs_.at(name) : nullptr;
  if (spec != nullptr && spec->role == Role::kInput) return follow_input(*spec, path, search.found);
  const bool is_scaled = search.scale != 1 || search.offset != 0;
  const bool may_pack = is_scaled && !std::isnan(path.slope);
  const int visits = ++search.visits[{name, path.keeps_marks, path.keeps_rounding, path.is_arithmetic, may_pack}];
  if (visits > (may_pack ? kMostVisits : 1)) return;
  if (by_kernels_.contains(name)) {
    search.found.is_copy = false;
    search.found.has_kernel |= path.keeps_marks;
    if (path.keeps_rounding) search.note("they come from a kernel or a function");
    if (is_scaled && path.is_arithmetic)
      search.note(fmt::format("they are computed with '{}', which comes from a kernel or a function", name));
  }
  if (spec != nullptr && spec != &search.output && spec->type && is_integer(*spec->type) && !spec->is_packed &&
      path.keeps_rounding)
    search.note(fmt::format("they come from the integers of '{}'", name));
  if (!sources_.contains(name)) return;
  for (const ExprNode* source : sources_.at(name)) search.left.push_back(path.to(*source));
}

void Lineages::follow_arithmetic(const Path& path, std::string_view symbol, Search& search) const {
  const std::vector<ExprNode>& operands = path.node->operands;
  if (symbol == "//" && path.keeps_rounding) search.note("its formula rounds them, with //");
  const bool is_quotient = symbol == "/" || symbol == "//";
  for (std::size_t i = 0; i < std::min<std::size_t>(operands.size(), 2); ++i) {
    const ExprNode* other = operands.size() == 1 ? nullptr : &operands[1 - i];
    std::optional<double> number = other == nullptr ? std::nullopt : constant(*other);
    const std::optional<Factor> factor = number || other == nullptr || !factors_ ? std::nullopt : factors_->of(*other);
    const int ranges = factor ? factor->ranges : 0;
    if (factor && (ranges == 0 || is_quotient || symbol == "*")) number = factor->value;
    Path next = path.changed(operands[i]);
    if (path.keeps_rounding && !is_quotient && (other == nullptr || is_whole(*other))) {
      next.keeps_rounding = true;
      const auto literal = other == nullptr ? std::nullopt : constant_in(*other, job_);
      next.keeps_integers = path.keeps_integers && !(literal && std::holds_alternative<double>(*literal));
    }
    if (is_quotient) {
      next.slope = i == 1 ? NAN : path.slope / number.value_or(1);
      next.ranges -= ranges;
    } else if (symbol == "*") {
      next.slope *= number.value_or(1);
      next.ranges += ranges;
    } else {
      const bool is_minus = symbol == "-";
      if (is_minus && i + 1 == operands.size()) next.slope = -path.slope;
      next.intercept += path.slope * number.value_or(0) * (is_minus && i == 0 ? -1 : 1);
    }
    search.left.push_back(next);
  }
}

void Lineages::follow(const Path& path, Search& search) const {
  const ExprNode& node = *path.node;
  search.found.is_copy &= path.is_copied;
  if (const auto number = constant(node)) {
    if (path.keeps_marks) search.found.constants.push_back(*number);
    return;
  }
  if (search.packs(path)) search.note("its formula applies that scale or offset");
  if (search.scale != 1 && path.ranges < 0 && std::abs(path.slope) > kWidestUsualRange)
    search.note("its formula computes a scale from their range");
  if (node.type == ExprNode::Type::kName) return follow_name(path, search);
  Path next = path;
  switch (passing_of(node)) {
    case Passing::kArithmetic:
      return follow_arithmetic(path, symbol_of(node), search);
    case Passing::kAny:
      for (const ExprNode& operand : choices_of(node)) search.left.push_back(path.to(operand));
      return;
    case Passing::kRounding:
      if (path.keeps_rounding) search.note(fmt::format("its formula rounds them, with {}", node.text));
      break;
    case Passing::kFloat:
      next.keeps_integers = false;
      break;
    case Passing::kAverage:
      next.is_copied = next.keeps_integers = false;
      break;
    case Passing::kFirst:
      break;
    case Passing::kUnits:
      search.found.is_copy = false;
      next = path.changed(node);
      break;
    case Passing::kTruth:
      search.found.is_copy = false;
      return;
    case Passing::kNothing:
      search.found.is_copy = false;
      next.slope = NAN;
      next.is_arithmetic = false;
      if (node.type == ExprNode::Type::kAttribute) return;
      for (const ExprNode& operand : node.operands) search.left.push_back(next.changed(operand));
      return;
  }
  search.left.push_back(next.to(node.operands[0]));
  for (const ExprNode& operand : node.operands) {
    if (operand.type == ExprNode::Type::kKeyword && operand.text == "fill")
      search.left.push_back(next.to(operand.operands[0]));
  }
}

Lineage Lineages::of(const ArraySpec& output, double scale, double offset) const {
  const ExprNode root{.type = ExprNode::Type::kName, .text = output.name.value};
  Search search{.output = output, .scale = scale, .offset = offset};
  follow_name({&root}, search);
  while (!search.left.empty()) {
    const Path path = search.left.back();
    search.left.pop_back();
    follow(path, search);
  }
  return std::move(search.found);
}

}  // namespace ferry::detail
