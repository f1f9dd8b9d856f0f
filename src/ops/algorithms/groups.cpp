// Reductions with `by=`.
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

// Labels that many frames share are worked out once, and read back in few bytes.
TermId kept_if_shared(const Value& labels, const Dims& order, DimId group) {
  Graph& graph = labels.graph();
  const bool pays = !order.empty() && contains(labels.dims(), order.back()) &&
                    graph.size_of(order) / 8 >= std::max<Index>(1, graph.size_of(labels.dims()));
  return pays ? graph.materialised(key_of_labels(labels, group)) : labels;
}

// For labels that many frames share: each group's members are listed once.
TermId by_sparse_rows(Graph& graph, const std::vector<TermId>& values, const Reducer& reducer, const Dims& frame,
                      TermId labels, DimId group) {
  const Dims order = graph.natural_order(values);
  const Dims rows = without(order, frame);
  const std::string key = fmt::format("sparse {} {} {}", labels, fmt::join(frame, ","), group);
  std::optional<Sorted> list;
  const TermId members = graph.once(key, [&] {
    list = sorted(graph, {key_of_labels({graph, labels}, group), flat_index(graph, frame)}, frame,
                  graph.hidden_dim(graph.size_of(frame)));
    return *list->items;
  });
  const TermId starts = graph.once(key + " starts", [&] {
    const Value groups = index_along(graph, graph.hidden_dim(graph.size_of({group}) + 1));
    return graph.materialised(rank_among({graph, list->keys}, graph[members].dims[0], groups, false));
  });
  const DType type = graph[values[0]].type;
  const TermId totals = graph.new_totals(reducer, type, joined(rows, {group}));
  std::vector<ArrayId> inputs;
  for (const TermId value : values) inputs.push_back(graph.stored(graph.broadcast(value, order), order));
  KernelCall call(graph, "reduce_sparse_rows", "groups");
  call.template_reducer(reducer, type);
  call.write_totals("totals", graph[totals].array);
  call.load_as_total("load", inputs);
  call.read("members", graph[members].array);
  call.read("starts", graph[starts].array);
  call.length("rows", rows);
  call.length("length", frame);
  call.length("groups", {group});
  call.add_cuda_kernel(rows, {.dims = order, .each = 4, .most = Index{4096} * 256, .block = 256});
  return totals;
}

class OverGroups final : public Span {
 public:
  OverGroups(Graph& graph, Dims removed, TermId labels, DimId group)
      : graph_(graph), removed_(std::move(removed)), labels_(graph, labels), group_(group) {}

  [[nodiscard]] TermId over(const std::vector<TermId>& values, const Reducer& reducer) const override {
    return totals_by_group(graph_, values, reducer, removed_, labels_, group_);
  }

  // Sorted by key and then by label, each group is in order, after those before it.
  [[nodiscard]] std::vector<TermId> ranked(TermId keys, const std::vector<TermId>& ranks) const override {
    const Dims line = among(graph_.natural_order({keys}), removed_);
    const DimId flat = line.size() == 1 ? line[0] : graph_.hidden_dim(graph_.size_of(line));
    const Value label = key_of_labels(labels_, group_);
    const Sorted by_key = sorted(graph_, {keys, label.as(DType::kUint64)}, line, flat);
    const Sorted by_label = sorted(
        graph_, {cast(graph_, *by_key.items, label.type()), cast(graph_, by_key.keys, DType::kUint64)}, {flat}, flat);
    const Value counts(graph_, count(graph_));
    const Value start =
        Value(graph_, scanned(graph_, counts, group_, sum_reducer(), DType::kInt64, DType::kInt64)) - counts;
    std::vector<TermId> found;
    for (const TermId rank : ranks) {
      const TermId key = picked(graph_, *by_label.items, {{flat, start + Value(graph_, rank)}}, {Boundary::kConstant});
      found.push_back(cast(graph_, key, graph_[keys].type));
    }
    return found;
  }

  [[nodiscard]] std::optional<Index> size() const override { return std::nullopt; }

  [[nodiscard]] TermId count(Graph& graph) const override {
    const TermId each = size_value(graph, without(removed_, labels_.dims()));
    return graph.grouped({each}, sum_reducer(), among(removed_, labels_.dims()), labels_, group_);
  }

 private:
  Graph& graph_;
  Dims removed_;
  Value labels_;
  DimId group_;
};

// A dim's coordinates are loaded from an array that has a '.' in its name.
bool are_coordinates(const Graph& graph, TermId labels) {
  const Term& term = graph[labels];
  if (term.form == Term::Form::kApply)
    return term.primitive->code.starts_with("fx::to<") && are_coordinates(graph, term.operands[0]);
  return term.form == Term::Form::kLoad && graph.program().arrays[term.array].name().find('.') != std::string::npos;
}

}  // namespace

TermId totals_by_group(Graph& graph, const std::vector<TermId>& values, const Reducer& reducer, const Dims& removed,
                       TermId labels, DimId group) {
  const Dims order = graph.natural_order(values);
  const Dims rows = without(order, removed);
  const Dims frame = among(order, removed);
  const Index groups = graph.size_of({group});
  // Listing the members pays if many rows share it, or if a table of totals for each block would be too large.
  const bool pays = (graph.size_of(rows) >= 8 && graph.size_of(frame) >= 32 * groups) ||
                    (groups > 8192 && reducer.needs_fixed_order(graph[values[0]].type));
  const bool is_shared =
      without(graph[labels].dims, removed).empty() && order == joined(rows, frame) && frame.size() == removed.size();
  if (!graph.target().is_gpu || !pays || !is_shared || !graph.fits(frame) || graph.size_of(frame) == 0 || groups == 0)
    return graph.grouped(values, reducer, removed, kept_if_shared({graph, labels}, order, group), group);
  return graph.once(fmt::format("by {} {} {} {} {}", fmt::ptr(&reducer), fmt::join(values, ","), fmt::join(frame, ","),
                                labels, group),
                    [&] { return by_sparse_rows(graph, values, reducer, frame, labels, group); });
}

SpannedOperand over_groups(const OpCall& call, TermId x, const Dims& removed) {
  Graph& graph = call.graph;
  const Operand& by = call.required("by");
  const Operand* name = call.keyword("into");
  if (name == nullptr)
    fail("by= needs a dim for the groups, as in {}(x, DIM, by=LABELS, into=NEW_DIM)", call.operation.name);
  if (by.dim && !graph.program().find_array(by.name))
    by.refuse(fmt::format("'{0}' is a dim, and by= takes labels, such as {0}.values or index({0}) // 10", by.name));
  TermId labels = call.array_beside(x, by);
  require_real(graph, labels, "by=");
  const DimId group = call.new_dim(x, *name);
  if (const Dims others = without(graph[labels].dims, graph[x].dims); !others.empty())
    by.refuse(fmt::format("the labels have {}, which the value lacks", graph.program().names_of(others)));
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
        name->name));
  } else if (is_inexact(graph[labels].type)) {
    by.refuse(
        fmt::format("labels are integers, and these are {}; write int64(floor(...))", name_of(graph[labels].type)));
  }
  return {std::make_unique<OverGroups>(graph, removed, cast(graph, labels, DType::kInt64), group), x,
          replaced(graph[x].dims, removed, {group})};
}

}  // namespace ferry::detail::ops
