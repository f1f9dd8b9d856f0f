#include "lazy/lowering.hpp"

#include <algorithm>
#include <memory_resource>
#include <unordered_set>

#include "lazy/part.hpp"
#include "lazy/rules.hpp"
#include "lazy/suspended.hpp"

namespace ferry::detail::lazy {
namespace {

// A value that is wanted in more parts than this is computed whole, or repeated stencils would grow without bound.
constexpr int kMostParts = 8;

using DimSet = std::vector<int>;

void add_dim(DimSet& dims, int dim) {
  if (const auto at = std::ranges::lower_bound(dims, dim); at == dims.end() || *at != dim) dims.insert(at, dim);
}

bool holds(const std::vector<int>& numbers, int number) { return std::ranges::find(numbers, number) != numbers.end(); }

std::vector<int> dims_in(const Ranges& ranges) {
  std::vector<int> dims;
  for (const Range& range : ranges) dims.push_back(range.dim);
  return dims;
}

Forms two_operands() { return {operand_form(0), operand_form(1)}; }

// What lies beyond the ends of an axis. A `fill` is the second operand.
Forms edge_keywords(const std::string& mode, bool has_fill) {
  Forms keywords{keyword_form("mode", word_form(mode))};
  if (has_fill) keywords.push_back(keyword_form("fill", operand_form(1)));
  return keywords;
}

}  // namespace

/// Hashes and compares values by their contents.
struct SameValue {
  const Values* values;

  std::size_t operator()(ValueId id) const {
    std::size_t hash = (*values)[id].form->hash;
    for (const ValueId operand : (*values)[id].operands) hash = (hash * 3) + operand;
    return hash;
  }
  bool operator()(ValueId a, ValueId b) const {
    return (*values)[a].operands == (*values)[b].operands && *(*values)[a].form == *(*values)[b].form;
  }
};

std::string default_dim(int rank, int axis) { return fmt::format("axis{}", rank - axis); }

// GCC 12 destroys some temporaries of a `co_await` twice, so what is awaited here is made from named variables alone.
class Lowering::Walk {
 public:
  explicit Walk(bool has_literals) : has_literals_(has_literals) {}

  OutputNames add_output(std::string_view wanted, const NodePtr& node, const std::optional<Strings>& given,
                         bool is_converted) {
    roots_.push_back(node);
    std::vector<int> dims;
    Ranges ranges;
    OutputNames output;
    for (int axis = 0; axis < node->rank(); ++axis) {
      dims.push_back(given ? names.declare_dim(given->at(axis), node->shape[axis], given->at(axis))
                           : dim_for(*node, axis, dims));
      ranges.push_back({dims.back()});
      output.dims.push_back(name_of_dim(dims.back()));
    }
    output.name = names.fresh(wanted);
    outputs.push_back({output.name, along(value_of({node.get(), ranges}), dims), is_converted});
    return output;
  }

  Names names;
  Values values;
  std::vector<InputPart> inputs;
  std::vector<NamedValue> outputs;

 private:
  /// How a node has been wanted so far.
  struct Wants {
    int parts = 0;
    std::vector<int> whole;  ///< The first dim that all of each axis has had.
  };

  /// A part that is made from all that lies along some axes.
  struct Taking {
    Ranges inner;
    std::vector<int> dims;  ///< Of those axes.
    Ranges taken;           ///< Along them.
  };

  // An output is lowered afresh even if an earlier one has needed it. Stored fingerprints depend on that.
  ValueId value_of(Part root) {
    std::deque<std::pair<Part, Suspended>> stack;
    for (wanted_ = std::move(root);;) {
      Part part = std::move(wanted_);
      if (const auto* input = part.node->as<Input>(); input != nullptr && !input->identity.empty())
        part.node = identities_.try_emplace(input->identity, input).first->second;
      if (const auto* number = part.node->as<Constant>()) {
        answer_ = interned(add({form_of(*number, has_literals_)}));
      } else if (const auto known = known_.find(part); known != known_.end() && !stack.empty()) {
        answer_ = known->second;
      } else {
        Suspended work = lower(part);
        stack.emplace_back(std::move(part), std::move(work));
      }
      for (;; stack.pop_back()) {
        if (stack.empty()) return answer_;
        const std::optional<ValueId> done = stack.back().second.resume();
        if (!done) break;
        known_[std::move(stack.back().first)] = answer_ = interned(*done);
      }
    }
  }

  Suspended::Pause need(const Node& node, const Ranges& ranges) {
    wanted_ = {&node, ranges};
    return Suspended::Pause(answer_);
  }

  ValueId add(Value value) {
    values.push_back(std::move(value));
    return values.size() - 1;
  }

  ValueId interned(ValueId id) {
    const ValueId first = *equal_.insert(id).first;
    if (first != id && id + 1 == values.size()) values.pop_back();
    return first;
  }

  // It has the dims of its operands.
  ValueId add(FormPtr form, std::vector<ValueId> operands) {
    DimSet dims;
    for (const ValueId operand : operands) {
      for (const int dim : values[operand].dims) add_dim(dims, dim);
    }
    return add({std::move(form), std::move(operands), std::move(dims)});
  }

  [[nodiscard]] const std::string& name_of_dim(int dim) const { return names.dims()[dim].name; }

  // Axes of one length and one hint get one dim if they can, so that the job sees what they share.
  int dim_for(const Node& node, int axis, const std::vector<int>& taken) {
    const auto [origin, own] = origin_of(node, axis);
    const Index size = node.shape[axis];
    if (const auto wants = wants_.find(origin); wants != wants_.end() && wants->second.whole[own] != kNoDim) {
      const Names::Dim first = names.dims()[wants->second.whole[own]];
      return names.dim_like(first.name, size, taken, first.shown);
    }
    if (const std::string& hint = node.hints[axis]; !hint.empty()) return names.dim_like(hint, size, taken, hint);
    return names.dim_like(default_dim(node.rank(), axis), size, taken, fmt::format("axis {}", axis - node.rank()));
  }

  // All of a write needs all of the writes beneath it. Their other parts are then taken from that and not computed
  // again, so `y[1:-1] = y[2:] + y[:-2]` in a loop is one value for each round.
  void note_writes_beneath(const Part& part) {
    const auto in_part = [](const Node& node) {
      const auto* write = node.as<Assigned>();
      return write != nullptr && write->value().shape != write->shape ? write : nullptr;
    };
    const auto is_all = [&](const Range& range, Index length) { return range.is_all(length, names); };
    const Assigned* write = in_part(*part.node);
    if (write == nullptr || !std::ranges::equal(part.ranges, write->shape, is_all)) return;
    for (write = in_part(write->base()); write != nullptr; write = in_part(write->base())) {
      if (!wants_.try_emplace(&write->merged(), Wants{kMostParts, dims_in(part.ranges)}).second) return;
    }
  }

  Suspended lower(const Part& part) {
    note_writes_beneath(part);
    if (std::optional<Part> other = behind(part, names)) return lower_as(std::move(*other));
    const Node& node = *part.node;
    Wants& wants = wants_[&node];
    wants.whole.resize(part.ranges.size(), kNoDim);
    Axes cut;
    for (int axis = 0; axis < node.rank(); ++axis) {
      if (!part.ranges[axis].is_all(node.shape[axis], names)) {
        cut.push_back(axis);
      } else if (wants.whole[axis] == kNoDim) {
        wants.whole[axis] = part.ranges[axis].dim;
      }
    }
    wants.parts += cut.empty() ? 0 : 1;
    const auto* input = node.as<Input>();
    const auto* made = node.as<Call>();
    if (input != nullptr && input->takes_slices) cut.clear();
    // One of several results is cut after the call, since only a result is a value.
    if (input == nullptr && (wants.parts <= kMostParts || (made != nullptr && made->results > 1)))
      std::erase_if(cut, [&](int axis) { return made == nullptr || !holds(made->whole, axis); });
    if (!cut.empty()) return lower_by_taking(node, taking(node, part.ranges, cut));
    if (input != nullptr) return lower_input(*input, part.ranges);
    if (made != nullptr) return lower_call(*made, part.ranges);
    if (const auto* padded = node.as<Padded>()) return lower_padded(*padded, part.ranges);
    return lower_joined(dynamic_cast<const Joined&>(node), part.ranges);
  }

  ValueId number(Index given) { return add({number_form(Integer{given}, has_literals_)}); }

  ValueId position(const Range& range) {
    if (range.dim == kNoDim) return number(range.start);
    ValueId id = add({call_form("index", {name_form(name_of_dim(range.dim))}), {}, {range.dim}});
    if (range.step != 1) id = add(operator_form("multiply", two_operands()), {number(range.step), id});
    if (range.start == 0) return id;
    return add(operator_form(range.start > 0 ? "add" : "subtract", two_operands()),
               {id, number(std::abs(range.start))});
  }

  // With at least those dims.
  ValueId along(ValueId id, const std::vector<int>& dims) {
    Forms items;
    for (const int dim : dims) {
      if (!holds(values[id].dims, dim)) items.push_back(name_form(name_of_dim(dim)));
    }
    if (items.empty()) return id;
    items.insert(items.begin(), operand_form(0));
    id = add(call_form("broadcast", std::move(items)), {id});
    for (const int dim : dims) add_dim(values[id].dims, dim);
    return id;
  }

  Taking taking(const Node& node, const Ranges& ranges, const Axes& axes) {
    Taking plan{ranges};
    std::vector<int> taken = dims_in(ranges);
    for (const int axis : axes) {
      const int dim = dim_for(node, axis, taken);
      taken.push_back(dim);
      plan.dims.push_back(dim);
      plan.taken.push_back(std::exchange(plan.inner[axis], {dim}));
    }
    return plan;
  }

  // `whole` is the value of the plan's inner part.
  ValueId taken(ValueId whole, const Taking& plan, const std::string& mode = {}, std::optional<ValueId> fill = {}) {
    Value value{.operands = {along(whole, plan.dims)}};
    value.dims = values[value.operands[0]].dims;
    std::erase_if(value.dims, [&](int dim) { return holds(plan.dims, dim); });
    if (fill) value.operands.push_back(*fill);
    Forms items{operand_form(0)};
    for (std::size_t i = 0; i < plan.dims.size(); ++i) {
      items.push_back(keyword_form(name_of_dim(plan.dims[i]), operand_form(static_cast<int>(value.operands.size()))));
      value.operands.push_back(position(plan.taken[i]));
      if (plan.taken[i].dim != kNoDim) add_dim(value.dims, plan.taken[i].dim);
    }
    if (!mode.empty()) std::ranges::copy(edge_keywords(mode, fill.has_value()), std::back_inserter(items));
    value.form = call_form("take", std::move(items));
    return add(std::move(value));
  }

  Suspended lower_as(Part other) {
    const ValueId value = co_await need(*other.node, other.ranges);
    co_return value;
  }

  Suspended lower_by_taking(const Node& node, Taking plan) {
    const ValueId whole = co_await need(node, plan.inner);
    co_return taken(whole, plan);
  }

  Suspended lower_input(const Input& input, Ranges ranges) { co_return add_input(input, ranges); }

  ValueId add_input(const Input& input, const Ranges& ranges) {
    InputPart part{names.fresh(input.name), std::static_pointer_cast<const Input>(input.shared_from_this())};
    DimSet dims;
    for (int axis = 0; axis < input.rank(); ++axis) {
      const Range& range = ranges[axis];
      part.axes.push_back({range.positions(names), range.dim == kNoDim ? "" : name_of_dim(range.dim),
                           range.is_all(input.shape[axis], names)});
      if (range.dim != kNoDim) add_dim(dims, range.dim);
    }
    return add({name_form(inputs.emplace_back(std::move(part)).name), {}, std::move(dims)});
  }

  // `ranges` grows by the axes that the call removes.
  Suspended lower_call(const Call& node, Ranges ranges) {
    std::vector<ValueId> operands;
    operands.reserve(node.operands.size());
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const Ranges own = ranges_of_operand(node, i, ranges);
      const ValueId value = co_await need(*node.operands[i], own);
      operands.push_back(along(value, dims_needed(node, node.axes[i], ranges)));
    }
    co_return add_call(node, ranges, std::move(operands));
  }

  Ranges ranges_of_operand(const Call& node, std::size_t operand, Ranges& ranges) {
    const Axes& axes = node.axes[operand];
    Ranges own(axes.size());
    for (int i = 0; i < std::ssize(axes); ++i) {
      const int axis = axes[i];
      if (axis == kNoAxis) continue;
      if (axis >= std::ssize(ranges)) ranges.resize(axis + 1);
      if (axis >= node.rank() && ranges[axis].dim == kNoDim)
        ranges[axis].dim = dim_for(*node.operands[operand], i, dims_in(ranges));
      own[i] = ranges[axis];
    }
    return own;
  }

  static std::vector<int> dims_needed(const Call& node, const Axes& axes, const Ranges& ranges) {
    std::vector<int> dims;
    for (const int axis : axes) {
      if (axis >= node.rank() || holds(node.whole, axis)) dims.push_back(ranges[axis].dim);
    }
    return dims;
  }

  ValueId add_call(const Call& node, const Ranges& ranges, std::vector<ValueId> operands) {
    const ValueId id = add(node.form, std::move(operands));
    if (node.role == Call::Role::kElementwise) return id;
    Value value = std::move(values[id]);
    values.pop_back();
    for (const Range& removed : std::span(ranges).subspan(node.rank())) std::erase(value.dims, removed.dim);
    for (const int axis : node.whole) add_dim(value.dims, ranges[axis].dim);
    Forms positions(node.rank());
    for (int axis = 0; axis < node.rank(); ++axis) {
      if (count_of(*node.form, Form::Kind::kPosition, axis) == 0) continue;
      positions[axis] = operand_form(static_cast<int>(value.operands.size()));
      const Value& at = values[value.operands.emplace_back(position(ranges[axis]))];
      if (!at.operands.empty()) positions[axis] = make_form({Form::Kind::kBrackets, {}, 0, {positions[axis]}});
      for (const int dim : at.dims) add_dim(value.dims, dim);
    }
    const std::string found = count_of(*node.form, Form::Kind::kAxis, kFoundAxis) > 0 ? names.fresh("kept") : "";
    const FormPtr named =
        with_dims(node.form, [&](int axis) { return axis == kFoundAxis ? found : name_of_dim(ranges.at(axis).dim); });
    value.form = transformed(named, [&](const FormPtr& part) {
      return part->kind == Form::Kind::kPosition ? positions[part->index] : part;
    });
    value.results = node.results;
    return add(std::move(value));
  }

  // Changes `ranges` for a node that starts at `by` along `axis`, and tells whether they lie inside that.
  bool move_into(const Node& node, Ranges& ranges, int axis, Index by) const {
    ranges[axis].start -= by;
    const Positions at = ranges[axis].positions(names);
    return at.count == 0 || (at.lowest() >= 0 && at.highest() < node.shape[axis]);
  }

  Suspended lower_padded(const Padded& node, Ranges ranges) {
    const Node& base = *node.operands[0];
    if (move_into(base, ranges, node.axis, node.before)) {
      const ValueId inside = co_await need(base, ranges);
      co_return inside;
    }
    std::optional<ValueId> fill;
    if (node.operands.size() > 1) {
      const Ranges none;
      const ValueId given = co_await need(*node.operands[1], none);
      fill = given;
    }
    const Range own = ranges[node.axis];
    ranges[node.axis].start = 0;
    if (ranges[node.axis].is_all(base.shape[node.axis], names)) {
      const ValueId whole = co_await need(base, ranges);
      co_return shifted(whole, own, node.mode, fill);
    }
    ranges[node.axis] = own;
    const Taking plan = taking(base, ranges, Axes(1, node.axis));
    const ValueId whole = co_await need(base, plan.inner);
    co_return taken(whole, plan, node.mode, fill);
  }

  ValueId shifted(ValueId whole, const Range& by, const std::string& mode, std::optional<ValueId> fill) {
    std::vector<ValueId> operands{along(whole, {by.dim})};
    if (fill) operands.push_back(*fill);
    Forms items{operand_form(0), name_form(name_of_dim(by.dim)), number_form(Integer{by.start})};
    std::ranges::copy(edge_keywords(mode, fill.has_value()), std::back_inserter(items));
    return add(call_form("shift", std::move(items)), std::move(operands));
  }

  Suspended lower_joined(const Joined& node, Ranges ranges) {
    const int axis = node.axis;
    const Positions at = ranges[axis].positions(names);
    const Index low = at.count > 0 ? at.lowest() : 0;
    const Index high = at.count > 0 ? at.highest() : 0;
    std::vector<std::pair<Index, ValueId>> pieces;
    Index end = 0;
    for (const NodePtr& piece : node.operands) {
      const Index start = std::exchange(end, end + piece->shape[axis]);
      if (start > high || low >= end) continue;
      Ranges own = ranges;
      const bool is_inside = move_into(*piece, own, axis, start) || end - start == 1;
      if (end - start == 1) own[axis] = Range();
      if (is_inside) {
        const ValueId value = co_await need(*piece, own);
        pieces.emplace_back(start, value);
        continue;
      }
      const Taking plan = taking(*piece, own, Axes(1, axis));
      const ValueId whole = co_await need(*piece, plan.inner);
      pieces.emplace_back(start, taken(whole, plan, "edge"));
    }
    co_return chosen_among(std::move(pieces), ranges[axis]);
  }

  // A balanced tree of choices between pieces, each of which has its start.
  ValueId chosen_among(std::vector<std::pair<Index, ValueId>> pieces, const Range& range) {
    const ValueId at = position(range);
    const FormPtr form = call_form("where", {operator_form("less", two_operands()), operand_form(2), operand_form(3)});
    while (pieces.size() > 1) {
      for (std::size_t i = 0; i < pieces.size(); i += 2) {
        pieces[i / 2] = pieces[i];
        if (i + 1 == pieces.size()) break;
        const ValueId border = add({number_form(Integer{pieces[i + 1].first})});
        pieces[i / 2].second = add(form, {at, border, pieces[i].second, pieces[i + 1].second});
      }
      pieces.resize((pieces.size() + 1) / 2);
    }
    return pieces.at(0).second;
  }

  bool has_literals_;
  Nodes roots_;                                // They keep alive the nodes that the tables point to.
  std::pmr::monotonic_buffer_resource arena_;  // The tables only grow, and may have millions of entries.
  std::pmr::unordered_map<Part, ValueId, PartHash> known_{&arena_};
  std::pmr::unordered_map<const Node*, Wants> wants_{&arena_};
  std::unordered_map<std::string, const Input*> identities_;
  std::pmr::unordered_set<ValueId, SameValue, SameValue> equal_{0, SameValue{&values}, SameValue{&values}, &arena_};
  Part wanted_;         // By the coroutine that has paused.
  ValueId answer_ = 0;  // For the one that is resumed.
};

Lowering::Lowering(bool has_literals) : walk_(std::make_unique<Walk>(has_literals)) {}
Lowering::~Lowering() = default;

void Lowering::declare_dim(const std::string& name, Index size) { walk_->names.declare_dim(name, size, name); }

OutputNames Lowering::add_output(std::string_view name, const NodePtr& node, const std::optional<Strings>& dims,
                                 bool is_converted) {
  return walk_->add_output(name, node, dims, is_converted);
}

Steps Lowering::steps(const Place& place) { return steps_for(walk_->values, walk_->outputs, walk_->names, place); }
const std::vector<Names::Dim>& Lowering::dims() const { return walk_->names.dims(); }
const std::vector<InputPart>& Lowering::inputs() const { return walk_->inputs; }

}  // namespace ferry::detail::lazy
