#include "codegen/nest.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/checked.hpp"

namespace ferry::detail::codegen {
namespace {

using Along = std::vector<std::optional<DimId>>;

std::string constant_text(const Term& term, const std::string& parameter) {
  std::string text = parameter;
  if (const double real = to_double(term.number); term.literal && is_inexact(term.type)) {
    text = std::isnan(real)   ? (std::signbit(real) ? "-NAN" : "NAN")
           : std::isinf(real) ? (real < 0 ? "-INFINITY" : "INFINITY")
                              : fmt::format("{:.17e}", real);
  } else if (term.literal) {
    text = fmt::format("{}ULL", static_cast<std::uint64_t>(checked(to_integer(term.number))));
  }
  return term.type == DType::kFloat16 ? "fx::to_half(" + text + ")"
                                      : fmt::format("fx::to<{}>({})", value_type(term.type), text);
}

std::string code_of(const Term& term, const Strings& operands) {
  std::string text;
  const std::string_view code = term.primitive->code;
  for (std::size_t i = 0; i < code.size(); ++i) {
    const bool is_placeholder = code[i] == '_' && (i == 0 || std::isalnum(code[i - 1]) == 0) &&
                                (code[i + 1] == 'T' || std::isdigit(code[i + 1]) != 0);
    text += !is_placeholder    ? std::string(1, code[i])
            : code[++i] == 'T' ? value_type(term.type)
                               : operands.at(code[i] - '1');
  }
  return term.type == DType::kFloat16 ? "fx::to_half(" + text + ")" : text;
}

Along along_of(const Program& program, const Store& store) {
  const Dims& dims = program.arrays[store.target].dims;
  Along along(dims.begin(), dims.end() - (store.reducer != nullptr && store.reducer->fields > 1 ? 1 : 0));
  if (store.group) std::ranges::find(along, store.group)->reset();
  return along;
}

/// Values as bytes, from which they could be read back.
class Signer {
 public:
  template <class... Values>
  void add(const Values&... values) {
    (add_one(values), ...);
  }
  std::string bytes;

 private:
  template <class Scalar>
  void add_one(const Scalar& value) {
    static_assert(std::is_scalar_v<Scalar> || std::is_same_v<Scalar, Integer>);
    const auto own = std::as_bytes(std::span(&value, 1));
    bytes.append(reinterpret_cast<const char*>(own.data()), own.size());
  }
  template <class Item>
  void add_one(const std::vector<Item>& items) {
    add(items.size());
    for (const Item& item : items) add_one(item);
  }
  void add_one(const std::string& text) {
    add(text.size());
    bytes += text;
  }
  void add_one(const Shift& shift) { add(shift.axis, shift.boundary); }
  void add_one(const Nest::Indexing& access) {
    add(access.pointer, access.element, access.loops, access.shifts, access.picked, access.element_bytes);
  }
};

}  // namespace

Nest::Nest(const Lowering& lowering, const Schedule& schedule, const Fusion& fusion)
    : space(fusion.space), graph_(lowering.graph()), schedule_(schedule) {
  const Graph& graph = graph_;
  const Terms values = fusion.values();
  order_terms(lowering.facts(), values);
  form_loops(fusion);
  for (const Task* task : fusion.tasks) add_output(*task->store());
  for (const TermId id : terms_) {
    if (graph[id].form == Term::Form::kLoad) add_load(id);
    if (graph[id].form == Term::Form::kApply) define(graph[id].primitive->definitions);
  }
  add_distance(reach(inner()));
  const Dims uncut = lowering.facts().uncut(values);
  split = without(space, uncut);
  for (const Follower& follower : followers()) {
    if (contains(uncut, follower.dim)) std::erase(split, follower.leader);
  }
  add_parameters();
  if (grouping) parameters.add_number("groups", length_argument({checked(fusion.tasks[0]->store()->group)}));
}

// Work keeps the order of the formulas. A load, an index or a constant comes just before its first use, since other
// formulas may have had it first, and that must not change this kernel's text.
void Nest::order_terms(const LoopFacts& facts, const Terms& values) {
  std::vector<std::pair<std::size_t, TermId>> work;
  graph_.walk(values, [&](TermId id) {
    if (!graph_[id].operands.empty()) work.emplace_back(facts[id].order, id);
    return Graph::Next::kOperands;
  });
  std::ranges::sort(work);
  const auto place = [&](TermId id) {
    if (places_.try_emplace(id, terms_.size()).second) terms_.push_back(id);
  };
  for (const auto& [order, id] : work) {
    std::ranges::for_each(graph_[id].operands, place);
    place(id);
  }
  std::ranges::for_each(values, place);
}

std::string Nest::signature() const {
  Signer signer;
  signer.add(loops, definitions, terms_.size(), outputs.size(), whole_dims_.size(), distance_text(reach(inner())));
  for (std::size_t i = 0; i < terms_.size(); ++i) {
    const Term& term = graph_[terms_[i]];
    signer.add(term.form, term.type, term.primitive, term.literal, term.operands.size());
    for (const TermId operand : term.operands) signer.add(place_of(operand));
    if (term.form == Term::Form::kLoad) {
      signer.add(loads.at(i), term.field.value_or(-1));
      for (const Shift& shift : loads.at(i).shifts) signer.add(distance_text(shift.distance));
    }
    if (term.form == Term::Form::kIndex) signer.add(term.dims);
    if (term.form == Term::Form::kConstant && term.literal)
      std::visit([&](auto number) { signer.add(term.number.index(), number); }, term.number);
  }
  for (const Output& output : outputs) signer.add(output.access, output.values, output.reducer);
  if (grouping)
    signer.add(grouping->label, grouping->kept, grouping->kept_size, grouping->count, grouping->is_counting);
  return std::move(signer.bytes);
}

void Nest::define(std::string_view text) {
  if (definitions.find(text) == std::string::npos) definitions += text;
}

// `picks` has the position and the length of each axis that values index.
std::string Nest::picked_position(const Along& along,
                                  const std::map<std::size_t, std::pair<std::string, std::string>>& picks) const {
  std::string text = "0L";
  for (std::size_t axis = 0; axis < along.size(); ++axis) {
    if (const auto pick = picks.find(axis); pick != picks.end()) {
      text = fmt::format("({} * {} + {})", text, pick->second.second, pick->second.first);
    } else if (along[axis] && loops[loop_of(checked(along[axis]))].front() == along[axis]) {
      text = fmt::format("({0} * n{1} + i{1})", text, loop_of(checked(along[axis])));
    }
  }
  return text;
}

// Terms are named by their place in this kernel, so that its text does not depend on the rest of the job.
std::size_t Nest::place_of(TermId id) const { return places_.at(id); }

void Nest::add_output(const Store& store) {
  const ArrayId target = schedule_.array(store.target);
  const DType type = graph_.program().arrays[target].type;
  Output& output = outputs.emplace_back();
  for (const TermId id : store.values) {
    const std::string value = fmt::format("v{}", place_of(id));
    output.values.push_back(store.reducer == nullptr && type == DType::kFloat16 ? "fx::narrow(" + value + ")" : value);
  }
  if (store.reducer != nullptr) {
    output.reducer = struct_of(*store.reducer, type);
    define(store.reducer->definition);
  }
  output.access = access_of(target, along_of(graph_.program(), store),
                            store.reducer == nullptr ? storage_type(type) : output.reducer + "::Total");
  written_[target] = store.reducer;
  if (!store.group) return;
  const Along along = along_of(graph_.program(), store);
  if (!grouping) grouping = {output.values.back(), output.access.loops};
  grouping->count = graph_.size_of({*store.group});
  grouping->kept_size = graph_.size_of(among(space, graph_.program().arrays[target].dims));
  grouping->is_counting &= store.reducer != nullptr && store.reducer->opcode == Opcode::kAdd &&
                           (type == DType::kInt64 || type == DType::kUint64);
  const auto axis = static_cast<std::size_t>(std::find(along.begin(), along.end(), std::nullopt) - along.begin());
  output.access.picked = picked_position(along, {{axis, {"label", "groups"}}});
  output.values.pop_back();
}

void Nest::add_load(TermId id) {
  const Term& term = graph_[id];
  const Array& array = graph_.program().arrays[term.array];
  const std::string element = storage_type(array.type);
  Indexing& access = loads[place_of(id)] =
      access_of(schedule_.array(term.array), term.along,
                term.field ? fmt::format("fx::Fields<{}, {}>", element, array.shape.back()) : element);
  access.element_bytes = size_of(array.type) * static_cast<std::size_t>(term.field ? array.shape.back() : 1);
  for (const auto& [axis, distance, boundary] : term.shifts) {
    const std::optional<DimId>& dim = term.along[axis];
    if (!dim) continue;
    access.shifts.push_back({loop_of(*dim), distance, boundary});
    add_distance(distance);
  }
  if (term.picks.empty()) return;
  std::map<std::size_t, std::pair<std::string, std::string>> picks;
  for (std::size_t i = 0; i < term.picks.size(); ++i)
    picks[term.picks[i]] = {fmt::format("v{}", place_of(term.operands[i])), length_of_whole(array.dims[term.picks[i]])};
  access.picked = picked_position(term.along, picks);
  access.loops.clear();
}

void Nest::add_distance(Index distance) {
  if (is_far(distance) && std::ranges::count(far_distances_, distance) == 0) far_distances_.push_back(distance);
}

std::string Nest::distance_text(Index distance) const {
  return is_far(distance) ? fmt::format("d{}", std::ranges::find(far_distances_, distance) - far_distances_.begin())
                          : fmt::format("{}L", distance);
}

std::string Nest::length_of_whole(DimId dim) {
  whole_dims_ = joined(whole_dims_, {dim});
  return fmt::format("m{}", std::ranges::find(whole_dims_, dim) - whole_dims_.begin());
}

// An axis that stands for another dim is cut in step with it.
std::vector<Follower> Nest::followers() const {
  std::vector<Follower> all;
  for (const auto& entry : loads) {
    const Term& load = graph_[terms_[entry.first]];
    const Array& array = graph_.program().arrays[load.array];
    for (std::size_t i = 0; i < load.along.size(); ++i) {
      if (!load.along[i] || load.along[i] == array.dims[i]) continue;
      const auto known = std::ranges::find(all, array.dims[i], &Follower::dim);
      if (contains(space, array.dims[i]) || (known != all.end() && known->leader != load.along[i]))
        fail("an unnamed axis of '{}' lines up with two different dims here; give it 'dims'", array.name());
      if (known == all.end()) all.push_back({array.dims[i], checked(load.along[i])});
    }
  }
  return all;
}

void Nest::add_parameters() {
  const Program& program = graph_.program();
  const std::vector<Follower> following = followers();
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    const auto& [id, element] = arrays_[i];
    std::map<DimId, Index> halo;
    for (const auto& [place, access] : loads) {
      for (const auto& shift : access.shifts) {
        const DimId dim = loops[shift.axis][0];
        if (schedule_.array(graph_[terms_[place]].array) == id && shift.boundary != Boundary::kWrap)
          halo[dim] = std::min(reach(shift.axis), program.dims[dim].size);
      }
    }
    const auto written = written_.find(id);
    parameters.add_array(
        fmt::format("a{}", i), element,
        written == written_.end()    ? array_argument(id, Intent::kIn, access_to(program.arrays[id], halo, following))
        : written->second == nullptr ? array_argument(id, Intent::kOut)
                                     : array_argument(id, Intent::kOut, access::Reduce{written->second}));
  }
  for (const TermId id : terms_) {
    const Term& term = graph_[id];
    const std::string name = fmt::format("k{}", place_of(id));
    if (term.form == Term::Form::kIndex) parameters.add_number(name, offset_argument(term.dims[0]));
    if (term.form == Term::Form::kConstant && !term.literal)
      parameters.add_number(name, number_argument(term.number, term.type));
  }
  for (std::size_t a = 0; a < loops.size(); ++a)
    parameters.add_number(fmt::format("n{}", a), length_argument(loops[a]));
  for (const DimId dim : Dims(whole_dims_)) parameters.add_number(length_of_whole(dim), length_argument({dim}));
  for (const Index distance : far_distances_)
    parameters.add_number(distance_text(distance), number_argument(Integer{distance}));
  parameters.add_number("size", length_argument(space));
}

void Nest::form_loops(const Fusion& fusion) {
  std::vector<Along> layouts;
  Dims alone;
  for (const Task* task : fusion.tasks) layouts.push_back(along_of(graph_.program(), *task->store()));
  for (const TermId id : terms_) {
    const Term& term = graph_[id];
    if (term.form == Term::Form::kIndex) alone.push_back(term.dims[0]);
    for (const auto& shift : term.shifts) alone.push_back(term.along[shift.axis].value_or(SIZE_MAX));
    layouts.push_back(term.along);
    if (term.picks.empty()) std::erase(layouts.back(), std::nullopt);  // No loop runs across a picked axis.
  }
  for (const DimId dim : fusion.space) {
    const auto continues = [&](const Along& layout) {
      const auto before = std::find(layout.begin(), layout.end(), loops.back().back());
      const auto here = std::find(layout.begin(), layout.end(), dim);
      return here == layout.end() ? before == here : before != layout.end() && before + 1 == here;
    };
    if (loops.empty() || contains(alone, dim) || contains(alone, loops.back().back()) ||
        !std::all_of(layouts.begin(), layouts.end(), continues)) {
      loops.emplace_back();
    }
    loops.back().push_back(dim);
  }
  if (loops.empty()) loops.emplace_back();
}

std::size_t Nest::loop_of(DimId dim) const {
  return static_cast<std::size_t>(
      std::find_if(loops.begin(), loops.end(), [&](const Dims& dims) { return contains(dims, dim); }) - loops.begin());
}

Nest::Indexing Nest::access_of(ArrayId array, const Along& along, const std::string& element) {
  auto known = std::ranges::find(arrays_, array, &decltype(arrays_)::value_type::first);
  if (known == arrays_.end()) known = arrays_.emplace(known, array, element);
  Indexing access{fmt::format("a{}", known - arrays_.begin()), element};
  for (const auto& dim : along) {
    if (dim && (access.loops.empty() || access.loops.back() != loop_of(*dim))) access.loops.push_back(loop_of(*dim));
  }
  return access;
}

std::vector<std::size_t> Nest::all_loops() const {
  std::vector<std::size_t> all(loops.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

const Nest::Output* Nest::first_reduction() const {
  return outputs.front().reducer.empty() ? nullptr : &outputs.front();
}

Index Nest::reach(std::size_t loop) const {
  Index most = 0;
  for (const auto& entry : loads) {
    Index total = 0;
    for (const Shift& shift : entry.second.shifts) total += shift.axis == loop ? std::abs(shift.distance) : 0;
    most = std::max(most, total);
  }
  return most;
}

std::optional<std::size_t> Nest::transposed_loop() const {
  for (const auto& [id, access] : loads) {
    if (contains(access.loops, inner()) && access.loops.back() != inner() && access.shifts.empty())
      return access.loops.back();
  }
  return std::nullopt;
}

std::string Nest::position(const Indexing& access, bool clamp_inner) const {
  if (!access.picked.empty()) return access.picked;
  std::string text;
  for (const std::size_t loop : access.loops) {
    std::string at = fmt::format("i{}", loop);
    for (auto shift = access.shifts.rbegin(); shift != access.shifts.rend(); ++shift) {
      if (shift->axis != loop) continue;
      const std::string distance = distance_text(shift->distance);
      at = clamp_inner || loop != inner() ? fmt::format("fx::shifted<fx::Boundary({})>({}, {}, n{})",
                                                        static_cast<int>(shift->boundary), at, distance, loop)
                                          : fmt::format("({} + {})", at, distance);
    }
    text = text.empty() ? at : fmt::format("({} * n{} + {})", text, loop, at);
  }
  return text.empty() ? "0" : text;
}

std::string Nest::body(const Fetch& fetch, bool clamp_inner) const {
  std::string text;
  for (std::size_t i = 0; i < terms_.size(); ++i) {
    const Term& term = graph_[terms_[i]];
    std::string value;
    if (term.form == Term::Form::kConstant) {
      value = constant_text(term, fmt::format("k{}", i));
    } else if (term.form == Term::Form::kIndex) {
      value = fmt::format("k{} + i{}", i, loop_of(term.dims[0]));
    } else if (term.form == Term::Form::kLoad) {
      const Indexing& access = loads.at(i);
      const auto held = fetch ? fetch(i, access) : std::nullopt;
      value = held ? *held : fmt::format("{}[{}]", access.pointer, position(access, clamp_inner));
      if (term.field) value += fmt::format(".at[{}]", *term.field);
      if (term.type == DType::kFloat16) value = "fx::widen(" + value + ")";
    } else {
      Strings names;
      for (const TermId id : term.operands) names.push_back(fmt::format("v{}", place_of(id)));
      value = code_of(term, names);
    }
    text += fmt::format("const {} v{} = {};\n", value_type(term.type), i, value);
  }
  if (grouping) text += fmt::format("const long label = {0} >= 0 && {0} < groups ? {0} : -1;\n", grouping->label);
  return text;
}

std::string Nest::for_each_output(std::string_view format) const {
  std::string text;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Output& output = outputs[i];
    text += fmt::format(fmt::runtime(format), fmt::arg("i", i), fmt::arg("R", output.reducer),
                        fmt::arg("value", output.value()),
                        fmt::arg("total", fmt::format("{}[{}]", output.access.pointer, output.access.picked)));
  }
  return text;
}

std::string Nest::stores() const {
  std::string text;
  for (const Output& output : outputs) {
    if (output.reducer.empty())
      text += fmt::format("{}[{}] = {};\n", output.access.pointer, position(output.access), output.value());
  }
  return text;
}

}  // namespace ferry::detail::codegen
