#include "lazy/rules.hpp"

#include <unordered_map>

#include "bind/translate.hpp"
#include "core/promotion.hpp"

namespace ferry::detail::lazy {
namespace {

/// All that `type_of` depends on.
struct Question {
  FormPtr form;
  std::vector<int> operands;  // Each one's type, its weakness, and its axes.
  int rank = 0;

  bool operator==(const Question& other) const {
    return *form == *other.form && rank == other.rank && operands == other.operands;
  }
};

struct QuestionHash {
  std::size_t operator()(const Question& question) const {
    std::size_t hash = question.form->hash;
    for (const int number : question.operands) hash = mixed(hash, number);
    return hash;
  }
};

bool is_weak_number(const Node& node) { return node.as<Constant>() != nullptr && node.as<Constant>()->is_weak; }

std::string axis_in_words(int axis) { return fmt::format("axis {}", axis); }

}  // namespace

FormPtr form_of(const Constant& constant, bool is_literal) {
  FormPtr form = constant.type == DType::kBool ? name_form(to_double(constant.real) != 0 ? "true" : "false")
                                               : number_form(constant.real, is_literal);
  if (is_complex(constant.type)) form = call_form("complex", {form, number_form(constant.imaginary, is_literal)});
  return constant.is_weak ? form : call_form(std::string(name_of(constant.type)), {form});
}

std::vector<Typed> results_of(const FormPtr& form, const Nodes& operands, const std::vector<Axes>& axes,
                              const Shape& lengths) {
  Program program;
  for (int axis = 0; axis < std::ssize(lengths); ++axis) program.dims.push_back({axis_in_words(axis), lengths[axis]});
  std::vector<ExprNode> leaves;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (const auto* number = operands[i]->as<Constant>()) {
      leaves.push_back(syntax_of(*form_of(*number, true), {}));
      continue;
    }
    Array array{.spec = {.name = {fmt::format("operand {}", i + 1)}}, .type = operands[i]->type};
    for (const int axis : axes[i]) {
      if (axis != kNoAxis) array.dims.push_back(axis);
    }
    array.shape = program.shape_of(array.dims);
    leaves.push_back({.type = ExprNode::Type::kName, .text = array.name()});
    program.arrays.push_back(std::move(array));
  }
  const Expr expr{.root = syntax_of(*with_dims(form, axis_in_words), [&](int i) { return leaves.at(i); })};
  Graph graph(program);
  const std::map<ArrayId, TermId> assigned;
  std::vector<Typed> results;
  for (const TermId id : Translator(graph, expr, assigned).terms(expr.root)) {
    Typed& result = results.emplace_back(Typed{graph[id].type});
    for (const DimId dim : graph[id].dims) {
      if (dim >= lengths.size()) refuse({}, "{} makes an axis, so it needs a new one as an argument", form->text);
      result.axes.push_back(static_cast<int>(dim));
    }
  }
  return results;
}

DType type_of(const FormPtr& form, const Nodes& operands, const std::vector<Axes>& axes, int rank) {
  constexpr std::size_t kMostAnswers = 4096;
  constexpr int kWeak = -2;
  constexpr int kStrong = -3;
  // Each thread has its own, so that a forked child finds no lock held.
  thread_local std::unordered_map<Question, DType, QuestionHash> answers;
  Question question{form, {}, rank};
  question.operands.reserve(2 * operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    question.operands.push_back(static_cast<int>(operands[i]->type));
    if (!axes.empty()) question.operands.insert(question.operands.end(), axes[i].begin(), axes[i].end());
    question.operands.push_back(is_weak_number(*operands[i]) ? kWeak : kStrong);
  }
  if (const auto known = answers.find(question); known != answers.end()) return known->second;

  Nodes samples;
  for (const NodePtr& operand : operands) {
    const Number one = is_inexact(operand->type) ? Number{1.0} : Number{Integer{1}};
    samples.push_back(is_weak_number(*operand) ? constant(operand->type, one, 1, true)
                                               : std::make_shared<Input>(Shape{}, operand->type, Strings{}, Nodes{}));
  }
  for (const Axes& own : axes) {
    for (const int axis : own) rank = std::max(rank, axis + 1);
  }
  const auto results =
      results_of(form, samples, axes.empty() ? std::vector<Axes>(operands.size()) : axes, Shape(rank, 2));
  if (results.size() != 1) refuse({}, "{} has {} results, and one is needed here", form->text, results.size());
  if (answers.size() >= kMostAnswers) answers.clear();
  return answers[std::move(question)] = results[0].type;
}

}  // namespace ferry::detail::lazy
