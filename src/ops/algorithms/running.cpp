#include "ops/algorithms/running.hpp"

#include "ops/algorithms/kernel_call.hpp"

namespace ferry::detail::ops {
namespace {

/// A kernel that sees its arrays as [outer, line, inner], and walks along strips of lines: see kernels/line_strip.cuh.
class LineKernelCall : public KernelCall {
 public:
  LineKernelCall(Lowering& lowering, const std::string& name, const std::string& label, const Reducer& reducer,
                 DType type, const Dims& order, DimId dim)
      : KernelCall(lowering, name, label),
        outer_(order.begin(), std::ranges::find(order, dim)),
        inner_(without(without(order, outer_), {dim})) {
    template_reducer(reducer, type);
    template_number(lowering.is_gpu() || lowering.graph().size_of(inner_) == 1 ? 1 : 256);
  }

  /// Without `segments`, each line is one segment.
  void add_over_strips(const Dims& segments) {
    length("outer", outer_);
    length("inner", inner_);
    length("segments", segments);
    const Dims strips = joined(joined(outer_, segments), inner_);
    add_flat_loop(strips, strips);
  }

 private:
  Dims outer_;
  Dims inner_;
};

// A GPU needs many short blocks. On the CPU they let a long line be cut.
constexpr Index kGpuScanBlock = 64;
constexpr Index kCpuScanBlock = 4096;
constexpr Index kLongestCpuScan = Index{1} << 16U;

// A scan's node has the operand x, its one dim in `dims`, a `reducer`, and the `type` of its running total. In blocks,
// the first kernel adds each one up, and the second starts from the running total of the blocks before.
Terms scan_lines(const Site& site, std::optional<Index> block) {
  Graph& graph = site.graph;
  const Reducer& reducer = *site.attributes.reducer;
  const DimId dim = site.attributes.dims[0];
  const DType type = site.node.results[0].type;
  const DType wide = site.attributes.type.value_or(type);
  const Dims order = site.lowering.natural_order(site.operands);
  const ArrayId input = site.lowering.stored(site.operands[0], order);
  const std::optional<Follower> blocks = block ? std::optional(blocks_of(graph, dim, *block)) : std::nullopt;
  const auto begin_sweep = [&](const std::string& name) {
    LineKernelCall call(site.lowering, name, "scan", reducer, wide, order, dim);
    if (blocks) call.follow(*blocks);
    return call;
  };
  const auto end_sweep = [&](LineKernelCall& call) {
    call.load("load", input);
    call.length("length", {dim});
    call.number("segment_length", block.value_or(graph.size_of({dim})));
    call.add_over_strips(blocks ? Dims{blocks->leader} : Dims{});
  };
  std::optional<ArrayId> carried;
  if (blocks) {
    const Dims by_block = replaced(order, {dim}, {blocks->leader});
    const ArrayId totals = graph.temporary(wide, by_block, "the blocks' totals");
    LineKernelCall first = begin_sweep("segment_totals");
    first.write("totals", totals);
    end_sweep(first);
    const Edges identity{Boundary::kConstant, graph.constant(to_number(reducer.identity(wide), wide), wide)};
    const TermId running = scanned(graph, graph.load(totals), blocks->leader, reducer, wide, wide);
    carried = site.lowering.stored(shifted(graph, running, blocks->leader, -1, identity), by_block);
  }
  const ArrayId result = graph.temporary(type, order, "the running totals");
  LineKernelCall second = begin_sweep("scan");
  second.store("store", result);
  carried ? second.read("carried", *carried) : second.omit("carried");
  end_sweep(second);
  return {graph.load(result)};
}

Index scanned_length(const Site& site) { return site.graph.size_of(site.attributes.dims); }

const HeavyPrimitive& scan_primitive() {
  static const HeavyPrimitive primitive{
      "scan",
      {{.name = "each line in turn",
        .suits =
            [](const Site& site) {
              return scanned_length(site) <= (site.machine.is_gpu() ? kGpuScanBlock : kLongestCpuScan);
            },
        .needs = [](const Site& site) { return TileNeeds{.elements = scanned_length(site)}; },
        .work = [](const Site& site) { return site.sweep(2 * site.bytes_of(site.operands[0])); },
        .lower = [](const Site& site) { return scan_lines(site, std::nullopt); }},
       {.name = "two sweeps of blocks",
        .work =
            [](const Site& site) {
              const double bytes = site.bytes_of(site.operands[0]);
              return site.sweep(3 * bytes) + site.fetch(bytes);
            },
        .lower =
            [](const Site& site) {
              return scan_lines(site, std::min(site.machine.is_gpu() ? kGpuScanBlock : kCpuScanBlock,
                                               site.machine.budget.elements_together()));
            }}}};
  return primitive;
}

}  // namespace

TermId scanned(Graph& graph, TermId x, DimId dim, const Reducer& reducer, DType wide, DType type) {
  if (graph.size_of(graph[x].dims) == 0) return cast(graph, x, type);
  return graph.add_node(
      {&scan_primitive(), {x}, {.dims = {dim}, .reducer = &reducer, .type = wide}, {{type, graph[x].dims}}})[0];
}

Terms moving_totals(Lowering& lowering, const Terms& values, const Reducer& reducer, const Dims& padded,
                    const Dims& dims) {
  Graph& graph = lowering.graph();
  const DType type = graph[values[0]].type;
  Dims order = joined(lowering.natural_order(values), padded);
  Terms totals;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const Index window = graph.size_of({padded[i]}) - graph.size_of({dims[i]}) + 1;
    LineKernelCall call(lowering, "moving_totals", "window", reducer, type, order, padded[i]);
    const Follower blocks = blocks_of(graph, dims[i], window);
    call.follow(blocks);
    call.follow({padded[i], blocks.leader, window, window - 1});
    const Terms next = lowering.new_totals(reducer, type, replaced(order, {padded[i]}, {dims[i]}));
    call.write_totals("totals", graph[next[0]].array);
    if (!totals.empty()) {
      call.load_total("load", graph[totals[0]].array);
    } else {
      std::vector<ArrayId> inputs;
      for (const TermId value : values) inputs.push_back(lowering.stored(graph.broadcast(value, order), order));
      call.load_as_total("load", inputs);
    }
    call.length("length", {dims[i]});
    call.length("padded_length", {padded[i]});
    call.number("window", window);
    call.add_over_strips({blocks.leader});
    totals = next;
    order = graph[next[0]].dims;
  }
  return totals;
}

}  // namespace ferry::detail::ops
