#include "program/graph.hpp"

#include <fmt/format.h>

namespace ferry::detail {

using Form = Term::Form;

namespace {

const KnownInputs& nothing_known() {
  static const KnownInputs nothing;
  return nothing;
}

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

Graph::Graph(Program& program) : Graph(program, nothing_known()) {}

Index Graph::size_of(const Dims& dims) const {
  Integer product = 1;
  for (const DimId dim : dims) product = std::min(product * program_.dims[dim].size, Integer{1} << 60U);
  return static_cast<Index>(product);
}

Dims Graph::dims_of(const Terms& ids) const {
  Dims dims;
  for (const TermId id : ids) dims = dims.empty() ? terms_[id].dims : joined(std::move(dims), terms_[id].dims);
  return dims;
}

const Assignment& Graph::assignment_of(TermId id) const {
  return *(terms_[id].form == Form::kResult ? node_assignments_[terms_[id].node] : term_assignments_[id]);
}

TermId Graph::add(Term term) {
  if (term.dims.size() > kMaxArrayDims || size_of(term.dims) >= Index{1} << 56U)
    fail("this would have the dims {}, which is too large", program_.names_of(term.dims));
  const TermId id =
      known_terms_.find_or_add(hash_of(term), terms_.size(), [&](TermId other) { return terms_[other] == term; });
  if (id < terms_.size()) return id;
  auto widest =
      static_cast<std::uint8_t>(term.form == Form::kLoad || term.form == Form::kResult ? term.dims.size() : 0);
  for (const TermId operand : term.operands) widest = std::max(widest, widest_leaf_[operand]);
  widest_leaf_.push_back(widest);
  term_assignments_.push_back(assignment_);
  last_walk_.push_back(0);
  terms_.push_back(std::move(term));
  return id;
}

Terms Graph::add_node(HeavyNode node) {
  const NodeId id =
      known_nodes_.find_or_add(hash_of(node), nodes_.size(), [&](NodeId other) { return nodes_[other] == node; });
  if (id == nodes_.size()) {
    nodes_.push_back(std::move(node));
    node_assignments_.push_back(assignment_);
  }
  Terms results;
  for (const auto& [type, dims] : nodes_[id].results) {
    results.push_back(add({.form = Form::kResult,
                           .type = type,
                           .dims = dims,
                           .along = {dims.begin(), dims.end()},
                           .node = id,
                           .result = results.size()}));
  }
  return results;
}

TermId Graph::sibling(TermId id, std::size_t result) { return add_node(node_of(id)).at(result); }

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

Terms Graph::closure(const Terms& roots) const {
  Terms found;
  walk(roots, [&](TermId id) {
    found.push_back(id);
    return Next::kOperands;
  });
  std::ranges::sort(found);
  return found;
}

// Earlier calls are remembered, so that a chain is renamed once however often it is used.
TermId Graph::renamed(TermId id, const Renaming& names) {
  std::unordered_map<TermId, TermId>& made = renamed_[names];
  Terms parts;
  walk({&id, 1}, [&](TermId part) {
    if (std::ranges::none_of(terms_[part].dims, [&](DimId dim) { return names.contains(dim); })) made[part] = part;
    if (made.contains(part)) return Next::kSkip;
    parts.push_back(part);
    return Next::kOperands;
  });
  std::ranges::sort(parts);
  const auto rename = [&](DimId dim) { return names.contains(dim) ? names.at(dim) : dim; };
  for (const TermId part : parts) {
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
  Renaming names;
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

TermId Graph::reordered(TermId id, const Dims& dims) {
  if (terms_[id].dims == dims) return id;
  Term term = terms_[id];
  term.dims = dims;
  return add(std::move(term));
}

TermId Graph::weakened(TermId id) {
  Term term = terms_[id];
  term.weak = true;
  return add(std::move(term));
}

TermId Graph::apply(DType type, const Primitive& primitive, Terms operands) {
  Dims dims = dims_of(operands);
  const auto is_unnamed = [&](DimId dim) { return !program_.dims[dim].is_named(); };
  const auto is_in_line = [&](TermId id) { return terms_[id].dims.empty() || terms_[id].dims == dims; };
  if (lines_up_unnamed_ && std::ranges::any_of(dims, is_unnamed) && !std::ranges::all_of(operands, is_in_line)) {
    std::vector<Dims> shapes;
    shapes.reserve(operands.size());
    for (const TermId id : operands) shapes.push_back(terms_[id].dims);
    const Dims frame = frame_of(program_, std::move(shapes));
    for (TermId& id : operands) {
      if (std::ranges::any_of(terms_[id].dims, is_unnamed)) id = lined_up(id, frame);
    }
    dims = dims_of(operands);
    dims = joined(joined({}, among(frame, dims)), dims);
  }
  return add({.form = Form::kApply,
              .type = type,
              .dims = std::move(dims),
              .primitive = &primitive,
              .operands = std::move(operands)});
}

TermId Graph::with_operands(TermId id, Terms operands) {
  if (operands == terms_[id].operands) return id;
  const LiningUp only_equal_dims(*this, false);
  return apply(terms_[id].type, *terms_[id].primitive, std::move(operands));
}

// No term that is older than `from` can be made of it.
TermId Graph::substituted(TermId id, TermId from, TermId to) {
  Terms parts;
  walk({&id, 1}, [&](TermId part) {
    if (part <= from || terms_[part].form != Form::kApply) return Next::kSkip;
    parts.push_back(part);
    return Next::kOperands;
  });
  std::ranges::sort(parts);
  std::map<TermId, TermId> made{{from, to}};
  const auto replacement = [&](TermId part) { return made.contains(part) ? made.at(part) : part; };
  for (const TermId part : parts) {
    Terms operands = terms_[part].operands;
    std::ranges::transform(operands, operands.begin(), replacement);
    made[part] = with_operands(part, operands);
  }
  return replacement(id);
}

// A load keeps its form, so that it can still be shifted or copied directly.
TermId Graph::broadcast(TermId id, const Dims& dims) {
  if (terms_[id].dims.size() == dims.size()) return reordered(id, dims);
  return add({.form = Form::kApply, .type = terms_[id].type, .dims = dims, .primitive = &kIdentity, .operands = {id}});
}

ArrayId Graph::temporary(DType type, const Dims& dims, std::string_view what) {
  const std::string owner = assignment_->shown_name();
  Array array;
  array.spec.name = {program_.unused_name(fmt::format("{} within '{}'", what, owner)), assignment_->place};
  array.temporary_of = owner;
  array.spec.role = Role::kScratch;
  array.type = type;
  array.dims = dims;
  for (const DimId dim : dims) array.shape.push_back(program_.dims[dim].size);
  program_.arrays.push_back(std::move(array));
  return program_.arrays.size() - 1;
}

}  // namespace ferry::detail
