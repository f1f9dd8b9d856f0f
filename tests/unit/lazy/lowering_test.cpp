#include <boost/test/unit_test.hpp>

#include "lazy/apply.hpp"
#include "lazy/calls.hpp"
#include "lazy/lowering.hpp"

namespace ferry::detail::lazy {
namespace {

NodePtr input_of(const Shape& shape, DType type = DType::kFloat32, const std::string& name = "x") {
  auto node = std::make_shared<Input>(shape, type, Strings(shape.size()), Nodes{});
  node->name = name;
  return node;
}

NodePtr weak_number(const Number& value) {
  return constant(std::holds_alternative<double>(value) ? DType::kFloat64 : DType::kInt64, value, 0, true);
}

NodePtr binary(const std::string& operation, const NodePtr& a, const NodePtr& b) {
  return elementwise(operator_form(operation, {operand_form(0), operand_form(1)}), {a, b});
}

Steps steps_of(const NodePtr& node) {
  Lowering lowering(true);
  lowering.add_output("y", node);
  return lowering.steps({});
}

std::string job_text(const NodePtr& node) { return join(steps_of(node).texts, "; "); }

bool is_same_syntax(const ExprNode& a, const ExprNode& b) {
  return a.type == b.type && a.text == b.text && a.number == b.number &&
         std::ranges::equal(a.operands, b.operands, is_same_syntax);
}

int depth_of(const ExprNode& node) {
  int depth = 0;
  for (const ExprNode& operand : node.operands) depth = std::max(depth, depth_of(operand));
  return depth + 1;
}

BOOST_AUTO_TEST_SUITE(lazy_nodes)

BOOST_AUTO_TEST_CASE(types_are_those_of_numpy) {
  const NodePtr bytes = input_of({3}, DType::kUint8);
  BOOST_TEST(name_of(binary("add", bytes, weak_number(Integer{1}))->type) == "uint8");
  BOOST_TEST(name_of(binary("add", bytes, constant(DType::kInt64, Integer{1}, 0, false))->type) == "int64");
  BOOST_TEST(name_of(binary("multiply", input_of({3}), weak_number(0.5))->type) == "float32");
  BOOST_TEST(name_of(reduction("sum", bytes, {0})->type) == "uint64");
  BOOST_CHECK_THROW(binary("bitwise_and", input_of({3}), bytes), Error);
  BOOST_CHECK_THROW(binary("add", input_of({4}), bytes), Error);
}

BOOST_AUTO_TEST_CASE(a_slice_of_a_result_reaches_the_input) {
  const NodePtr doubled = binary("multiply", input_of({10, 8}), weak_number(Integer{2}));
  Lowering lowering(true);
  lowering.add_output("y", view(doubled, {3}, {{kNoAxis, 7}, {0, 1, 2}}));
  BOOST_TEST(join(lowering.steps({}).texts) == "y = x * 2");
  const std::vector<InputPart::Axis>& axes = lowering.inputs().at(0).axes;
  BOOST_TEST((axes[0].dim.empty() && axes[0].positions.start == 7));
  BOOST_TEST((axes[1].positions.start == 1 && axes[1].positions.step == 2 && axes[1].positions.count == 3));
}

BOOST_AUTO_TEST_CASE(a_slice_along_a_sorted_axis_is_taken_afterwards) {
  const NodePtr sorted = apply("sort", {{.value = input_of({9})}, {.kind = Argument::Kind::kAxis}}).at(0);
  BOOST_TEST(job_text(view(sorted, {2}, {{0, 3}})) == "y = take(sort(x, axis1_2), axis1_2=index(axis1) + 3)");
}

BOOST_AUTO_TEST_CASE(a_reduction_of_windows_is_a_moving_one) {
  const NodePtr slid = windows(input_of({9}), {0}, {3});
  BOOST_TEST(job_text(moving(*reduction("max", slid, {1}))) ==
             "y = take(max(x, axis1_2, window=3), axis1_2=index(axis1) + 1)");
}

BOOST_AUTO_TEST_CASE(equal_work_is_one_step) {
  const NodePtr x = input_of({3});
  const auto shifted = [&] { return binary("add", x, weak_number(1.0)); };
  BOOST_TEST(job_text(binary("multiply", shifted(), shifted())) == "t = x + 1.0; y = t * t");
}

BOOST_AUTO_TEST_CASE(the_text_of_a_step_parses_to_its_nodes) {
  const NodePtr x = input_of({3}, DType::kInt32);
  const FormPtr a = operand_form(0);
  const FormPtr b = operand_form(1);
  const Strings operators{"add", "subtract", "multiply", "power", "bitwise_or", "less", "left_shift"};
  for (const std::string& outer : operators) {
    for (const std::string& inner : operators) {
      const NodePtr operand = binary(inner, x, weak_number(Integer{-2}));
      for (const FormPtr& form : {operator_form(outer, {a, b}), operator_form(outer, {b, a})}) {
        const Steps steps = steps_of(elementwise(call_form("float64", {form}), {operand, x}));
        BOOST_TEST(is_same_syntax(parse_assignment(steps.texts.at(0), {}).second.root, steps.specs[0].value.root),
                   steps.texts[0]);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_long_chain_is_cut_into_shallow_steps_and_freed) {
  constexpr int kLength = 50000;
  const FormPtr negation = operator_form("negative", {operand_form(0)});
  NodePtr node = input_of({3});
  for (int i = 0; i < kLength; ++i) node = elementwise(negation, {node});
  BOOST_TEST(in_order(node).size() == kLength + 1U);
  int operations = 0;
  for (const ComputeSpec& step : steps_of(node).specs) {
    const int depth = depth_of(step.value.root);
    BOOST_TEST(depth < 210);
    operations += depth - 1;
  }
  BOOST_TEST(operations == kLength);
}

BOOST_AUTO_TEST_CASE(a_rule_gives_the_shape_of_each_result) {
  const Nodes blocks = apply("mean", {{.value = input_of({6, 4}, DType::kInt16)},
                                      {.kind = Argument::Kind::kAxis, .number = 0},
                                      {.value = weak_number(Integer{2}), .keyword = "block"},
                                      {.kind = Argument::Kind::kNewAxis, .number = 3, .keyword = "into"}});
  BOOST_TEST(blocks.at(0)->shape == (Shape{3, 4}));
  BOOST_TEST(name_of(blocks[0]->type) == "float64");
  const Nodes both = apply("divmod", {{.value = input_of({5})}, {.value = weak_number(Integer{2})}});
  BOOST_TEST(job_text(binary("add", both.at(0), both.at(1))) == "t, t_2 = divmod(x, 2); y = t + t_2");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace ferry::detail::lazy
