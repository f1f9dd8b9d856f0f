#include "program/graph.hpp"

#include <fmt/format.h>

namespace ferry::detail {

using Form = Term::Form;

namespace {

// What unnamed axes line up with: they take the names that another operand has for them, and those of length one give
// way. Operands with more dims go first, because they say more about where a name belongs.
Dims frame_of(const Program& program, std::vector<Dims> operands) {
  const auto is_named = [&](DimId dim) { return program.dims[dim].is_named(); };
  const auto weight = [&](const Dims& dims) {
    return std::pair(dims.size(), std::count_if(dims.begin(), dims.end(), is_named));
  };
  std::stable_sort(operands.begin(), operands.end(),
                   [&](const Dims& a, const Dims& b) { return weight(a) > weight(b); });
  Dims frame;
  for (const Dims& dims : operands) {
    if (frame.empty()) frame = dims;
    for (std::size_t i = 1; i <= dims.size(); ++i) {
      DimId& held = frame[frame.size() - i];
      const DimId dim = dims[dims.size() - i];
      if (!is_named(held) && (is_named(dim) || program.dims[held].size == 1) && !contains(frame, dim)) held = dim;
    }
  }
  return frame;
}

}  // namespace

TermId Graph::add(Term term) {
  std::string key =
      fmt::format("{} {} {} {} {} {}/{} {} {} {} {}|", static_cast<int>(term.form), name_of(term.type), term.weak,
                  term.literal, fmt::join(term.dims, ","), term.number.index(), to_string(term.number), term.array,
                  fmt::join(term.operands, ","), fmt::ptr(term.primitive), term.field.value_or(-1));
  for (const auto& dim : term.along) key += dim ? std::to_string(*dim) + "," : ",";
  for (const auto& [axis, distance, boundary] : term.shifts)
    key += fmt::format("{}:{}:{},", axis, distance, static_cast<int>(boundary));
  for (const std::size_t axis : term.picks) key += fmt::format("@{}", axis);
  const auto [known, is_new] = known_terms_.try_emplace(key, terms_.size());
  if (!is_new) return known->second;
  if (terms_.size() == kMaxTerms) fail("consecutive compute steps may have at most {} terms", kMaxTerms);
  if (term.dims.size() > kMaxArrayDims || size_of(term.dims) >= Index{1} << 56U)
    fail("this would have the dims {}, which is too large", program_.names_of(term.dims));
  std::set<int> levels;
  if (term.form == Form::kLoad) levels = {levels_[term.array]};
  for (const TermId operand : term.operands) levels.insert(levels_read_[operand].begin(), levels_read_[operand].end());
  levels_read_.push_back(std::move(levels));
  Dims whole = uncut(term.operands);
  for (const std::size_t axis : term.picks) whole = joined(whole, {program_.arrays[term.array].dims[axis]});
  for (const Shift& shift : term.shifts) {
    if (shift.boundary == Boundary::kWrap && term.along[shift.axis]) whole = joined(whole, {*term.along[shift.axis]});
  }
  uncut_.push_back(std::move(whole));
  terms_.push_back(std::move(term));
  return known->second;
}

TermId Graph::constant(const Number& number, DType type, bool weak, bool literal) {
  return add({.form = Form::kConstant, .type = type, .weak = weak, .number = number, .literal = literal});
}

TermId Graph::load(ArrayId array) {
  const Dims& dims = program_.arrays[array].dims;
  return add({.form = Form::kLoad,
              .type = program_.arrays[array].type,
              .dims = program_.arrays[array].seen_dims(),
              .array = array,
              .along = {dims.begin(), dims.end()}});
}

TermId Graph::index(DimId dim) { return add({.form = Form::kIndex, .type = DType::kInt64, .dims = {dim}}); }

Index Graph::size_of(const Dims& dims) const {
  Shape shape;
  for (const DimId dim : dims) shape.push_back(program_.dims[dim].size);
  return volume(shape);
}

Dims Graph::uncut(const std::vector<TermId>& ids) const {
  Dims dims;
  for (const TermId id : ids) dims = joined(dims, uncut_[id]);
  return dims;
}

void Graph::make_fit(std::vector<TermId>& ids, const Dims& also) {
  for (TermId& id : ids) {
    if (!uncut_[id].empty() && !fits(joined(uncut(ids), also))) id = load_of_copy(id);
  }
}

std::vector<TermId> Graph::closure(const std::vector<TermId>& roots) const {
  std::set<TermId> found(roots.begin(), roots.end());
  for (std::vector<TermId> open = roots; !open.empty();) {
    const TermId id = open.back();
    open.pop_back();
    for (const TermId operand : terms_[id].operands) {
      if (found.insert(operand).second) open.push_back(operand);
    }
  }
  return {found.begin(), found.end()};
}

bool Graph::has_shift(TermId id) const {
  const std::vector<TermId> parts = closure({id});
  return std::any_of(parts.begin(), parts.end(), [&](TermId part) { return !terms_[part].shifts.empty(); });
}

Dims Graph::natural_order(const std::vector<TermId>& ids) const {
  Dims all;
  for (const TermId id : ids) all = joined(all, terms_[id].dims);
  Dims largest;
  for (const TermId part : closure(ids)) {
    Dims dims;
    const Term& term = terms_[part];
    for (std::size_t axis = 0; axis < term.along.size(); ++axis) {
      if (term.along[axis]) dims = joined(without(dims, {*term.along[axis]}), {*term.along[axis]});
      if (const auto pick = std::ranges::find(term.picks, axis); pick != term.picks.end())
        dims = joined(dims, among(term.dims, terms_[term.operands[pick - term.picks.begin()]].dims));
    }
    if (std::pair(dims.size(), size_of(dims)) > std::pair(largest.size(), size_of(largest))) largest = dims;
  }
  return joined(without(all, largest), largest);
}

TermId Graph::renamed(TermId id, const std::map<DimId, std::optional<DimId>>& names) {
  const auto rename = [&](DimId dim) { return names.contains(dim) ? names.at(dim) : dim; };
  std::map<TermId, TermId> made;
  for (const TermId part : closure({id})) {
    Term term = terms_[part];
    term.dims.clear();
    for (const DimId dim : terms_[part].dims) {
      if (const auto name = rename(dim)) term.dims.push_back(*name);
    }
    for (auto& dim : term.along) dim = dim ? rename(*dim) : dim;
    for (TermId& operand : term.operands) operand = made.at(operand);
    made[part] = term.form == Form::kIndex && term.dims.empty() ? constant(Integer{0}, DType::kInt64) : add(term);
  }
  return made.at(id);
}

TermId Graph::lined_up(TermId id, const Dims& dims) {
  const Dims own = terms_[id].dims;
  Dims taken = own;
  std::map<DimId, std::optional<DimId>> names;
  for (std::size_t i = 1; i <= std::min(own.size(), dims.size()); ++i) {
    const DimId from = own[own.size() - i];
    const DimId to = dims[dims.size() - i];
    const Dim& a = program_.dims[from];
    const Dim& b = program_.dims[to];
    if (a.kind == Dim::Kind::kUnsliced &&
        std::any_of(dims.begin(), dims.end(), [&](DimId dim) { return program_.dims[dim].is_named(); })) {
      fail(
          "{} is in a slice's condition but is not sliced itself, so it does not line up with {}; give it the same "
          "'slice', or a dim of its own in 'dims'",
          a.origin, program_.names_of(dims));
    }
    if (from == to || (a.is_named() && (b.is_named() || contains(dims, from)))) continue;
    if (a.size == b.size && !contains(taken, to)) {
      names[from] = to;
      taken.push_back(to);
    } else if (a.size == 1 && !a.is_named()) {
      names[from] = std::nullopt;
    } else {
      fail("the dims {} and {} do not line up from the right: {}", program_.names_of(own), program_.names_of(dims),
           a.size == b.size ? fmt::format("two axes would be '{}'; give the inputs 'dims'", b.name)
                            : fmt::format("{} against {}", a.size, b.size));
    }
  }
  return names.empty() ? id : renamed(id, names);
}

// A value with few dims would be computed again for each element of a result with more.
bool Graph::is_expensive(TermId id) const {
  int cost = 0;
  for (const TermId part : closure({id})) cost += terms_[part].form == Form::kApply ? terms_[part].primitive->cost : 0;
  return cost >= 8 && !terms_[id].weak;
}

// In `z = z - mean(z)`, again and again, each kernel would do all earlier subtractions.
bool Graph::is_long_chain(TermId id) const { return levels_read_[id].size() >= 6 && program_.revision >= 3; }

TermId Graph::reordered(TermId id, const Dims& dims) {
  Term term = terms_[id];
  term.dims = dims;
  return add(term);
}

TermId Graph::weakened(TermId id) {
  Term term = terms_[id];
  term.weak = true;
  return add(term);
}

TermId Graph::apply(DType type, const Primitive& primitive, std::vector<TermId> operands) {
  std::vector<Dims> shapes;
  shapes.reserve(operands.size());
  for (const TermId id : operands) shapes.push_back(terms_[id].dims);
  const Dims frame = frame_of(program_, std::move(shapes));
  Dims dims;
  bool has_unnamed = false;
  for (TermId& id : operands) {
    const auto is_unnamed = [&](DimId dim) { return !program_.dims[dim].is_named(); };
    if (lines_up_unnamed_ && std::ranges::any_of(terms_[id].dims, is_unnamed)) {
      has_unnamed = true;
      id = lined_up(id, frame);
    }
    dims = joined(dims, terms_[id].dims);
  }
  if (has_unnamed) dims = joined(joined({}, without(frame, without(frame, dims))), dims);
  for (TermId& id : operands) {
    if (target_.is_host) break;
    if (is_long_chain(id) || (size_of(dims) / 16 > size_of(terms_[id].dims) && is_expensive(id))) id = materialised(id);
  }
  make_fit(operands);
  return add(
      {.form = Form::kApply, .type = type, .dims = dims, .primitive = &primitive, .operands = std::move(operands)});
}

TermId Graph::with_operands(TermId id, std::vector<TermId> operands) {
  if (operands == terms_[id].operands) return id;
  const bool before = line_up_unnamed(false);
  const TermId result = apply(terms_[id].type, *terms_[id].primitive, std::move(operands));
  line_up_unnamed(before);
  return result;
}

TermId Graph::substituted(TermId id, TermId from, TermId to) {
  std::map<TermId, TermId> made{{from, to}};
  for (const TermId part : closure({id})) {
    if (made.contains(part)) continue;
    std::vector<TermId> operands = terms_[part].operands;
    for (TermId& operand : operands) operand = made.at(operand);
    made[part] = terms_[part].form == Form::kApply ? with_operands(part, operands) : part;
  }
  return made.at(id);
}

// A load keeps its form, so that it can still be shifted or copied directly.
TermId Graph::broadcast(TermId id, const Dims& dims) {
  if (terms_[id].dims.size() == dims.size()) return reordered(id, dims);
  return add({.form = Form::kApply, .type = terms_[id].type, .dims = dims, .primitive = &kIdentity, .operands = {id}});
}

ArrayId Graph::temporary(DType type, const Dims& dims) {
  Array& array = program_.arrays.emplace_back();
  array.spec.name = {fmt::format("{}#{}", assignment_.name, program_.arrays.size() - 1), assignment_.place};
  array.temporary_of = assignment_.shown_name();
  array.spec.role = Role::kScratch;
  array.type = type;
  array.dims = dims;
  array.shape = array.box_in(program_.everything()).size;
  return program_.arrays.size() - 1;
}

DimId Graph::hidden_dim(Index size) {
  program_.dims.push_back({fmt::format("#{}", program_.dims.size()), size, {}, Dim::Kind::kHidden});
  return program_.dims.size() - 1;
}

ArrayId Graph::stored(TermId id, const Dims& dims) {
  if (const Term term = terms_[id]; term.form == Form::kLoad && program_.arrays[term.array].dims == dims) {
    Term plain = terms_[load(term.array)];
    plain.dims = term.dims;
    if (add(plain) == id) return term.array;
  }
  const std::string key = fmt::format("{} {}", id, fmt::join(dims, ","));
  if (!known_tasks_.contains(key)) add_task(Store{known_tasks_[key] = temporary(terms_[id].type, dims), {id}});
  return known_tasks_[key];
}

TermId Graph::load_of_copy(TermId id) { return reordered(load(stored(id, natural_order({id}))), terms_[id].dims); }

TermId Graph::materialised(TermId id) {
  return terms_[id].form == Form::kLoad && terms_[id].picks.empty() ? id : load_of_copy(id);
}

TermId Graph::new_totals(const Reducer& reducer, DType type, const Dims& dims) {
  type = reducer.type.value_or(type);
  return add({.form = Form::kLoad,
              .type = type,
              .dims = dims,
              .array = temporary(type, reducer.fields > 1 ? joined(dims, {hidden_dim(reducer.fields)}) : dims),
              .along = {dims.begin(), dims.end()},
              .field = reducer.fields > 1 ? std::optional<Index>(0) : std::nullopt});
}

TermId Graph::add_reduction(Store store, const Dims& removed) {
  std::vector<TermId>& values = store.values;
  for (TermId& id : values) {
    if (has_shift(id)) id = load(stored(id, natural_order({id})));  // A step that reduces has no halo.
  }
  make_fit(values);
  const Dims kept = replaced(natural_order(values), removed, store.group ? Dims{*store.group} : Dims{});
  return once(fmt::format("{} {} {}", fmt::ptr(store.reducer), fmt::join(values, ","), fmt::join(kept, ",")), [&] {
    const TermId totals = new_totals(*store.reducer, terms_[values[0]].type, kept);
    store.target = terms_[totals].array;
    add_task(store);
    return totals;
  });
}

TermId Graph::reduced(std::vector<TermId> values, const Reducer& reducer, const Dims& removed) {
  return add_reduction({.values = std::move(values), .reducer = &reducer}, removed);
}

TermId Graph::grouped(std::vector<TermId> values, const Reducer& reducer, const Dims& removed, TermId label,
                      DimId group) {
  values.push_back(label);
  program_.dims[group].has_fixed_size = true;
  return add_reduction({.values = std::move(values), .reducer = &reducer, .group = group}, removed);
}

TermId Graph::field(TermId totals, Index number) {
  Term term = terms_[totals];
  term.field = number;
  return add(term);
}

ArrayId Graph::view(DType type, const Dims& dims, View view) {
  const ArrayId id = temporary(type, dims);
  for (const ArrayId base : view.bases) levels_[id] = std::max(levels_[id], levels_[base]);
  program_.arrays[id].view = std::move(view);
  return id;
}

void Graph::call(Step step) { add_task(std::move(step)); }

void Graph::check(TermId total, Check check) {
  const ArrayId id = terms_[total].array;
  if (!program_.arrays[id].check) program_.arrays[id].check = std::move(check);
  checks_.insert(id);
}

void Graph::add_task(std::variant<Store, Step> work) {
  const Task& task = tasks_.emplace_back(Task{std::move(work), assignment_});
  int level = 0;
  for (const ArrayId id : arrays_read(task)) level = std::max(level, levels_[id]);
  for (const ArrayId id : task.arrays_written()) levels_[id] = level + 1;
}

std::set<ArrayId> Graph::arrays_read(const Task& task) const {
  std::set<ArrayId> arrays;
  if (const Store* store = task.store()) {
    for (const TermId id : closure(store->values)) {
      if (terms_[id].form == Form::kLoad) arrays.insert(terms_[id].array);
    }
  } else {
    for (const Argument& argument : std::get<Step>(task.work).args) {
      if (argument.array() != nullptr && argument.array()->intent == Intent::kIn) arrays.insert(argument.array()->id);
    }
  }
  for (const ArrayId id : std::set(arrays)) arrays.merge(arrays_behind(program_.arrays, id));
  return arrays;
}

std::vector<ArrayId> Task::arrays_written() const {
  if (store() != nullptr) return {store()->target};
  std::vector<ArrayId> arrays;
  for (const Argument& argument : std::get<Step>(work).args) {
    if (argument.array() != nullptr && argument.array()->intent != Intent::kIn) arrays.push_back(argument.array()->id);
  }
  return arrays;
}

}  // namespace ferry::detail
