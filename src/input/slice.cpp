#include "core/calendar.hpp"
#include "core/promotion.hpp"
#include "expr/evaluate.hpp"
#include "input/absent_parts.hpp"
#include "input/condition.hpp"
#include "input/coordinates.hpp"
#include "input/dates.hpp"
#include "input/input.hpp"
#include "io/absent.hpp"

namespace ferry::detail {
namespace {

bool calls_index(const ExprNode& node) {
  return (node.type == ExprNode::Type::kCall && node.text == "index") ||
         std::ranges::any_of(node.operands, calls_index);
}

class Slicer {
 public:
  Slicer(const Job& job, const ArraySpec& spec, const std::map<std::string, Input>& inputs,
         std::set<std::string>& in_conditions, Inputs& all, const Name& dim, Index size,
         const std::optional<Coordinates>& coordinates)
      : job_(job),
        spec_(spec),
        inputs_(inputs),
        in_conditions_(in_conditions),
        all_(all),
        dim_(dim),
        size_(size),
        coordinates_(coordinates) {}

  Picks picks(const Name& text) {
    const std::string name = lower_case(dim_.value);
    refuse_dates(text, dim_.value, size_, (coordinates_ && is_time(*coordinates_)) || name == "time" || name == "date");
    if (text.value.find(':') != std::string::npos) return range(text);
    Expr expr = parse_expr(text.value, text.place);
    if (all_.conditions.contains(text.value)) expr.root = all_.conditions.at(text.value);
    for_each_name(expr.root, [&](const ExprNode& node) { load(expr, node); });
    if (!columns_.empty() || calls_index(expr.root)) {
      const Condition condition(expr, columns_, dim_.value, size_, numbers(), job_.params);
      const FoundRows& rows =
          all_.manifest.rows(spec_.name.value, dim_.value, [&] { return condition.matches(all_.manifest.cancel()); });
      if (rows.has_non_finite && condition.has_corrected_nan_rule())
        all_.corrections.insert(Correction::kNanInCondition);
      return Picks::of(rows.mask);
    }
    const Index index = whole(expr);
    if (index < -size_ || index >= size_)
      refuse(text.place, "the index {} is outside '{}', which has the size {}", index, dim_.value, size_);
    return {index < 0 ? index + size_ : index, 1, 1, {}, true};
  }

  /// Whether a condition has used an array with a value for each index.
  [[nodiscard]] bool has_confirmed_size() const {
    return std::ranges::any_of(columns_, [](const auto& column) { return !column.second->info().shape.empty(); });
  }

 private:
  [[nodiscard]] Lookup numbers() const {
    return [this](const Expr& expr, const ExprNode& node) -> Number {
      const auto param = job_.params.find(node.text);
      const auto number = param == job_.params.end() ? builtin_constant(node.text) : parse_number(param->second);
      if (number && node.type == ExprNode::Type::kName) return *number;
      if (column_name(node) == dim_.value + ".total") return Integer{size_};
      if (node.type == ExprNode::Type::kName && node.text == dim_.value) {
        expr.refuse_at(node.offset,
                       fmt::format("'{0}' is a dim, and no number. Write {1}, or {0}.total for its length", node.text,
                                   coordinates_ ? node.text + ".values for its coordinates"
                                                : "index(" + node.text + ") to count along it"));
      }
      Strings known;
      for (const auto& entry : inputs_) known.push_back(entry.first);
      expr.refuse_at(node.offset, fmt::format("'{}' is neither a numeric param nor an input{}", column_name(node),
                                              suggest(node.text, known)));
    };
  }

  [[nodiscard]] Index whole(const Expr& expr) const {
    const auto value = to_integer(evaluate(expr, numbers()));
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
    const std::string name = column_name(node);
    if (name == dim_.value + "." + node.text && (node.text == "values" || is_calendar_field(node.text))) {
      if (!coordinates_ || !coordinates_->source)
        expr.refuse_at(node.offset, fmt::format("'{}' has no coordinates that are numbers", dim_.value));
      const SourcePtr values = blame(expr.place, [&] { return field_of(*coordinates_, dim_.value, node.text); });
      columns_[name] = values;
      return;
    }
    const auto input = inputs_.find(name);
    if (input == inputs_.end() || columns_.contains(name)) return;
    const DatasetInfo& info = input->second.source->info();
    if (info.shape != Shape{size_} && !info.shape.empty()) {
      expr.refuse_at(
          node.offset,
          fmt::format("a condition needs one value for each of the {} indices of '{}', and '{}' has {} in {}", size_,
                      dim_.value, node.text, volume(info.shape), counted(std::ssize(info.shape), "dim")));
    }
    const auto spec = std::find_if(job_.arrays.begin(), job_.arrays.end(),
                                   [&](const ArraySpec& a) { return a.name.value == node.text; });
    const DType type = spec->type.value_or(info.type);
    if (is_complex(type))
      expr.refuse_at(node.offset, fmt::format("a condition needs real values, and '{}' is complex", node.text));
    columns_[name] = narrowed(in_own_order(expr, *spec, input->second), Array{.spec = *spec, .type = type}.narrowing());
    in_conditions_.insert(spec->name_in_job());
  }

  SourcePtr in_own_order(const Expr& expr, const ArraySpec& spec, const Input& column) {
    if (!coordinates_ || column.coordinates.empty() || !column.coordinates[0] || column.dims[0].value != dim_.value)
      return column.source;
    const bool by_position = spec.aligns_by_position || spec_.aligns_by_position;
    const Match found =
        blame(expr.place, [&] { return match(*coordinates_, *column.coordinates[0], dim_.value, by_position); });
    if (found.kind == Match::Kind::kDifferent && !by_position) {
      refuse(expr.place,
             "the coordinates of '{0}' and '{1}' differ along '{2}', with {3}. Add 'align: position' to '{1}' if it is "
             "to pick index by index",
             spec_.name.value, spec.name.value, dim_.value, found.difference);
    }
    all_.corrections.insert(found.corrections.begin(), found.corrections.end());
    return found.kind == Match::Kind::kReordered ? selected(column.source, {found.order}) : column.source;
  }

  const Job& job_;
  const ArraySpec& spec_;
  const std::map<std::string, Input>& inputs_;
  std::set<std::string>& in_conditions_;
  Inputs& all_;
  const Name& dim_;
  Index size_;
  const std::optional<Coordinates>& coordinates_;
  Columns columns_;
};

}  // namespace

Input apply_slice(const Job& job, const ArraySpec& spec, const std::map<std::string, Input>& unsliced,
                  std::set<std::string>& in_conditions, Inputs& all) {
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
      refuse(dim.place, "'{}' has no dim '{}' to slice; name all of its stored axes in 'dims'{}", spec.shown_name(),
             dim.value, suggest(dim.value, names));
    const auto slicer_of = [&, &dim = dim](Index size) {
      return Slicer(job, spec, unsliced, in_conditions, all, dim, size, whole.coordinates[axis]);
    };
    Slicer slicer = slicer_of(picks[axis].count);
    const Picks& own = picks[axis] = slicer.picks(text);
    const auto doubt = doubt_of_length(*whole.source, axis);
    if (!doubt || slicer.has_confirmed_size() || absence_in(*selected(whole.source, axis, own))) continue;
    // What depends on the length may stop short of what is absent, but only by chance.
    const bool is_condition = text.value.find(':') == std::string::npos && !own.dropped;
    const Picks other = is_condition ? own : slicer_of(Index{1} << 50U).picks(text);
    if (is_condition || other.start != own.start || other.count != own.count)
      refuse(text.place,
             "{}. So the length of '{}' is not known, and a slice must count from its start, as \"0:10\" does", *doubt,
             dim.value);
  }

  Input sliced{.source = selected(whole.source, picks), .auxiliaries = whole.auxiliaries};
  for (std::size_t i = 0; i < picks.size(); ++i) {
    if (picks[i].dropped || picks[i].step != 1 || picks[i].count != whole.source->info().shape[i])
      sliced.auxiliaries.pick(names[i], picks[i]);
    if (picks[i].dropped) continue;
    sliced.dims.push_back(whole.dims[i]);
    if (picks[i].step < 0) sliced.reversed.insert(whole.dims[i].value);
    auto& coordinates = sliced.coordinates.emplace_back(whole.coordinates[i]);
    if (coordinates) coordinates = picked(*coordinates, picks[i]);
  }
  return sliced;
}

}  // namespace ferry::detail
