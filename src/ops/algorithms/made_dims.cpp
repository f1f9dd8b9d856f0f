#include "ops/algorithms/made_dims.hpp"

#include <cmath>
#include <cstring>

#include <numeric>
#include "io/gathering.hpp"
#include "io/nonzero.hpp"
#include "io/number_reader.hpp"
#include "io/selection.hpp"
#include "metadata/coordinates.hpp"
#include "ops/algorithms/marked.hpp"
#include "ops/algorithms/totals.hpp"
#include "ops/host_evaluation.hpp"
#include "ops/reducers.hpp"

namespace ferry::detail::ops {
namespace {

// The answer to the search that `ask` gives, which is thrown if the graph has none yet.
LengthAnswer answer_to(Graph& graph, const std::function<LengthSearch()>& ask) {
  if (!graph.finding) throw ask();
  LengthAnswer finding = std::move(*graph.finding);
  graph.finding.reset();
  return finding;
}

void make_dim(Dim& dim, Index size, Dim::Making making, bool is_found, std::optional<Index> bound) {
  dim.size = size;
  dim.making = making;
  dim.is_found = is_found;
  dim.bound = bound;
  dim.has_fixed_size = true;
}

// Positions that are worked out from a stored array as they are read.
TermId positions_from(Graph& graph, ArrayId base, DType type, const Dims& dims,
                      std::function<SourcePtr(const SourcePtr&)> open, View::Form form = {}) {
  for (const DimId dim : dims) graph.program().dims[dim].has_fixed_size = true;
  const ArrayId id = graph.temporary(type, dims, "the positions");
  graph.program().arrays[id].view = {
      {base}, [open = std::move(open)](const View::Sources& bases) { return open(bases[0]); }, std::move(form)};
  return graph.load(id);
}

// How often the mask holds in each of `slabs_of_mask`.
TermId counts_of_slabs(const Value& mask) {
  Graph& graph = mask.graph();
  Shape shape;
  for (const DimId dim : mask.dims()) shape.push_back(graph.size_of({dim}));
  const Shape slab = slabs_of_mask(shape).cell_shape();
  std::size_t axis = 0;
  while (axis + 1 < slab.size() && slab[axis] == 1 && slab[axis + 1] < shape[axis + 1]) ++axis;
  const Dims within(mask.dims().begin() + static_cast<Index>(axis) + 1, mask.dims().end());
  const DimId dim = mask.dims()[axis];
  const DimId slabs =
      graph.hidden_dim(ceil_div(shape[axis], slab[axis]), "slabs along " + graph.program().dims[dim].shown_name());
  const TermId counts = grouped(graph, {mask.as(DType::kInt64)}, sum_reducer(), joined({dim}, within),
                                index_along(graph, dim) / slab[axis], slabs);
  return graph.reordered(counts, replaced(without(mask.dims(), within), {dim}, {slabs}));
}

SourcePtr source_of(const std::vector<Number>& numbers, DType type) {
  return in_memory({{std::ssize(numbers)}, type}, numbers);
}

SourcePtr first_contents_of(const Graph& graph, const Array& array) {
  if (array.view && array.view->bases.empty()) return array.view->open({});
  if (array.spec.role != Role::kInput) return nullptr;
  if (const auto input = graph.known().inputs.find(array.name()); input != graph.known().inputs.end())
    return narrowed(input->second, array.narrowing());
  if (array.stored) return nullptr;
  return tabulated({{std::ssize(array.values)}, array.type},
                   [&](Index i) { return to_number(array.values[i], array.type); });
}

// Null unless they are few, and elementwise functions of inputs.
SourcePtr labels_on_host(const Graph& graph, TermId labels) {
  const Index count = graph.size_of(graph[labels].dims);
  if (count > Index{1} << 20U) return nullptr;
  std::map<ArrayId, NumberReader> arrays;
  for (const TermId id : graph.closure({labels})) {
    const Term& term = graph[id];
    if (!HostEvaluator::can_compute(term) || term.form == Term::Form::kResult ||
        graph.program().has_trial_length(term.dims))
      return nullptr;
    if (term.form != Term::Form::kLoad) continue;
    SourcePtr contents = first_contents_of(graph, graph.program().arrays[term.array]);
    if (!contents) return nullptr;
    arrays.emplace(term.array, std::move(contents));
  }
  HostEvaluator evaluator(graph, {labels});
  return tabulated({{count}, graph[labels].type}, [&](Index i) {
    evaluator.evaluate([&](TermId id) {
      const Term& leaf = graph[id];
      return leaf.form == Term::Form::kIndex ? Number{Integer{i}} : arrays.at(leaf.array)[leaf.dims.empty() ? 0 : i];
    });
    return evaluator[labels];
  });
}

bool is_no_label(const Number& label, const std::optional<Number>& mark) {
  return std::isnan(to_double(label)) || label == mark;
}

std::vector<Number> distinct(const SourcePtr& labels, const std::optional<Number>& mark) {
  constexpr Index kAtOnce = Index{1} << 16U;
  std::set<Number> all;
  const Index size = labels->info().shape[0];
  for (Index first = 0; first < size; first += kAtOnce) {
    for (const Number& label : numbers_of(*selected(labels, {{first, 1, std::min(kAtOnce, size - first)}}))) {
      if (!is_no_label(label, mark)) all.insert(label);
    }
  }
  return {all.begin(), all.end()};
}

SourcePtr positions_among(const SourcePtr& labels, std::vector<Number> values, const std::optional<Number>& mark) {
  return mapped(labels, DType::kInt64,
                [values = std::move(values), mark, type = labels->info().type](std::byte* to, const std::byte* from,
                                                                               std::size_t count) {
                  for (std::size_t i = 0; i < count; ++i) {
                    const Number label = number_at(from, type, i);
                    reinterpret_cast<Index*>(to)[i] =
                        is_no_label(label, mark) ? -1 : std::ranges::lower_bound(values, label) - values.begin();
                  }
                });
}

// The group of each label: of those in `stored` if a pass has found them, or else of `labels`. The host works them out,
// so they go to a GPU in the narrowest type that has room for them.
TermId groups_of_labels(Graph& graph, const std::vector<ArrayId>& stored, const SourcePtr& labels, const Dims& dims,
                        std::vector<Number> values, const std::optional<Number>& mark) {
  const std::size_t count = values.size();
  const DType type = count <= INT8_MAX    ? DType::kInt8
                     : count <= INT16_MAX ? DType::kInt16
                     : count <= INT32_MAX ? DType::kInt32
                                          : DType::kInt64;
  const auto open = [values = std::move(values), mark, type](const SourcePtr& base) {
    return converted(positions_among(base, values, mark), type);
  };
  const TermId groups = stored.empty() ? given_array(graph, open(labels), dims, "the groups")
                                       : positions_from(graph, stored[0], type, dims, open);
  return Value(graph, groups).as(DType::kInt64);
}

void set_coordinates(Program& program, DimId dim, Coordinates values) {
  program.dims[dim].has_coordinates = true;
  program.coordinates[program.dims[dim].name] = std::move(values);
}

bool is_output(const Program& program, DimId dim) {
  const auto own = program.find_array(program.dims[dim].name);
  return own && program.arrays[*own].spec.role == Role::kOutput;
}

// Those of the call's first operand along `dim`, if `into` can still be given what is made from them.
std::optional<Coordinates> coordinates_to_pass_on(const OpCall& call, DimId dim, DimId into) {
  Program& program = call.graph.program();
  const auto coordinates = coordinates_of(call.graph, dim);
  if (!coordinates) return std::nullopt;
  const Direction direction = has_rival_coordinates(call, dim) ? Direction::kMixed : call.direction_along(dim);
  Dim& made = program.dims[into];
  if (made.has_coordinates && !made.source) return std::nullopt;
  const bool is_first = !made.source;
  if (is_first) made.source = {dim, direction};
  if (direction != Direction::kMixed && made.source == std::pair(dim, direction)) {
    if (!is_first) return std::nullopt;
    return direction == Direction::kReversed ? reversed(*coordinates) : coordinates;
  }
  if ((program.coordinates.erase(made.name) > 0 || is_first) && !is_output(program, into))
    program.warnings.push_back(
        fmt::format("{0}: '{1}' gets no coordinates, because what it is made from has no one order along '{2}'; an "
                    "output named '{1}' would give it some",
                    call.graph.assignment().place.str(), made.shown_name(), program.dims[dim].shown_name()));
  return std::nullopt;
}

// Labels that are some dim's coordinates pass their attributes on.
Attributes attributes_of_labels(const Graph& graph, const Operand& operand, DimId dim) {
  const bool are_values = operand.coordinate_field == "values";
  const auto coordinates = are_values ? coordinates_of(graph, dim) : std::nullopt;
  return coordinates ? unpacked(*coordinates).attributes : Attributes{};
}

// Those of the dim's coordinates that the labels are made of, such as `month`. None if anything else goes into them.
Strings fields_in_labels(const Graph& graph, TermId labels) {
  const Program& program = graph.program();
  std::set<std::string> fields;
  for (const TermId id : graph.closure({labels})) {
    const Term& term = graph[id];
    if (term.dims.empty() || term.form == Term::Form::kApply || term.form == Term::Form::kConstant) continue;
    if (term.form != Term::Form::kLoad) return {};
    const auto& coordinate = program.arrays[term.array].coordinate;
    if (!coordinate || coordinate->first != graph[labels].dims[0]) return {};
    fields.insert(coordinate->second);
  }
  return {fields.begin(), fields.end()};
}

Coordinates coordinates_at(Coordinates all, const SourcePtr& places) {
  if (all.source) all.source = gathered(all.source, {0}, places, kConversionBytes);
  const Strings labels = std::exchange(all.labels, {});
  for (const Number& place : all.source ? std::vector<Number>{} : numbers_of(*places))
    all.labels.push_back(labels[std::get<Integer>(place)]);
  return all;
}

}  // namespace

std::optional<Coordinates> coordinates_of(const Graph& graph, DimId dim) {
  const std::string& name = graph.program().dims[dim].name;
  if (graph.program().coordinates.contains(name)) return graph.program().coordinates.at(name);
  if (graph.known().coordinates.contains(name)) return graph.known().coordinates.at(name);
  return std::nullopt;
}

bool has_rival_coordinates(const OpCall& call, DimId dim) {
  const Program& program = call.graph.program();
  const auto array = program.find_array(call.operands[0].name);
  return is_output(program, dim) && coordinates_of(call.graph, dim) &&
         !(array && program.arrays[*array].spec.role == Role::kInput);
}

void make_dim_of_blocks(const OpCall& call, const Operand& operand, DimId into, DimId dim, Index length) {
  Program& program = call.graph.program();
  const Dim source = program.dims[dim];
  const Index count = source.size / length;
  if (program.dims[into].making == Dim::Making::kPending) {
    make_dim(program.dims[into], count, Dim::Making::kMade, source.is_found,
             source.bound ? std::optional(*source.bound / length) : std::nullopt);
  } else if (program.dims[into].size != count && !source.bound && !program.dims[into].bound) {
    operand.refuse(fmt::format("'{}' has the size {}, but the {} of '{}' make {} of {}", operand.name,
                               program.dims[into].size, source.size, source.name, counted(count, "block"), length));
  }
  auto values = coordinates_to_pass_on(call, dim, into);
  if (!values || !values->source || program.dims[into].size != count) return;
  values = unpacked(*values);
  std::erase_if(values->attributes, [](const Attribute& attribute) { return attribute.texts.empty(); });
  const DType given = values->source->info().type;
  const DType type = is_inexact(given) ? given : DType::kFloat64;
  if (source.bound) return set_coordinates(program, into, {constant({{count}, type}, {}), values->attributes});
  const NumberReader numbers(values->source);
  const auto mean_of = [&](Index block) {
    double sum = 0;
    for (Index i = 0; i < length; ++i) sum += to_double(numbers[(block * length) + i]);
    return sum / static_cast<double>(length);
  };
  set_coordinates(program, into, {tabulated({{count}, type}, mean_of), values->attributes});
  program.made_dims[program.dims[into].name] = {source.name, length};
}

TermId positions_of_labels(Graph& graph, const Operand& operand, TermId labels, DimId into) {
  Program& program = graph.program();
  const Dims dims = graph[labels].dims;
  const std::string name = program.dims[into].name;
  if (dims.size() != 1) {
    operand.refuse(
        fmt::format("'{}' is not in 'sizes', so it is made from the labels, which must then have one dim, not {}", name,
                    program.names_of(dims)));
  }
  const auto marked = parts_of_marked(graph, labels);
  const DType type = marked ? marked->integers.type() : graph[labels].type;
  const auto mark = marked ? std::optional(missing_mark(graph[labels].type)) : std::nullopt;
  return graph.once(fmt::format("labels {} {}", labels, into), [&]() -> TermId {
    SourcePtr source = labels_on_host(graph, labels);
    const bool is_found = !source || program.dims[dims[0]].is_found;
    const Index bound =
        std::min(volume(program.bounds_of(dims)), size_of(type) <= 2 ? Index{1} << (8 * size_of(type)) : INT64_MAX);
    LengthAnswer finding;
    if (!source)
      finding =
          answer_to(graph, [&] { return LengthSearch{into, bound, {{labels, "the labels", true}}, operand.node}; });
    if (!finding.contents.empty()) source = finding.contents[0];
    const auto positions = [&](std::vector<Number> values) -> TermId {
      if (finding.arrays.empty() && !source) return graph.index(dims[0]);
      return groups_of_labels(graph, finding.arrays, source, dims, std::move(values), mark);
    };
    const bool is_new = program.dims[into].making == Dim::Making::kPending;
    if (finding.trial_length && is_new) {
      const Index length = std::min(*finding.trial_length, graph.size_of(dims));
      make_dim(program.dims[into], length, Dim::Making::kLabelled, true, bound);
      set_coordinates(program, into, {constant({{length}, type}, {})});
    }
    if (!source || program.dims[into].bound) return positions({});
    std::vector<Number> values = distinct(source, mark);
    if (is_new) {
      make_dim(program.dims[into], std::ssize(values), Dim::Making::kLabelled, is_found, std::nullopt);
      set_coordinates(program, into, {source_of(values, type), attributes_of_labels(graph, operand, dims[0])});
      if (Strings fields = fields_in_labels(graph, labels); !fields.empty())
        program.made_dims[name] = {program.dims[dims[0]].name, 0, positions_among(source, values, mark),
                                   std::move(fields)};
    } else if (!program.coordinates.contains(name) || !program.coordinates.at(name).source ||
               numbers_of(*program.coordinates.at(name).source) != values) {
      operand.refuse(fmt::format("'{}' was made in another way than from these labels; give into= a new name", name));
    }
    return positions(std::move(values));
  });
}

TermId positions_in_made_dim(Graph& graph, const Operand& operand, TermId labels, DimId into) {
  const Program& program = graph.program();
  const Dims dims = graph[labels].dims;
  const std::string name = program.dims[into].name;
  const SourcePtr coordinates = program.coordinates.contains(name) ? program.coordinates.at(name).source : nullptr;
  if (dims.size() != 1 || !coordinates || is_inexact(coordinates->info().type)) return labels;
  const auto mark = parts_of_marked(graph, labels) ? std::optional(missing_mark(graph[labels].type)) : std::nullopt;
  return graph.once(fmt::format("labels or positions {} {}", labels, into), [&]() -> TermId {
    SourcePtr source = labels_on_host(graph, labels);
    LengthAnswer finding;
    if (!source) {
      finding = answer_to(graph, [&] {
        return LengthSearch{into, program.bounds_of({into})[0], {{labels, "the labels", true}}, operand.node};
      });
    }
    if (!finding.contents.empty()) source = finding.contents[0];
    const TermId positions = finding.arrays.empty() ? labels : graph.load(finding.arrays[0]);
    if (!source || program.dims[into].bound) return positions;

    std::vector<Number> values = distinct(source, mark);
    std::vector<Number> own = numbers_of(*coordinates);
    if (values == own) return groups_of_labels(graph, finding.arrays, source, dims, values, mark);
    const auto is_within = [&](const Number& label) { return std::get<Integer>(label) < std::ssize(own); };
    const auto means_the_same = [&](const Number& label) {
      const Integer at = std::get<Integer>(label);
      return at >= 0 && is_within(label) && own[static_cast<std::size_t>(at)] == label;
    };
    if (own.empty() || std::ranges::all_of(values, means_the_same)) return positions;
    const bool has_each_position = std::ranges::count_if(values, [&](const Number& label) {
                                     return std::get<Integer>(label) >= 0 && is_within(label);
                                   }) == std::ssize(own);
    const bool are_within = std::ranges::all_of(values, is_within);
    std::ranges::sort(own);
    if (are_within && (has_each_position || !std::ranges::includes(own, values))) return positions;
    operand.refuse(fmt::format(
        "these labels are not the coordinates of '{0}', and do not look like positions below its length of {1}. For "
        "groups by value, give into= a new name; for positions, give -1 to what is in no group",
        program.dims[into].shown_name(), own.size()));
  });
}

TermId places_where(const OpCall& call, const Operand& operand, TermId condition, const Dims& dims, DimId into) {
  Graph& graph = call.graph;
  Program& program = graph.program();
  const Value mask(graph, graph.reordered(graph.broadcast(condition, dims), dims));
  if (program.dims[into].making == Dim::Making::kGiven)
    fail("'{}' has a size already, and compress finds its own; give into= a new name", program.dims[into].name);
  if (graph.once(fmt::format("places along {}", into), [&] { return condition; }) != condition)
    operand.refuse(fmt::format("calls that share into={} must share their condition", program.dims[into].name));

  const bool is_new = program.dims[into].making == Dim::Making::kPending;
  SourcePtr found_places;
  const TermId places = graph.once(fmt::format("places {} {}", TermId{mask}, into), [&]() -> TermId {
    const Index bound = volume(program.bounds_of(dims));
    const LengthAnswer finding = answer_to(graph, [&] {
      const bool picks_coordinates = is_new && dims.size() == 1 && coordinates_of(graph, dims[0]);
      return LengthSearch{into,
                          bound,
                          {{mask, "the condition", picks_coordinates}, {counts_of_slabs(mask), "the counts", true}},
                          operand.node};
    });
    if (finding.trial_length) {
      if (is_new)
        make_dim(program.dims[into], std::min(*finding.trial_length, graph.size_of(dims)), Dim::Making::kMade, true,
                 bound);
      if (finding.arrays.empty()) return graph.index(into);
      const auto open = [size = program.dims[into].size](const SourcePtr&) {
        return constant({{size}, DType::kInt64}, {});
      };
      return positions_from(graph, finding.arrays[0], DType::kInt64, {into}, open, View::Nonzero{});
    }
    const MaskCounts counts(*finding.contents[1]);
    if (is_new) make_dim(program.dims[into], counts.total(), Dim::Making::kMade, true, std::nullopt);
    if (const Dim& dim = program.dims[into]; dim.size != counts.total()) {
      operand.refuse(fmt::format(
          "'{}' has {} from an earlier call, and this condition gives {}; calls that share into= must share "
          "their condition",
          dim.shown_name(), counted(dim.size, "element"), counts.total()));
    }
    if (finding.contents[0]) found_places = nonzero(finding.contents[0], counts);
    const auto open = [counts](const SourcePtr& stored) { return nonzero(stored, counts); };
    return positions_from(graph, finding.arrays[0], DType::kInt64, {into}, open, View::Nonzero{counts.shared_starts()});
  });
  if (const auto all = dims.size() == 1 ? coordinates_to_pass_on(call, dims[0], into) : std::nullopt; all && is_new) {
    set_coordinates(
        program, into,
        found_places ? coordinates_at(*all, found_places) : picked(*all, Picks::all(program.dims[into].size)));
  }
  return places;
}

}  // namespace ferry::detail::ops
