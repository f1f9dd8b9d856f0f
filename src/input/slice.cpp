#include "expr/evaluate.hpp"
#include "input/input.hpp"
#include "store/selection.hpp"

namespace ferry {
namespace {

class Slicer {
 public:
  Slicer(const Job& job, const std::map<std::string, Input>& inputs, std::set<std::string>& in_conditions,
         const Name& dim, Index size)
      : job_(job), inputs_(inputs), in_conditions_(in_conditions), dim_(dim), size_(size) {}

  Picks picks(const Name& text) {
    if (text.value.find(':') != std::string::npos) return range(text);
    Expr expr = parse_expr(text.value, text.place);
    for_each_name(expr.root, [&](const ExprNode& node) { load(expr, node); });
    if (!columns_.empty()) {
      read_as_numpy(expr.root);
      return matches(expr);
    }
    const Index index = whole(expr);
    if (index < -size_ || index >= size_)
      refuse(text.place, "the index {} is outside '{}', which has the size {}", index, dim_.value, size_);
    return {index < 0 ? index + size_ : index, 1, 1, {}, true};
  }

 private:
  struct Column {
    DType type;
    Bytes data;
  };

  [[nodiscard]] Lookup scope(Index row) const {
    return [this, row](const Expr& expr, const ExprNode& node) -> Number {
      if (const auto column = columns_.find(node.text); column != columns_.end())
        return number_at(column->second.data.data(), column->second.type, static_cast<std::size_t>(row));
      const auto param = job_.params.find(node.text);
      const auto number = param == job_.params.end() ? builtin_constant(node.text) : parse_number(param->second);
      if (number && node.type == ExprNode::Type::kName) return *number;
      Strings known;
      for (const auto& entry : inputs_) known.push_back(entry.first);
      expr.refuse_at(node.offset, fmt::format("'{}' is neither a numeric param nor an input from a file{}", node.text,
                                              suggest(node.text, known)));
    };
  }

  [[nodiscard]] Index whole(const Expr& expr) const {
    const auto value = to_integer(evaluate(expr, scope(0)));
    if (!value) refuse(expr.place, "a slice needs whole numbers, and '{}' is not one", expr.source);
    return static_cast<Index>(std::clamp<Integer>(*value, -(Index{1} << 60U), Index{1} << 60U));
  }

  [[nodiscard]] Picks range(const Name& text) const {
    std::vector<std::optional<Index>> bounds;
    for (std::size_t at = 0; at <= text.value.size();) {
      const std::size_t end = std::min(text.value.find(':', at), text.value.size());
      const std::string part(trim(text.value.substr(at, end - at)));
      bounds.push_back(part.empty() ? std::nullopt : std::optional(whole(parse_expr(part, text.place))));
      at = end + 1;
    }
    const Index step = bounds.size() > 2 ? bounds[2].value_or(1) : 1;
    if (bounds.size() > 3 || step == 0)
      refuse(text.place, "a range has the form START:STOP:STEP, with a step that is not 0");
    const Index lowest = step > 0 ? 0 : -1;
    const auto bound = [&](std::optional<Index> given, bool is_high) {
      return std::clamp(given ? *given + (*given < 0 ? size_ : 0) : is_high ? size_ : -1, lowest, lowest + size_);
    };
    const Index start = bound(bounds[0], step < 0);
    const Index distance = (bound(bounds[1], step > 0) - start) * (step > 0 ? 1 : -1);
    return {start, step, distance > 0 ? ceil_div(distance, std::abs(step)) : 0};
  }

  void load(const Expr& expr, const ExprNode& node) {
    const auto input = inputs_.find(node.text);
    if (input == inputs_.end() || columns_.contains(node.text)) return;
    const DatasetInfo& info = input->second.source->info();
    if (info.shape != Shape{size_}) {
      expr.refuse_at(
          node.offset,
          fmt::format("a condition needs one value for each of the {} indices of '{}', and '{}' has {} in {}", size_,
                      dim_.value, node.text, volume(info.shape), counted(std::ssize(info.shape), "dim")));
    }
    const auto spec = std::find_if(job_.arrays.begin(), job_.arrays.end(),
                                   [&](const ArraySpec& a) { return a.name.value == node.text; });
    const DType type = spec->type.value_or(info.type);
    columns_[node.text] = {type, blame(expr.place, [&] { return read_all(*converted(input->second.source, type)); })};
    in_conditions_.insert(node.text);
  }

  // Makes `~` mean what it does to NumPy's booleans, and a number compare in the precision of a float32 input.
  // Gives whether the node is a truth.
  bool read_as_numpy(ExprNode& node) const {
    const auto type_of = [&](const ExprNode& n) {
      return columns_.contains(n.text) ? columns_.at(n.text).type : DType::kInt64;
    };
    bool all_truths = true;
    for (ExprNode& operand : node.operands) all_truths = read_as_numpy(operand) && all_truths;
    if (node.text == "~" && all_truths) node.text = "not";
    const bool compares = node.text == "<" || node.text == ">" || node.text.ends_with('=');
    for (std::size_t i = 0; compares && i < 2; ++i) {
      ExprNode& other = node.operands[1 - i];
      if (type_of(node.operands[i]) == DType::kFloat32 && !columns_.contains(other.text))
        other = {.type = ExprNode::Type::kCall, .text = "float32", .operands = {other}};
    }
    if (node.text == "&" || node.text == "|" || node.text == "^") return all_truths;
    return compares || node.text == "not" || node.text == "isnan" || type_of(node) == DType::kBool;
  }

  [[nodiscard]] Picks matches(const Expr& expr) const {
    Picks picks;
    for (Index row = 0; row < size_; ++row) {
      if (to_double(evaluate(expr, scope(row))) != 0) picks.list.push_back(row);
    }
    picks.count = std::ssize(picks.list);
    return picks;
  }

  const Job& job_;
  const std::map<std::string, Input>& inputs_;
  std::set<std::string>& in_conditions_;
  const Name& dim_;
  Index size_;
  std::map<std::string, Column> columns_;
};

}  // namespace

Input apply_slice(const Job& job, const ArraySpec& spec, const std::map<std::string, Input>& unsliced,
                  std::set<std::string>& in_conditions) {
  const Input& whole = unsliced.at(spec.name.value);
  std::vector<Picks> picks;
  Strings names;
  for (std::size_t i = 0; i < whole.dims.size(); ++i) {
    picks.push_back(Picks::all(whole.source->info().shape[i]));
    names.push_back(whole.dims[i].value);
  }
  for (const auto& [dim, text] : spec.slice) {
    const auto axis = static_cast<std::size_t>(std::find(names.begin(), names.end(), dim.value) - names.begin());
    if (axis == names.size())
      refuse(dim.place, "'{}' has no dim '{}' to slice; name all of its stored axes in 'dims'{}", spec.name.value,
             dim.value, suggest(dim.value, names));
    picks[axis] = Slicer(job, unsliced, in_conditions, dim, picks[axis].count).picks(text);
  }

  Input sliced{selected(whole.source, picks), {}, {}};
  for (std::size_t i = 0; i < picks.size(); ++i) {
    if (picks[i].dropped) continue;
    sliced.dims.push_back(whole.dims[i]);
    auto& coordinates = sliced.coordinates.emplace_back(whole.coordinates[i]);
    if (coordinates) coordinates->source = selected(coordinates->source, {picks[i]});
  }
  return sliced;
}

}  // namespace ferry
