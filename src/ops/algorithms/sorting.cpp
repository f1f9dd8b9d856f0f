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

class Sorter {
 public:
  /// It sorts blocks of `span` along the last dims of its arrays, and gives arrays with `into` there.
  Sorter(Graph& graph, Dims rows, DimId into, Index span)
      : graph_(graph), rows_(std::move(rows)), into_(into), span_(span), split_(rows_) {
    if (span >= graph.size_of({into})) return;
    blocks_ = {blocks_of(graph, into, span)};
    split_.push_back(blocks_[0].leader);
  }

  RecordArrays sort(RecordArrays records) {
    if (!graph_.target().is_gpu) return on_host(records);
    for (Index run = 1, fan = 32; run < span_ || run == 1; run *= std::exchange(fan, 8))
      records = merged(records, run, fan);
    return records;
  }

 private:
  RecordArrays like(RecordArrays records) {
    for (ArrayId& id : records) id = graph_.temporary(graph_.program().arrays[id].type, joined(rows_, {into_}));
    return records;
  }

  RecordArrays on_host(const RecordArrays& records) {
    RecordArrays result = like(records);
    Step step = library_step(host_sort(graph_.program().arrays[records[0]].type), joined(result, like(records)),
                             records, {rows_, {into_}}, split_);
    for (Argument& argument : step.args) {
      if (auto* array = std::get_if<ArrayArgument>(&argument.value))
        array->access = access_to(graph_.program().arrays[array->id], {}, blocks_);
    }
    step.args.push_back(number_argument(Integer{span_}));
    graph_.call(std::move(step));
    return result;
  }

  RecordArrays merged(const RecordArrays& records, Index run, Index fan) {
    RecordArrays result = like(records);
    const bool has_items = records.size() == 2;
    KernelCall call(graph_, "merge_runs", "sort");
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

  Graph& graph_;
  Dims rows_;
  DimId into_;
  Index span_;
  Dims split_;
  std::vector<Follower> blocks_;
};

// Each round reads sorted runs as blocks that are in order among themselves, and sorts within those.
RecordArrays sorted_in_rounds(Graph& graph, RecordArrays records, const Dims& rows, DimId dim) {
  constexpr double kLargestFan = 512;
  std::size_t record_bytes = 0;
  for (const ArrayId id : records) record_bytes += size_of(graph.program().arrays[id].type);
  // A worker holds a block about four times. A GPU's holds it once more for each merge.
  const auto most = std::max<std::size_t>(4, graph.target().memory / (graph.target().is_gpu ? 32 : 12) / record_bytes);
  const std::size_t round = std::bit_floor(most) / 4;  // So that blocks end where most files' chunks do.
  const auto block = static_cast<Index>(most / round * round);
  const auto blocks = static_cast<double>(ceil_div(graph.size_of({dim}), block));
  const double rounds = std::max(1.0, std::ceil(std::log(blocks) / std::log(kLargestFan)));
  const auto fan = static_cast<Index>(std::ceil(std::pow(blocks, 1 / rounds)));
  Sorter sorter(graph, rows, dim, block);
  records = sorter.sort(records);
  for (Index run = block; run < graph.size_of({dim}); run *= fan) {
    const ArrayId keys = records[0];
    const auto open = [=](const View::Sources& bases) { return partitioned(bases[0], bases[1], {run, fan, block}); };
    for (ArrayId& id : records)
      id = graph.view(graph.program().arrays[id].type, joined(rows, {dim}), {{keys, id}, open});
    records = sorter.sort(records);
  }
  return records;
}

TermId flattened(Graph& graph, TermId x, const Dims& line, DimId into) {
  if (line == Dims{into}) return x;
  Positions positions;
  for (auto dim = line.begin(); dim != line.end(); ++dim)
    positions.emplace_back(
        *dim, index_along(graph, into) / size_value(graph, {dim + 1, line.end()}) % size_value(graph, {*dim}));
  return picked(graph, x, positions);
}

}  // namespace

Sorted sorted(Graph& graph, const Sorted& records, const Dims& line, DimId into) {
  std::vector values{records.keys};
  if (records.items) values.push_back(*records.items);
  const Dims rows = without(graph.natural_order(values), line);
  const bool fits = graph.fits(line);
  for (const DimId dim : joined(line, {into})) graph.program().dims[dim].has_fixed_size = true;
  const std::string key = fmt::format("sort {} {} {}", fmt::join(values, ","), fmt::join(line, ","), into);
  RecordArrays arrays;
  const TermId keys = graph.once(key, [&] {
    for (const TermId id : values) {
      const Dims dims = joined(rows, fits ? line : Dims{into});
      arrays.push_back(graph.stored(graph.broadcast(fits ? id : flattened(graph, id, line, into), dims), dims));
    }
    arrays = fits ? Sorter(graph, rows, into, graph.size_of(line)).sort(arrays)
                  : sorted_in_rounds(graph, arrays, rows, into);
    return graph.load(arrays.front());
  });
  return {keys, records.items ? std::optional(graph.once(key + " items", [&] { return graph.load(arrays.back()); }))
                              : std::nullopt};
}

// Batcher's merge exchange (1968). Comparisons that no rank needs are never computed.
std::vector<TermId> selected_by_network(Graph& graph, std::vector<TermId> keys, const std::vector<TermId>& ranks) {
  const std::size_t count = keys.size();
  for (std::size_t half = 1; half < count; half *= 2) {
    for (std::size_t gap = half; gap > 0; gap /= 2) {
      for (std::size_t i = gap % half; i + gap < count; ++i) {
        if ((i - (gap % half)) / gap % 2 != 0 || i / (2 * half) != (i + gap) / (2 * half)) continue;
        const std::vector pair{keys[i], keys[i + gap]};
        keys[i] = apply(graph, "minimum", pair);
        keys[i + gap] = apply(graph, "maximum", pair);
      }
    }
  }
  std::vector<TermId> found;
  for (const TermId id : ranks) {
    const Value rank(graph, id);
    if (rank.term().form == Term::Form::kConstant) {
      found.push_back(keys.at(static_cast<std::size_t>(to_double(rank.term().number))));
      continue;
    }
    Value key(graph, keys[0]);
    for (Index i = 1; i < std::ssize(keys); ++i) key = rank.equals(i).choose(Value(graph, keys[i]), key);
    found.push_back(key);
  }
  return found;
}

// A binary search without branches.
Value rank_among(const Value& keys, DimId dim, const Value& key, bool or_equal) {
  Graph& graph = keys.graph();
  const TermId table = graph.materialised(keys);
  Value rank = int64_value(graph, 0);
  for (Index left = graph.size_of({dim}); left > 0; left /= 2) {
    const Index step = (left + 1) / 2;
    const Value other(graph, picked(graph, table, {{dim, rank + (step - 1)}}));
    rank = (or_equal ? other <= key : other < key).choose(rank + step, rank);
  }
  return {graph, graph.broadcast(rank, joined(key.dims(), without(keys.dims(), {dim})))};
}

}  // namespace ferry::detail::ops
