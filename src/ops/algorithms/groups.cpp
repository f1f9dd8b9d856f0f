// Reductions with `by=`.
//
// A node's last operand is the labels, which are positions along the one dim of `into`. Before them come the values of
// a total, or the keys and their ranks. It removes `dims`.
#include "ops/algorithms/kernel_call.hpp"
#include "ops/algorithms/made_dims.hpp"
#include "ops/algorithms/running.hpp"
#include "ops/algorithms/sorting.hpp"
#include "ops/algorithms/span.hpp"
#include "ops/reducers.hpp"

namespace ferry::detail::ops {
namespace {

// Labels that are left out go last.
Value key_of_labels(const Value& labels, DimId group) {
  const Value size = size_value(labels.graph(), {group});
  return ((labels >= 0) & (labels < size))
      .choose(labels, size)
      .as(labels.graph().size_of({group}) < 65535 ? DType::kUint16 : DType::kUint64);
}

/// A node of totals by groups.
struct Grouping {
  explicit Grouping(const Site& site)
      : graph(site.graph),
        values(site.operands.begin(), site.operands.end() - 1),
        labels(graph, site.operands.back()),
        reducer(*site.attributes.reducer),
        group(site.attributes.into[0]),
        order(site.lowering.natural_order(values)),
        rows(without(order, site.attributes.dims)),
        frame(among(order, site.attributes.dims)) {}

  [[nodiscard]] double value_bytes() const {
    double bytes = 0;
    for (const TermId id : values) bytes += static_cast<double>(size_of(graph[id].type));
    return bytes * static_cast<double>(graph.size_of(order));
  }

  Graph& graph;
  Terms values;
  Value labels;
  const Reducer& reducer;
  DimId group;
  Dims order;  ///< The values' dims, as the next two are.
  Dims rows;
  Dims frame;
};

// So many frames make it worth working on their labels once.
constexpr Index kManyFrames = 8;
// With more groups than this, the tables of a GPU's blocks have room for only a few blocks.
constexpr Index kManyGroups = 8192;

// Labels that many frames share are worked out once, and read back in few bytes.
Terms group_in_a_loop(const Site& site) {
  Grouping g(site);
  const bool is_shared = !g.order.empty() && contains(g.labels.dims(), g.order.back()) &&
                         g.graph.size_of(g.order) / kManyFrames >= std::max<Index>(1, g.graph.size_of(g.labels.dims()));
  g.values.push_back(is_shared ? site.lowering.materialised(key_of_labels(g.labels, g.group)) : g.labels);
  return site.lowering.totals(g.values, g.reducer, site.attributes.dims, g.group);
}

// On a GPU each value meets the labels of its batch of 256, and many groups leave most of the card idle.
Work work_in_a_loop(const Site& site) {
  constexpr double kBatchBytes = 256 * sizeof(int);
  constexpr double kGroupsThatFill = 128;
  const Grouping g(site);
  const Work reading = site.sweep(g.value_bytes());
  if (!site.machine.is_gpu()) return reading;
  const double idling = std::max(1.0, static_cast<double>(g.graph.size_of({g.group})) / kGroupsThatFill);
  return reading + Work{.cached_bytes = static_cast<double>(g.graph.size_of(g.order)) * kBatchBytes * idling};
}

// Listing the members pays if many rows share it, or if a table of totals for each block would be too large.
bool suits_sparse_rows(const Site& site) {
  constexpr Index kWarp = 32;
  const Grouping g(site);
  const Dims& removed = site.attributes.dims;
  const Index groups = g.graph.size_of({g.group});
  const Index frame = g.graph.size_of(g.frame);
  const bool pays = (g.graph.size_of(g.rows) >= kManyFrames && frame >= kWarp * groups) ||
                    (groups > kManyGroups && g.reducer.needs_fixed_order(g.graph[g.values[0]].type));
  const bool is_shared = without(g.labels.dims(), removed).empty() && g.order == joined(g.rows, g.frame) &&
                         g.frame.size() == removed.size();
  return pays && is_shared && frame > 0 && groups > 0;
}

Work work_of_sparse_rows(const Site& site) {
  const Grouping g(site);
  const Index frame = g.graph.size_of(g.frame);
  const std::size_t key_bytes = size_of(key_of_labels(g.labels, g.group).type());
  return work_of_sorting(site, {static_cast<double>(frame), frame, key_bytes, sizeof(Index)}) +
         site.sweep((3 * g.value_bytes()) + (static_cast<double>(g.graph.size_of(g.order)) * sizeof(Index)));
}

// For labels that many frames share: each group's members are listed once.
Terms group_by_sparse_rows(const Site& site) {
  const Grouping g(site);
  Graph& graph = site.graph;
  Lowering& lowering = site.lowering;
  const DimId places =
      graph.hidden_dim(graph.size_of(g.frame), "members of " + graph.program().dims[g.group].shown_name());
  const DimId edges =
      graph.hidden_dim(graph.size_of({g.group}) + 1, "edges of " + graph.program().dims[g.group].shown_name());
  const Sorted list =
      sorted_pairs(graph, key_of_labels(g.labels, g.group), flat_index(graph, g.frame), g.frame, places);
  const ArrayId members = lowering.stored(list.items, {places});
  const ArrayId starts =
      lowering.stored(rank_among({graph, list.keys}, places, index_along(graph, edges), false), {edges});
  const DType type = graph[g.values[0]].type;
  Terms totals = lowering.new_totals(g.reducer, type, joined(g.rows, {g.group}));
  std::vector<ArrayId> inputs;
  for (const TermId value : g.values) inputs.push_back(lowering.stored(graph.broadcast(value, g.order), g.order));
  KernelCall call(lowering, "reduce_sparse_rows", "groups");
  call.template_reducer(g.reducer, type);
  call.write_totals("totals", graph[totals[0]].array);
  call.load_as_total("load", inputs);
  call.read("members", members);
  call.read("starts", starts);
  call.length("rows", g.rows);
  call.length("length", g.frame);
  call.length("groups", {g.group});
  call.add_cuda_kernel(g.rows, {.dims = g.order, .each = 4, .most = Index{4096} * 256, .block = 256});
  return totals;
}

const HeavyPrimitive& group_totals_primitive() {
  static const HeavyPrimitive primitive{
      "group totals",
      {{.name = "a fused loop", .work = work_in_a_loop, .lower = group_in_a_loop},
       {.name = "sparse rows",
        .devices = Devices::kGpu,
        .suits = suits_sparse_rows,
        .needs = [](const Site& site) { return TileNeeds{.elements = site.graph.size_of(site.attributes.dims)}; },
        .work = work_of_sparse_rows,
        .lower = group_by_sparse_rows}}};
  return primitive;
}

TermId group_sizes(const Value& labels, const Dims& removed, DimId group) {
  const TermId each = size_value(labels.graph(), without(removed, labels.dims()));
  return grouped(labels.graph(), {each}, sum_reducer(), among(removed, labels.dims()), labels, group);
}

// Sorted by key and then by label, each group is in order, after those before it.
Terms rank_by_two_sorts(const Site& site) {
  Graph& graph = site.graph;
  const TermId keys = site.operands.front();
  const Value labels(graph, site.operands.back());
  const DimId group = site.attributes.into[0];
  const Dims line = among(site.lowering.natural_order({keys}), site.attributes.dims);
  const DimId flat = flattened_dim(graph, line);
  const Value label = key_of_labels(labels, group);
  const Sorted by_key = sorted_pairs(graph, keys, label.as(DType::kUint64), line, flat);
  const Sorted by_label = sorted_pairs(graph, cast(graph, by_key.items, label.type()),
                                       cast(graph, by_key.keys, DType::kUint64), {flat}, flat);
  const Value counts(graph, group_sizes(labels, site.attributes.dims, group));
  const Value start = Value(graph, scanned(graph, counts, group, sum_reducer(), DType::kInt64, DType::kInt64)) - counts;
  Terms found;
  for (const TermId rank : std::span(site.operands).subspan(1, site.node.results.size())) {
    const TermId key = picked(graph, by_label.items, {{flat, start + Value(graph, rank)}}, {Boundary::kConstant});
    found.push_back(cast(graph, key, graph[keys].type));
  }
  return found;
}

class OverGroups final : public Span {
 public:
  OverGroups(Graph& graph, Dims removed, TermId labels, DimId group)
      : graph_(graph), removed_(std::move(removed)), labels_(graph, labels), group_(group) {}

  [[nodiscard]] TermId over(const Terms& values, const Reducer& reducer) const override {
    return grouped(graph_, values, reducer, removed_, labels_, group_);
  }

  [[nodiscard]] Terms ranked(TermId keys, const Terms& ranks) const override {
    static const HeavyPrimitive primitive{"group ranks", {{.name = "two sorts", .lower = rank_by_two_sorts}}};
    for (const DimId dim : joined(removed_, {group_})) graph_.program().dims[dim].has_fixed_size = true;
    HeavyNode node{&primitive, {keys}, {.dims = removed_, .into = {group_}}};
    node.operands.insert(node.operands.end(), ranks.begin(), ranks.end());
    node.operands.push_back(labels_);
    const Dims dims = joined(replaced(graph_[keys].dims, removed_, {group_}), graph_.dims_of(ranks));
    node.results.assign(ranks.size(), {graph_[keys].type, dims});
    return graph_.add_node(std::move(node));
  }

  [[nodiscard]] std::optional<Index> size() const override { return std::nullopt; }

  [[nodiscard]] TermId count(Graph& /*graph*/) const override { return group_sizes(labels_, removed_, group_); }

 private:
  Graph& graph_;
  Dims removed_;
  Value labels_;
  DimId group_;
};

// Also if they are converted, or moved about.
bool are_coordinates(const Graph& graph, TermId labels) {
  for (;;) {
    const Term& term = graph[labels];
    if (term.opcode() == Opcode::kCast) {
      labels = term.operands[0];
    } else if (term.form == Term::Form::kResult && graph.node_of(labels).primitive->only_moves_elements) {
      labels = graph.node_of(labels).operands[0];
    } else {
      return term.form == Term::Form::kLoad && graph.program().arrays[term.array].coordinate;
    }
  }
}

TermId labels_of(const OpCall& call, const Operand& by, TermId x) {
  if (call.keyword("into") == nullptr)
    fail("by= needs a dim for the groups, as in {}(x, DIM, by=LABELS, into=NEW_DIM)", call.operation.name);
  if (by.dim && !call.graph.program().find_array(by.name))
    by.refuse(fmt::format("'{0}' is a dim, and by= takes labels, such as {0}.values or index({0}) // 10", by.name));
  const TermId labels = call.array_beside(x, by);
  require_real(call.graph, labels, "by=");
  return labels;
}

}  // namespace

TermId grouped(Graph& graph, Terms values, const Reducer& reducer, const Dims& removed, TermId labels, DimId group) {
  graph.program().dims[group].has_fixed_size = true;
  values.push_back(labels);
  NodeAttributes attributes{.dims = removed, .into = {group}, .reducer = &reducer};
  std::ranges::sort(attributes.dims);
  auto types = totals_types(graph, values, reducer, replaced(graph.dims_of(values), removed, {group}));
  return graph.add_node({&group_totals_primitive(), std::move(values), std::move(attributes), std::move(types)})[0];
}

// As in an elementwise function, the dims take the order of whichever has more.
TermId beside_labels(const OpCall& call, TermId x) {
  const Operand* by = call.keyword("by");
  if (by == nullptr) return x;
  Graph& graph = call.graph;
  const Dims& labels = graph[labels_of(call, *by, x)].dims;
  const auto is_named = [&](DimId dim) { return graph.program().dims[dim].is_named(); };
  if (without(labels, graph[x].dims).empty()) return x;
  if (!std::ranges::all_of(graph[x].dims, is_named)) x = graph.lined_up(x, labels);
  const Dims& own = graph[x].dims;
  return graph.broadcast(x, labels.size() > own.size() ? joined(labels, own) : joined(own, labels));
}

SpannedOperand over_groups(const OpCall& call, TermId x, const Dims& removed) {
  Graph& graph = call.graph;
  const Operand& by = call.required("by");
  TermId labels = labels_of(call, by, x);
  const Operand& name = call.required("into");
  const DimId group = call.new_dim(x, name);
  // Into a dim that `compress` or `block=` has made, integers are positions, as they are into one from `sizes`.
  const Dim::Making making = graph.program().dims[group].making;
  const bool are_values = are_coordinates(graph, labels) || is_inexact(graph[labels].type);
  if (making == Dim::Making::kPending || making == Dim::Making::kLabelled ||
      (making == Dim::Making::kMade && are_values && graph.program().dims[group].has_coordinates)) {
    labels = positions_of_labels(graph, by, labels, group);
  } else if (are_coordinates(graph, labels)) {
    by.refuse(fmt::format(
        "these labels are coordinates, not positions from 0 along '{0}', so some could be lost; leave '{0}' out of "
        "'sizes', and it is made from them",
        name.name));
  } else if (is_inexact(graph[labels].type)) {
    by.refuse(
        fmt::format("labels are integers, and these are {}; write int64(floor(...))", name_of(graph[labels].type)));
  } else if (making == Dim::Making::kMade) {
    labels = positions_in_made_dim(graph, by, labels, group);
  }
  return {std::make_unique<OverGroups>(graph, removed, cast(graph, labels, DType::kInt64), group), x,
          replaced(graph[x].dims, removed, {group})};
}

}  // namespace ferry::detail::ops
