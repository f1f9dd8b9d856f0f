// The node's operands are the keys, and perhaps their items. It has a result for each. Its `dims` are the line, and
// `into` has the dim that takes their place.
#include "ops/algorithms/sorting.hpp"

#include <bit>
#include <cmath>

#include "io/partition.hpp"
#include "ops/algorithms/host_order.hpp"
#include "ops/algorithms/kernel_call.hpp"
#include "ops/algorithms/picking.hpp"

namespace ferry::detail::ops {
namespace {

/// The keys' array, and then the items' if there are any. Their last dims are the line.
using RecordArrays = std::vector<ArrayId>;

// A GPU first merges so many single records, and then so many runs at a time.
constexpr Index kFirstFan = 32;
constexpr Index kLaterFan = 8;

class Sorter {
 public:
  /// It sorts blocks of `span` along the last dims of its arrays, and gives arrays with `into` there.
  Sorter(Lowering& lowering, Dims rows, DimId into, Index span)
      : lowering_(lowering), graph_(lowering.graph()), rows_(std::move(rows)), into_(into), span_(span), split_(rows_) {
    if (span >= graph_.size_of({into})) return;
    blocks_ = {blocks_of(graph_, into, span)};
    split_.push_back(blocks_[0].leader);
  }

  RecordArrays sort(RecordArrays records) {
    if (!lowering_.is_gpu()) return on_host(records);
    for (Index run = 1, fan = kFirstFan; run < span_ || run == 1; run *= std::exchange(fan, kLaterFan))
      records = merged(records, run, fan);
    return records;
  }

 private:
  RecordArrays like(RecordArrays records, std::string_view what = "the sorted values") {
    for (ArrayId& id : records) id = graph_.temporary(graph_.program().arrays[id].type, joined(rows_, {into_}), what);
    return records;
  }

  RecordArrays on_host(const RecordArrays& records) {
    RecordArrays result = like(records);
    Step step = library_step(host_sort(graph_.program().arrays[records[0]].type),
                             joined(result, like(records, "a sort's workspace")), records, {rows_, {into_}}, split_);
    for (Argument& argument : step.args) {
      if (auto* array = std::get_if<ArrayArgument>(&argument.value))
        array->access = access_to(graph_.program().arrays[array->id], {}, blocks_);
    }
    step.args.push_back(number_argument(Integer{span_}));
    step.arithmetic = {joined(rows_, {into_}), 120};  // Scalar code, each instruction of which displaces a vector's.
    lowering_.call(std::move(step));
    return result;
  }

  RecordArrays merged(const RecordArrays& records, Index run, Index fan) {
    RecordArrays result = like(records);
    const bool has_items = records.size() == 2;
    KernelCall call(lowering_, "merge_runs", "sort");
    call.template_type(graph_.program().arrays[records.front()].type);
    call.template_type(graph_.program().arrays[records.back()].type);
    for (const Follower& follower : blocks_) call.follow(follower);
    call.write("merged_keys", result[0]);
    has_items ? call.write("merged_items", result[1]) : call.omit("merged_items");
    call.read("keys", records[0]);
    has_items ? call.read("items", records[1]) : call.omit("items");
    call.length("lines", rows_);
    call.length("length", {into_});
    call.number("segment_length", span_);
    call.number("run", run);
    call.number("fan", fan);
    call.add_flat_loop(split_, joined(rows_, {into_}));
    return result;
  }

  Lowering& lowering_;
  Graph& graph_;
  Dims rows_;
  DimId into_;
  Index span_;
  Dims split_;
  std::vector<Follower> blocks_;
};

/// How a line that no tile holds is sorted.
struct Rounds {
  Index block = 0;  ///< The records that a tile sorts.
  Index fan = 0;    ///< The runs that each round merges.
  double count = 0;

  Rounds(const MemoryBudget& budget, Index line, std::size_t record_bytes) {
    constexpr double kLargestFan = 512;
    const auto most = std::max<std::size_t>(4, budget.sort_block_bytes() / record_bytes);
    const std::size_t unit = std::bit_floor(most) / 4;  // So that blocks end where most files' chunks do.
    block = static_cast<Index>(most / unit * unit);
    const auto blocks = static_cast<double>(ceil_div(line, block));
    count = std::max(1.0, std::ceil(std::log(blocks) / std::log(kLargestFan)));
    fan = static_cast<Index>(std::ceil(std::pow(blocks, 1 / count)));
  }
};

SortSize size_of_sort(const Site& site) {
  const auto bytes = [&](TermId id) { return size_of(site.graph[id].type); };
  return {static_cast<double>(site.graph.size_of(site.node.results[0].dims)), site.graph.size_of(site.attributes.dims),
          bytes(site.operands[0]), site.operands.size() > 1 ? bytes(site.operands[1]) : 0};
}

// The CPU moves each record once for each byte of its key. In each of a GPU's merges, a record searches each run.
Work work_within_tiles(const Site& site, const SortSize& size) {
  const auto key_bytes = static_cast<double>(size.key_bytes);
  const double moved = 2 * size.records * (key_bytes + static_cast<double>(size.item_bytes));
  if (!site.machine.is_gpu()) return {.cached_bytes = moved * (key_bytes + 1)};
  Work work;
  for (Index run = 1, fan = kFirstFan; run < size.line || run == 1; run *= std::exchange(fan, kLaterFan)) {
    const double probes = static_cast<double>(fan) * std::log2(2 * static_cast<double>(run));
    work = work + site.sweep(moved) + Work{.cached_bytes = size.records * probes * key_bytes};
  }
  return work;
}

// In each round the host deals the records out, and tiles sort them again.
Work work_in_rounds(const Site& site, SortSize size) {
  const Rounds rounds(site.machine.budget, size.line, size.key_bytes + size.item_bytes);
  const double bytes = size.records * static_cast<double>(size.key_bytes + size.item_bytes);
  size.line = std::min(size.line, rounds.block);
  const Work dealing{.lone_elements = size.records, .allocated_bytes = bytes};
  return (work_within_tiles(site, size) + site.spill(bytes) + dealing) * (rounds.count + 1);
}

TermId flattened(Graph& graph, TermId x, const Dims& line, DimId into) {
  if (line == Dims{into}) return x;
  Positions positions;
  for (auto dim = line.begin(); dim != line.end(); ++dim)
    positions.emplace_back(
        *dim, index_along(graph, into) / size_value(graph, {dim + 1, line.end()}) % size_value(graph, {*dim}));
  return picked(graph, x, positions);
}

Terms loads_of(Graph& graph, RecordArrays records) {
  for (ArrayId& id : records) id = graph.load(id);
  return records;
}

Terms sort_within_tiles(const Site& site) {
  const Dims& line = site.attributes.dims;
  const Dims rows = without(site.lowering.natural_order(site.operands), line);
  const Dims dims = joined(rows, line);
  RecordArrays records;
  for (const TermId id : site.operands) records.push_back(site.lowering.stored(site.graph.broadcast(id, dims), dims));
  return loads_of(site.graph,
                  Sorter(site.lowering, rows, site.attributes.into[0], site.graph.size_of(line)).sort(records));
}

// Each round reads sorted runs as blocks that are in order among themselves, and sorts within those.
Terms sort_in_rounds(const Site& site) {
  Graph& graph = site.graph;
  const Dims& line = site.attributes.dims;
  const DimId into = site.attributes.into[0];
  const Dims rows = without(site.lowering.natural_order(site.operands), line);
  const Dims dims = joined(rows, {into});
  RecordArrays records;
  for (const TermId id : site.operands)
    records.push_back(site.lowering.stored(graph.broadcast(flattened(graph, id, line, into), dims), dims));
  const SortSize size = size_of_sort(site);
  const Rounds rounds(site.machine.budget, size.line, size.key_bytes + size.item_bytes);
  Sorter sorter(site.lowering, rows, into, rounds.block);
  records = sorter.sort(records);
  for (Index run = rounds.block; run < size.line; run *= rounds.fan) {
    const ArrayId keys = records[0];
    const auto open = [=](const View::Sources& bases) {
      return partitioned(bases[0], bases[1], {run, rounds.fan, rounds.block});
    };
    for (ArrayId& id : records) {
      id = site.lowering.view(graph.program().arrays[id].type, dims,
                              {{keys, id}, open, View::Partitioned{run, rounds.fan, rounds.block}},
                              {run, rounds.fan, rounds.block}, "the merged runs");
    }
    records = sorter.sort(records);
  }
  return loads_of(graph, records);
}

constexpr Implementation within_tiles(std::string_view name, Devices devices) {
  return {.name = name,
          .devices = devices,
          .needs = [](const Site& site) { return TileNeeds{.elements = site.graph.size_of(site.attributes.dims)}; },
          .work = [](const Site& site) { return work_within_tiles(site, size_of_sort(site)); },
          .lower = sort_within_tiles};
}

Terms sort_node(Graph& graph, const Terms& records, const Dims& line, DimId into) {
  static const HeavyPrimitive primitive{
      "sort",
      {within_tiles("radix sort", Devices::kCpu),
       within_tiles("merging by ranks", Devices::kGpu),
       {.name = "merging sorted runs through storage",
        .suits = [](const Site& site) { return !site.lowering.fits(site.attributes.dims); },
        .work = [](const Site& site) { return work_in_rounds(site, size_of_sort(site)); },
        .lower = sort_in_rounds}}};
  for (const DimId dim : joined(line, {into})) graph.program().dims[dim].has_fixed_size = true;
  HeavyNode node{&primitive, records, {.dims = line, .into = {into}}};
  for (const TermId id : records)
    node.results.push_back({graph[id].type, joined(without(graph.dims_of(records), line), {into})});
  return graph.add_node(std::move(node));
}

}  // namespace

TermId sorted(Graph& graph, TermId keys, const Dims& line, DimId into) {
  return sort_node(graph, {keys}, line, into)[0];
}

Sorted sorted_pairs(Graph& graph, TermId keys, TermId items, const Dims& line, DimId into) {
  const Terms results = sort_node(graph, {keys, items}, line, into);
  return {results[0], results[1]};
}

DimId flattened_dim(Graph& graph, const Dims& line) {
  if (line.size() == 1) return line[0];
  Strings names;
  for (const DimId dim : line) names.push_back(graph.program().dims[dim].shown_name());
  return graph.hidden_dim(graph.size_of(line), names.empty() ? "a line of one" : join(names, " and ") + " as one line");
}

Work work_of_sorting(const Site& site, const SortSize& size) {
  return size.line <= site.machine.budget.elements_together() ? work_within_tiles(site, size)
                                                              : work_in_rounds(site, size);
}

}  // namespace ferry::detail::ops
