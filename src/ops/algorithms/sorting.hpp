// Sorting, and selecting by rank, for lines of any length.
#pragma once

#include "lower/lowering.hpp"
#include "ops/algorithms/keys.hpp"

namespace ferry::detail::ops {

/// Sorts unsigned keys along `line`. The result has `into` in place of those dims, through which it counts in C order.
TermId sorted(Graph& graph, TermId keys, const Dims& line, DimId into);

struct Sorted {
  TermId keys;
  TermId items;
};
/// The same with 64-bit items, as a second result of the node. Those of equal keys keep their order.
Sorted sorted_pairs(Graph& graph, TermId keys, TermId items, const Dims& line, DimId into);

/// A dim that counts through `line` in C order.
DimId flattened_dim(Graph& graph, const Dims& line);

struct SortSize {
  double records = 0;
  Index line = 0;  ///< Its length.
  std::size_t key_bytes = 0;
  std::size_t item_bytes = 0;
};
/// For an implementation that would sort.
Work work_of_sorting(const Site& site, const SortSize& size);

/// The keys that have each of `ranks` along `line`, which is not empty. A rank may vary along any other dims.
Terms selected_keys(Graph& graph, TermId keys, const Dims& line, const Terms& ranks);

/// The same among single terms, by a network of comparisons.
Terms selected_by_network(Graph& graph, Terms keys, const Terms& ranks);

/// How many of `keys`, which are in order along `dim`, are below `key`; with `or_equal`, not above it.
Value rank_among(const Value& keys, DimId dim, const Value& key, bool or_equal);

}  // namespace ferry::detail::ops
