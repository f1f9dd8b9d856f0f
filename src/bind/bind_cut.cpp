// Checks a step's promise about where it may be cut: `split`, `halo`, `follow` and `reduce`.
#include "bind/bind.hpp"
#include "ops/reducers.hpp"
#include "program/scope.hpp"

namespace ferry::detail {
namespace {

Follower bind_follower(const Program& program, const Step& step, const Name& name, const Expr& expr) {
  Follower follower;
  follower.dim = program.dim_named(name);
  if (step.split.contains(follower.dim))
    refuse(name.place, "'{}' is in 'split', so it cannot also follow another dim", name.value);
  Region region;
  static_cast<void>(evaluate(expr, scope_of(program, region)));
  std::set<DimId> leaders;
  for_each_name(expr.root, [&](const ExprNode& node) {
    const auto dim = node.type == ExprNode::Type::kName ? program.find_dim(node.text) : std::nullopt;
    if (dim && step.split.contains(*dim)) leaders.insert(*dim);
  });
  if (leaders.size() != 1)
    refuse(expr.place, "'{}' must follow exactly one dim of 'split', as in {{w: half * 2}}", name.value);
  follower.leader = *leaders.begin();

  const Dim& leader = program.dims[follower.leader];
  const auto at = [&](Index length) {
    region.set(follower.leader, 0, length);
    return to_double(evaluate(expr, scope_of(program, region)));
  };
  const auto scale = to_integer(at(2) - at(1));
  const auto extra = to_integer(at(0));
  bool straight =
      scale && extra && *scale >= 1 && *extra >= 0 && *scale < Integer{1} << 40U && *extra < Integer{1} << 40U;
  for (const Index length : {Index{1}, Index{3}, Index{1000}, leader.size}) {
    straight = straight && at(length) == static_cast<double>((*scale * length) + *extra);
  }
  if (!straight) {
    refuse(expr.place,
           "'follow' takes the form '{} * SCALE + EXTRA', with whole numbers, SCALE at least 1 and EXTRA at least 0; "
           "put the shorter dim in 'split', and let the longer one follow",
           leader.name);
  }
  follower.scale = static_cast<Index>(*scale);
  follower.extra = static_cast<Index>(*extra);
  // Binning an odd length leaves a remainder, or a short last bin.
  const Index size = program.dims[follower.dim].size;
  const bool are_known = !leader.bound && !program.dims[follower.dim].bound;
  if (are_known && std::abs(at(leader.size) - static_cast<double>(size)) >= static_cast<double>(follower.scale)) {
    refuse(expr.place, "'{}' has the size {}, but '{}' is {} for the whole of '{}'", name.value, size, expr.source,
           at(leader.size), leader.name);
  }
  return follower;
}

// Gives each of the step's tiled arguments of that array this access.
void set_access(Step& step, ArrayId id, const Access& access) {
  for (Argument& argument : step.args) {
    auto* array = std::get_if<ArrayArgument>(&argument.value);
    if (array != nullptr && array->id == id && !array->is_whole()) array->access = access;
  }
}

void bind_reduce(const Program& program, Step& step) {
  for (const auto& [name, op] : step.spec()->reduce) {
    const ArrayId id = program.array_named(name);
    if (!step.writes.contains(id))
      refuse(name.place, "'{}' is in 'reduce', but the step does not write it", name.value);
    if ((op == ReduceOp::kMin || op == ReduceOp::kMax) && kind_of(program.arrays[id].type) == Kind::kComplex) {
      refuse(name.place, "'{}' is complex, so it has no {}", name.value, ops::reducer_for(op).name);
    }
    if (!step.halo.empty()) {
      refuse(name.place,
             "a step with 'reduce' must see each element once, so it cannot have a 'halo'; do the stencil in a step "
             "before it");
    }
    set_access(step, id, access::Reduce{&ops::reducer_for(op)});
  }
}

void check_written(const Program& program, const Step& step, ArrayId id) {
  const Array& array = program.arrays[id];
  for (const Name& name : step.spec()->split) {
    const DimId dim = program.dim_named(name);
    bool is_cut = array.has(dim);
    for (const Follower& follower : step.followers) {
      if (follower.leader != dim || !array.has(follower.dim)) continue;
      if (follower.extra != 0) {
        refuse(name.place,
               "{} writes '{}', whose dim '{}' follows '{}' with {} to spare, so that tiles would overlap; only arrays "
               "that are read can be padded",
               step.label, array.name(), program.dims[follower.dim].name, name.value, follower.extra);
      }
      if (is_cut)
        refuse(name.place, "{} writes '{}', two of whose dims would be cut together; tiles would miss parts of it",
               step.label, array.name());
      is_cut = true;
    }
    if (is_cut || step.reduce.contains(id)) continue;
    refuse(name.place,
           "{0} writes '{1}', whose dims {2} lack the split dim '{3}' (size {4}), so every tile would write all {5} of "
           "it. Add "
           "'reduce: {{{1}: sum}}' (or min, max), take '{3}' out of 'split', or, if the step only reads '{1}', make "
           "its parameter const",
           step.label, array.name(), program.names_of(array.dims), name.value, program.dims[dim].size,
           counted(volume(array.shape), "element"));
  }
}

// With `threads: h / 8`, a tile that is shorter along `h` has threads that are partly idle.
void find_grains(const Program& program, Step& step) {
  for (const Expr& threads : step.spec()->threads) {
    const ExprNode& root = threads.root;
    if (root.type != ExprNode::Type::kBinary || root.text != "/" || root.operands[0].type != ExprNode::Type::kName ||
        root.operands[1].type != ExprNode::Type::kNumber)
      continue;
    const auto dim = program.find_dim(root.operands[0].text);
    const double each = to_double(root.operands[1].number);
    if (dim && each > 1 && each <= 1024) step.grain[*dim] = static_cast<Index>(each);
  }
}

}  // namespace

void bind_cut(const Program& program, Step& step) {
  for (const Name& name : step.spec()->split) step.split.insert(program.dim_named(name));
  for (const auto& [name, expr] : step.spec()->follow)
    step.followers.push_back(bind_follower(program, step, name, expr));
  for (const auto& [name, expr] : step.spec()->halo) {
    const DimId dim = program.dim_named(name);
    const Index width = evaluate_count(expr, scope_of(program), "a halo");
    if (width == 0) continue;
    if (!step.split.contains(dim)) refuse(name.place, "'{}' has a halo, but is not in 'split'", name.value);
    step.halo[dim] = std::min(width, std::max<Index>(1, program.dims[dim].size));
  }
  find_grains(program, step);
  step.summarise(program.arrays);
  for (const ArrayId id : step.tiled) set_access(step, id, access_to(program.arrays[id], step.halo, step.followers));
  bind_reduce(program, step);
  step.summarise(program.arrays);
  for (const ArrayId id : step.writes) check_written(program, step, id);
  for (const Name& name : step.spec()->split) {
    const DimId dim = program.dim_named(name);
    const bool leads = std::any_of(step.followers.begin(), step.followers.end(),
                                   [&](const Follower& f) { return f.leader == dim && step.dims.contains(f.dim); });
    if (!step.dims.contains(dim) && !leads) {
      refuse(name.place,
             "{} is split along '{}', but none of its arrays or arguments has that dim, so every tile would do the "
             "same work",
             step.label, name.value);
    }
  }
}

}  // namespace ferry::detail
