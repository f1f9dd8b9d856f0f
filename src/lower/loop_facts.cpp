#include "lower/loop_facts.hpp"

#include "core/promotion.hpp"

namespace ferry::detail {
namespace {

using Next = Graph::Next;

// Those of an index, a constant, or a load's shifts.
std::size_t number_parameters(const Term& term) {
  if (term.form == Term::Form::kLoad)
    return static_cast<std::size_t>(std::ranges::count_if(term.shifts, is_far, &Shift::distance));
  if (term.form == Term::Form::kIndex) return 1;
  return term.form != Term::Form::kConstant || term.literal ? 0 : is_complex(term.type) ? 2 : 1;
}

void add_level(LoopFacts::Facts& facts, int level) {
  const std::span known(facts.levels.data(), facts.level_count);
  if (known.size() < facts.levels.size() && std::ranges::count(known, level) == 0)
    facts.levels.at(facts.level_count++) = level;
}

}  // namespace

Dims LoopFacts::layout_of(const Term& load) const {
  Dims dims;
  for (std::size_t axis = 0; axis < load.along.size(); ++axis) {
    if (const auto dim = load.along[axis]) {
      std::erase(dims, *dim);
      dims.push_back(*dim);
    }
    if (const auto pick = std::ranges::find(load.picks, axis); pick != load.picks.end())
      dims = joined(dims, among(load.dims, graph_[load.operands[pick - load.picks.begin()]].dims));
  }
  return dims;
}

// Of two that are as large, the earlier wins.
bool LoopFacts::has_larger_load(const Facts& a, const Facts& b) const {
  if (!a.largest_load || !b.largest_load) return a.largest_load.has_value();
  if (a.largest_size != b.largest_size) return a.largest_size > b.largest_size;
  return (*this)[*a.largest_load].order < (*this)[*b.largest_load].order;
}

void LoopFacts::add(TermId id, KernelSize of_operands, int level) {
  const Term& term = graph_[id];
  places_.resize(std::max(places_.size(), graph_.size()));
  places_[id] = facts_.size();
  Facts& own = facts_.emplace_back();
  own.order = facts_.size();
  own.size = of_operands + KernelSize{1, number_parameters(term)};
  own.is_cheap = term.form != Term::Form::kLoad && (term.primitive == nullptr || term.primitive->cost < kExpensive);
  if (term.form == Term::Form::kLoad) {
    own.size.parameters += 1 + term.picks.size();
    own.has_shift = !term.shifts.empty();
    add_level(own, level);
    if (const Dims layout = layout_of(term); !layout.empty()) {
      own.largest_load = id;
      own.largest_size = {layout.size(), graph_.size_of(layout)};
    }
  }
  for (const TermId operand : term.operands) {
    const Facts& given = (*this)[operand];
    own.depth = std::max(own.depth, given.depth + 1);
    own.has_shift |= given.has_shift;
    own.is_cheap &= given.is_cheap;
    own.uncut = joined(std::move(own.uncut), given.uncut);
    for (const int read : std::span(given.levels.data(), given.level_count)) add_level(own, read);
    if (has_larger_load(given, own))
      std::tie(own.largest_load, own.largest_size) = std::tie(given.largest_load, given.largest_size);
  }
  for (const std::size_t axis : term.picks)
    own.uncut = joined(own.uncut, {graph_.program().arrays[term.array].dims[axis]});
  for (const Shift& shift : term.shifts) {
    if (const auto dim = term.along[shift.axis]; dim && shift.boundary == Boundary::kWrap)
      own.uncut = joined(own.uncut, {*dim});
  }
}

Dims LoopFacts::natural_order(const Terms& ids) const {
  const Facts* largest = nullptr;
  for (const TermId id : ids) {
    if (largest == nullptr || has_larger_load((*this)[id], *largest)) largest = &(*this)[id];
  }
  if (largest == nullptr || !largest->largest_load) return graph_.dims_of(ids);
  const Dims layout = layout_of(graph_[*largest->largest_load]);
  return joined(without(graph_.dims_of(ids), layout), layout);
}

Dims LoopFacts::uncut(const Terms& ids) const {
  Dims dims;
  for (const TermId id : ids) dims = joined(std::move(dims), (*this)[id].uncut);
  return dims;
}

KernelSize LoopFacts::size_bound(const Terms& ids) const {
  KernelSize size;
  for (const TermId id : ids) size = size + (*this)[id].size;
  return size;
}

KernelSize LoopFacts::exact_size(const Terms& ids) const {
  KernelSize size;
  std::set<ArrayId> arrays;
  std::set<DimId> picked;
  graph_.walk(ids, [&](TermId id) {
    const Term& term = graph_[id];
    size = size + KernelSize{1, number_parameters(term)};
    if (term.form == Term::Form::kLoad) arrays.insert(term.array);
    for (const std::size_t axis : term.picks) picked.insert(graph_.program().arrays[term.array].dims[axis]);
    return Next::kOperands;
  });
  return size + KernelSize{0, arrays.size() + picked.size()};
}

bool LoopFacts::has_more_terms_than(TermId id, std::size_t count) const {
  std::size_t seen = 0;
  graph_.walk({&id, 1}, [&](TermId) { return ++seen > count ? Next::kStop : Next::kOperands; });
  return seen > count;
}

bool LoopFacts::is_expensive(TermId id) const {
  int cost = 0;
  graph_.walk({&id, 1}, [&](TermId part) {
    if (const Primitive* primitive = graph_[part].primitive) cost += primitive->cost;
    return cost >= kExpensive ? Next::kStop : Next::kOperands;
  });
  return cost >= kExpensive && !graph_[id].weak;
}

}  // namespace ferry::detail
