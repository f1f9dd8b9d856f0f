#include "ops/algorithms/running.hpp"

#include "ops/algorithms/kernel_call.hpp"

namespace ferry::detail::ops {
namespace {

/// A kernel that sees its arrays as [outer, line, inner], and walks along strips of lines: see kernels/line_strip.cuh.
class LineKernelCall : public KernelCall {
 public:
  LineKernelCall(Graph& graph, const std::string& name, const std::string& label, const Reducer& reducer, DType type,
                 const Dims& order, DimId dim)
      : KernelCall(graph, name, label),
        outer_(order.begin(), std::ranges::find(order, dim)),
        inner_(without(without(order, outer_), {dim})) {
    template_reducer(reducer, type);
    template_number(graph.target().is_gpu || graph.size_of(inner_) == 1 ? 1 : 256);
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

// A GPU needs many short blocks. On the CPU they let a line be cut.
std::optional<Index> block_for_scan(const Graph& graph, DimId dim) {
  if (graph.target().is_gpu && graph.size_of({dim}) > 64) return std::min<Index>(64, graph.most_together());
  return graph.size_of({dim}) > std::min<Index>(1 << 16, graph.most_together())
             ? std::optional(std::min<Index>(4096, graph.most_together()))
             : std::nullopt;
}

// In blocks, the first kernel adds each one up, and the second starts from the running total of the blocks before.
TermId scan_array(Graph& graph, ArrayId input, DimId dim, const Reducer& reducer, DType wide, DType type) {
  const Dims order = graph.program().arrays[input].dims;
  const auto block = block_for_scan(graph, dim);
  const std::optional<Follower> blocks = block ? std::optional(blocks_of(graph, dim, *block)) : std::nullopt;
  const auto begin_sweep = [&](const std::string& name) {
    LineKernelCall call(graph, name, "scan", reducer, wide, order, dim);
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
    const ArrayId totals = graph.temporary(wide, by_block);
    LineKernelCall first = begin_sweep("segment_totals");
    first.write("totals", totals);
    end_sweep(first);
    const Edges identity{Boundary::kConstant, graph.constant(to_number(reducer.identity(wide), wide), wide)};
    carried = graph.stored(
        shifted(graph, scan_array(graph, totals, blocks->leader, reducer, wide, wide), blocks->leader, -1, identity),
        by_block);
  }
  const ArrayId result = graph.temporary(type, order);
  LineKernelCall second = begin_sweep("scan");
  second.store("store", result);
  carried ? second.read("carried", *carried) : second.omit("carried");
  end_sweep(second);
  return graph.load(result);
}

}  // namespace

TermId scanned(Graph& graph, TermId x, DimId dim, const Reducer& reducer, DType wide, DType type) {
  if (graph.size_of(graph[x].dims) == 0) return cast(graph, x, type);
  return graph.once(fmt::format("scan {} {} {} {}", x, dim, reducer.name, name_of(type)), [&] {
    return graph.reordered(scan_array(graph, graph.stored(x, graph.natural_order({x})), dim, reducer, wide, type),
                           graph[x].dims);
  });
}

TermId moving_totals(Graph& graph, const std::vector<TermId>& values, const Reducer& reducer, const Dims& padded,
                     const Dims& dims) {
  const DType type = graph[values[0]].type;
  Dims order = joined(graph.natural_order(values), padded);
  std::optional<TermId> totals;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const Index window = graph.size_of({padded[i]}) - graph.size_of({dims[i]}) + 1;
    LineKernelCall call(graph, "moving_totals", "window", reducer, type, order, padded[i]);
    const Follower blocks = blocks_of(graph, dims[i], window);
    call.follow(blocks);
    call.follow({padded[i], blocks.leader, window, window - 1});
    const TermId next = graph.new_totals(reducer, type, replaced(order, {padded[i]}, {dims[i]}));
    call.write_totals("totals", graph[next].array);
    if (totals) {
      call.load_total("load", graph[*totals].array);
    } else {
      std::vector<ArrayId> inputs;
      for (const TermId value : values) inputs.push_back(graph.stored(graph.broadcast(value, order), order));
      call.load_as_total("load", inputs);
    }
    call.length("length", {dims[i]});
    call.length("padded_length", {padded[i]});
    call.number("window", window);
    call.add_over_strips({blocks.leader});
    totals = next;
    order = graph[next].dims;
  }
  return *totals;
}

}  // namespace ferry::detail::ops
