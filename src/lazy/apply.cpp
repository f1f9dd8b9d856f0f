#include "lazy/apply.hpp"

#include <algorithm>

#include "lazy/calls.hpp"
#include "lazy/rules.hpp"
#include "ops/registry.hpp"

namespace ferry::detail::lazy {
namespace {

class Application {
 public:
  Application(const ops::Operation& operation, const std::vector<Argument>& arguments) : operation_(operation) {
    for (const Argument& argument : arguments) gather_values(argument);
    line_up();
    Forms items;
    for (const Argument& argument : arguments) items.push_back(form_for(argument));
    std::ranges::stable_partition(items, [](const FormPtr& item) {
      return item->kind != Form::Kind::kKeyword && item->kind != Form::Kind::kAxisKeyword;
    });
    form_ = call_form(operation.name, std::move(items));
  }

  [[nodiscard]] Nodes results() const {
    std::vector<Typed> typed = results_of(form_, operands_, axes_, lengths_);
    Axes all;
    for (Typed& result : typed) {
      put_in_order(result.axes);
      std::ranges::copy_if(result.axes, std::back_inserter(all),
                           [&](int axis) { return std::ranges::count(all, axis) == 0; });
    }
    const Axes numbers = renumbered(all);
    const FormPtr form = transformed(form_, [&](const FormPtr& part) {
      if (part->kind != Form::Kind::kAxis && part->kind != Form::Kind::kAxisKeyword) return part;
      if (part->index >= given_axes_ && numbers[part->index] >= std::ssize(all))
        refuse({}, "no result of {} has the new axis", operation_.name);
      return make_form({part->kind, {}, numbers[part->index], part->items});
    });
    std::vector<LinedUp> operands;
    for (std::size_t i = 0; i < operands_.size(); ++i) operands.emplace_back(operands_[i], through(axes_[i], numbers));
    const std::shared_ptr<Call> made = with_axes(form, all, operands, typed[0].type);
    if (typed.size() == 1) return {made};
    made->results = static_cast<int>(typed.size());
    Nodes nodes;
    for (int i = 0; i < made->results; ++i) {
      const std::vector<LinedUp> of_all{{made, through(all, renumbered(typed[i].axes))}};
      nodes.push_back(
          with_axes(make_form({Form::Kind::kResult, operation_.name, i}), typed[i].axes, of_all, typed[i].type));
    }
    return nodes;
  }

 private:
  void gather_values(const Argument& argument) {
    if (argument.kind == Argument::Kind::kValue) values_.push_back(&argument);
    for (const Argument& item : argument.items) gather_values(item);
  }

  void line_up() {
    constexpr Index kUnknown = -1;
    Nodes broadcast;
    for (const Argument* given : values_) {
      if (!given->axes) broadcast.push_back(given->value);
    }
    const Shape common = lengths_ = common_shape(broadcast, operation_.name);
    for (const Argument* given : values_) {
      const Shape& shape = operands_.emplace_back(given->value)->shape;
      const Axes& axes = axes_.emplace_back(given->axes ? *given->axes : lined_up(shape, common));
      if (!given->axes) continue;
      const auto is_wrong = [&](int axis) {
        return axis < 0 || axis >= static_cast<int>(kMaxArrayDims) || std::ranges::count(axes, axis) > 1;
      };
      if (axes.size() != shape.size() || std::ranges::any_of(axes, is_wrong))
        refuse({}, "({}) are not different axes for the shape ({})", fmt::join(axes, ", "), fmt::join(shape, ", "));
      for (std::size_t i = 0; i < axes.size(); ++i) {
        if (axes[i] >= std::ssize(lengths_)) lengths_.resize(axes[i] + 1, kUnknown);
        if (const Index before = std::exchange(lengths_[axes[i]], shape[i]); before != kUnknown && before != shape[i])
          refuse({}, "axis {} of {} has both the lengths {} and {}", axes[i], operation_.name, before, shape[i]);
      }
    }
    if (const auto gap = std::ranges::find(lengths_, kUnknown); gap != lengths_.end())
      refuse({}, "no operand of {} has the axis {}", operation_.name, gap - lengths_.begin());
    given_axes_ = static_cast<int>(lengths_.size());
  }

  [[nodiscard]] int checked(Index axis) const {
    if (axis < -given_axes_ || axis >= given_axes_)
      refuse({}, "there is no axis {}; the operands of {} have {}", axis, operation_.name, given_axes_);
    return static_cast<int>(axis < 0 ? axis + given_axes_ : axis);
  }

  FormPtr form_for(const Argument& argument) {
    FormPtr form = unnamed_form_for(argument);
    if (argument.keyword_axis)
      return make_form({Form::Kind::kAxisKeyword, {}, checked(*argument.keyword_axis), {form}});
    if (argument.keyword.empty()) return form;
    if (!is_identifier(argument.keyword)) refuse({}, "'{}' cannot be a keyword", argument.keyword);
    return keyword_form(argument.keyword, std::move(form));
  }

  FormPtr unnamed_form_for(const Argument& argument) {
    switch (argument.kind) {
      case Argument::Kind::kValue:
        return operand_form(static_cast<int>(std::ranges::find(values_, &argument) - values_.begin()));
      case Argument::Kind::kAxis:
        return axis_form(checked(argument.number));
      case Argument::Kind::kNewAxis:
        if (argument.number < 0) refuse({}, "a new axis cannot have the length {}", argument.number);
        lengths_.push_back(argument.number);
        return axis_form(static_cast<int>(lengths_.size()) - 1);
      case Argument::Kind::kWord:
        if (argument.word.find('"') != std::string::npos) refuse({}, "a word cannot hold a double quote");
        return word_form(argument.word);
      case Argument::Kind::kTuple:
        break;
    }
    Forms items;
    for (const Argument& item : argument.items) items.push_back(unnamed_form_for(item));
    if (items.empty()) refuse({}, "{} takes no empty tuple", operation_.name);
    return make_form({Form::Kind::kTuple, {}, 0, std::move(items)});
  }

  // A rule orders dims as they first appear, and NumPy as they broadcast.
  void put_in_order(Axes& axes) const {
    Axes given;
    std::ranges::copy_if(axes, std::back_inserter(given), [&](int axis) { return axis < given_axes_; });
    std::ranges::sort(given);
    auto next = given.begin();
    for (int& axis : axes) axis = axis < given_axes_ ? *next++ : axis;
  }

  // For each of the call's axes, its number if those of `result` come first.
  [[nodiscard]] Axes renumbered(const Axes& result) const {
    Axes numbers(lengths_.size(), kNoAxis);
    int next = 0;
    for (const int axis : result) numbers[axis] = next++;
    for (int& number : numbers) number = number == kNoAxis ? next++ : number;
    return numbers;
  }

  static Axes through(Axes axes, const Axes& numbers) {
    for (int& axis : axes) axis = axis == kNoAxis ? axis : numbers[axis];
    return axes;
  }

  // Only an elementwise operation says that a part of its result needs no more than that part of its operands.
  [[nodiscard]] std::shared_ptr<Call> with_axes(FormPtr form, const Axes& axes, const std::vector<LinedUp>& operands,
                                                DType type) const {
    Shape shape;
    Axes whole;
    for (const int axis : axes) {
      if (!operation_.is_elementwise) whole.push_back(static_cast<int>(shape.size()));
      shape.push_back(lengths_[axis]);
    }
    return call(std::move(form), std::move(shape), operands, std::move(whole), type);
  }

  const ops::Operation& operation_;
  std::vector<const Argument*> values_;
  Nodes operands_;
  std::vector<Axes> axes_;
  Shape lengths_;  // Of the operands' axes, and then of the new ones.
  int given_axes_ = 0;
  FormPtr form_;
};

}  // namespace

Nodes apply(const std::string& operation, const std::vector<Argument>& arguments) {
  if (!is_identifier(operation)) refuse({}, "'{}' is not a function's name", operation);
  return Application(ops::find_operation(operation), arguments).results();
}

}  // namespace ferry::detail::lazy
