#include "input/condition.hpp"

#include <cmath>

#include "bind/translate.hpp"
#include "io/selection.hpp"
#include "ops/algorithms/totals.hpp"
#include "ops/conversion.hpp"
#include "ops/host_evaluation.hpp"

namespace ferry::detail {
namespace {

// Their totals are one number, which merges with a value as it does with another total.
bool is_plain_reduction(const std::string& name) {
  static const Strings names = split("sum prod mean min max any all count nansum nanmean nanmin nanmax", " ");
  return std::ranges::count(names, name) > 0;
}

}  // namespace

std::string column_name(const ExprNode& node) {
  return node.type == ExprNode::Type::kAttribute ? node.operands[0].text + "." + node.text : node.text;
}

class Condition::Reader final : public Translator {
 public:
  Reader(Condition& condition, const Lookup& numbers, const std::map<ArrayId, TermId>& none)
      : Translator(condition.graph_, condition.expr_, none), condition_(condition), numbers_(numbers) {}

 private:
  TermId name(const ExprNode& node) override {
    if (const auto column = program_.find_array(column_name(node))) return graph_.load(*column);
    const Number value = numbers_(expr_, node);
    if (node.type == ExprNode::Type::kAttribute) return ops::python_number(graph_, value, false);  // The dim's total.
    return ops::python_number(graph_, value, true,
                              !program_.params.contains(node.text) && std::holds_alternative<Integer>(value));
  }

  TermId operation(const ExprNode& node) override {
    condition_.has_corrected_nan_rule_ |= node.text == "//";
    return Translator::operation(node);
  }

  TermId call(const ExprNode& node) override {
    const std::string& function = node.text;
    condition_.has_corrected_nan_rule_ |= function == "minimum" || function == "maximum";
    if (ops::find_operation(function).is_elementwise || function == "index") return Translator::call(node);
    const auto is_keyword = [](const ExprNode& operand) { return operand.type == ExprNode::Type::kKeyword; };
    if (!is_plain_reduction(function) || std::ranges::any_of(node.operands, is_keyword)) {
      fail(
          "a slice's condition is evaluated while planning, which can do only elementwise functions, index, and totals "
          "such as sum, mean, min and max over the whole dim. For this {}, use compress in a compute step",
          function);
    }
    return Translator::call(node);
  }

  Condition& condition_;
  const Lookup& numbers_;
};

Condition::Condition(const Expr& expr, const Columns& columns, const std::string& dim, Index size,
                     const Lookup& numbers, const std::map<std::string, std::string, std::less<>>& params)
    : expr_(expr), size_(size) {
  program_.params = params;
  program_.dims = {{.name = dim, .size = size}};
  for (const auto& [name, source] : columns) {
    const Shape& shape = source->info().shape;
    program_.arrays.push_back(
        {.spec = {.name = {name}}, .type = source->info().type, .dims = Dims(shape.size(), 0), .shape = shape});
    sources_.push_back(source);
  }
  root_ = Reader(*this, numbers, {}).term(expr.root);
  if (graph_[root_].dims.empty())
    refuse(expr.place, "a condition needs a value for each index of '{}', and '{}' is just one", dim, expr.source);
}

// In blocks of rows, so that memory does not grow with them.
bool Condition::for_each_row(TermId term, const Totals& totals, const CancelToken& cancel,
                             const std::function<void(Index, const Number&)>& visit) const {
  ops::HostEvaluator evaluator = blame(expr_.place, [&] { return ops::HostEvaluator(graph_, {term}); });
  Index block = Index{1} << 18U;
  std::map<ArrayId, Bytes> data;
  for (const TermId id : graph_.closure({term})) {
    const Term& part = graph_[id];
    if (part.form != Term::Form::kLoad || part.dims.empty() || !data.try_emplace(part.array).second) continue;
    if (const Shape& chunk = sources_[part.array]->info().chunk; !chunk.empty()) block = round_up(block, chunk[0]);
  }

  bool has_non_finite = false;
  Index row = 0;
  const std::function<Number(TermId)> element = [&](TermId id) -> Number {
    const Term& leaf = graph_[id];
    if (leaf.form == Term::Form::kIndex) return Integer{row};
    if (leaf.dims.empty()) return totals.at(id);
    const Number value = number_at(data.at(leaf.array).data(), leaf.type, static_cast<std::size_t>(row % block));
    has_non_finite |= !std::isfinite(to_double(value));
    return value;
  };
  for (const Index rows = graph_.size_of(graph_[term].dims); row < rows; ++row) {
    if (row % block == 0) {
      if (row > 0) cancel.throw_if_requested();
      const Picks part{row, 1, std::min(block, rows - row)};
      for (auto& column : data)
        column.second = blame(expr_.place, [&] { return read_all(*selected(sources_[column.first], {part})); });
    }
    evaluator.evaluate(element);
    visit(row, evaluator[term]);
  }
  return has_non_finite;
}

FoundRows Condition::matches(const CancelToken& cancel) const {
  Totals totals;
  Terms parts;
  graph_.walk({&root_, 1}, [&](TermId id) {
    parts.push_back(id);
    return Graph::Next::kOperandsAndNode;
  });
  std::ranges::sort(parts);
  for (const TermId id : parts) {
    const Term& term = graph_[id];
    if (term.form == Term::Form::kLoad && term.dims.empty())
      totals[id] = blame(expr_.place, [&] { return numbers_of(*sources_[term.array])[0]; });
    if (term.form != Term::Form::kResult) continue;
    if (!ops::is_reduction(graph_, id)) refuse(expr_.place, "only elementwise functions and totals can be used here");
    const HeavyNode& node = graph_.node_of(id);
    const Reducer& reducer = *node.attributes.reducer;
    Element total = reducer.identity(term.type);
    for_each_row(node.operands[0], totals, cancel, [&](Index, const Number& value) {
      reducer.merge(term.type, total.bytes.data(), to_element(value, term.type).value().bytes.data(),
                    size_of(term.type));
    });
    totals[id] = to_number(total, term.type);
  }
  std::vector<std::uint64_t> words(static_cast<std::size_t>(ceil_div(size_, Mask::kWordBits)));
  const bool has_non_finite = for_each_row(root_, totals, cancel, [&](Index row, const Number& value) {
    if (to_double(value) != 0) words[row / Mask::kWordBits] |= std::uint64_t{1} << (row % Mask::kWordBits);
  });
  return {std::make_shared<Mask>(std::move(words)), has_non_finite};
}

}  // namespace ferry::detail
