#include "ops/algorithms/span.hpp"

#include <numeric>
#include "ops/algorithms/made_dims.hpp"
#include "ops/algorithms/running.hpp"
#include "ops/algorithms/sorting.hpp"
#include "ops/reducers.hpp"

namespace ferry::detail::ops {
namespace {

// Up to so many elements, each is a term of its own.
constexpr Index kSmallForTotals = 27;
constexpr Index kSmallForRanks = 49;

class OverDims final : public Span {
 public:
  OverDims(Graph& graph, Dims removed) : graph_(graph), removed_(std::move(removed)) {}

  [[nodiscard]] TermId over(const std::vector<TermId>& values, const Reducer& reducer) const override {
    return graph_.reduced(values, reducer, removed_);
  }
  [[nodiscard]] std::vector<TermId> ranked(TermId keys, const std::vector<TermId>& ranks) const override {
    return removed_.empty() ? std::vector(ranks.size(), keys) : selected_keys(graph_, keys, removed_, ranks);
  }
  [[nodiscard]] std::optional<Index> size() const override { return graph_.size_of(removed_); }

 private:
  Graph& graph_;
  Dims removed_;
};

const Primitive* merge_of(const Reducer& reducer) {
  static const std::map<const Reducer*, Primitive> merges{{&sum_reducer(), {"fx::add(_1, _2)"}},
                                                          {&product_reducer(), {"fx::multiply(_1, _2)"}},
                                                          {&min_reducer(), {"fx::minimum(_1, _2)"}},
                                                          {&max_reducer(), {"fx::maximum(_1, _2)"}}};
  return merges.contains(&reducer) ? &merges.at(&reducer) : nullptr;
}

/// A window or a block. In the values, the operand is replaced by what each method needs.
class OverBox final : public Span {
 public:
  struct Methods {
    std::function<std::vector<TermId>()> elements;  // Each as a term.
    std::function<TermId(const std::function<std::vector<TermId>(TermId)>&, const Reducer&)>
        totals;  // Given the values of an operand.
  };

  OverBox(Graph& graph, TermId x, Index size, Methods methods)
      : graph_(graph), x_(x), size_(size), methods_(std::move(methods)) {}

  [[nodiscard]] TermId over(const std::vector<TermId>& values, const Reducer& reducer) const override {
    const Primitive* merge = merge_of(reducer);
    if (merge == nullptr || size_ > most_as_terms) {
      return methods_.totals(
          [&](TermId x) {
            std::vector<TermId> replaced = values;
            for (TermId& id : replaced) id = graph_.substituted(id, x_, x);
            return replaced;
          },
          reducer);
    }
    const std::vector<TermId> all = elements_of(values[0]);
    return std::accumulate(all.begin() + 1, all.end(), all[0],
                           [&](TermId a, TermId b) { return graph_.apply(graph_[a].type, *merge, {a, b}); });
  }
  [[nodiscard]] std::vector<TermId> ranked(TermId keys, const std::vector<TermId>& ranks) const override {
    return selected_by_network(graph_, elements_of(keys), ranks);
  }
  [[nodiscard]] std::optional<Index> size() const override { return size_; }

  Index most_as_terms = kSmallForTotals;

 private:
  [[nodiscard]] std::vector<TermId> elements_of(TermId value) const {
    std::vector<TermId> all = methods_.elements();
    for (TermId& id : all) id = graph_.substituted(value, x_, id);
    return all;
  }

  Graph& graph_;
  TermId x_;
  Index size_;
  Methods methods_;
};

Shape lengths_of(const OpCall& call, const Operand& operand, const Dims& dims) {
  if (!operand.items.empty() && operand.items.size() != dims.size()) {
    operand.refuse(fmt::format("{}= takes one length, or one for each of {}", operand.keyword,
                               call.graph.program().names_of(dims)));
  }
  Shape lengths;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const Operand& item = operand.items.empty() ? operand : operand.items[i];
    lengths.push_back(call.whole(item, fmt::format("a {}'s length", operand.keyword)));
    if (lengths.back() < 1 || volume(lengths) > INT32_MAX / 4)
      item.refuse(fmt::format("a {} has from 1 to 2^29 - 1 elements", operand.keyword));
  }
  return lengths;
}

// From the element that they are for.
Shape starts_of_windows(const OpCall& call, const Shape& lengths) {
  const Operand* origin = call.keyword("origin");
  if (origin != nullptr && !origin->items.empty() && origin->items.size() != lengths.size())
    origin->refuse("origin= takes one number, or one for each dim");
  Shape starts;
  for (const Index length : lengths) {
    const Operand* own = origin == nullptr || origin->items.empty() ? origin : &origin->items[starts.size()];
    const Index moved = own == nullptr ? 0 : call.whole(*own, "an origin");
    if (own != nullptr && (moved < -(length / 2) || moved > (length - 1) / 2))
      own->refuse(
          fmt::format("the origin of a window of {} is from {} to {}", length, -(length / 2), (length - 1) / 2));
    starts.push_back(-(length / 2) - moved);
  }
  return starts;
}

Dims hidden_dims(Graph& graph, const Shape& lengths) {
  Dims dims;
  for (const Index length : lengths) dims.push_back(graph.hidden_dim(length));
  return dims;
}

}  // namespace

SpannedOperand over_dims(Graph& graph, TermId x, const Dims& removed) {
  return {std::make_unique<OverDims>(graph, removed), x, without(graph[x].dims, removed)};
}

SpannedOperand over_windows(const OpCall& call, TermId x, const Dims& dims, bool is_ranked) {
  Graph& graph = call.graph;
  const Dims result = graph[x].dims;
  const Shape lengths = lengths_of(call, call.required("window"), dims);
  const Edges edges = edges_of(call);
  const Shape first = starts_of_windows(call, lengths);
  x = cast(graph, x, common_type(graph, {x, edges.fill.value_or(x)}));
  if (graph.size_of(result) == 0 || dims.empty()) return {std::make_unique<OverDims>(graph, Dims{}), x, result};
  if (is_ranked && volume(lengths) > kSmallForRanks) {
    const Dims box = hidden_dims(graph, lengths);
    return {std::make_unique<OverDims>(graph, box), neighbourhood(graph, x, dims, first, box, edges), result};
  }
  x = graph.materialised(x);
  const auto elements = [=, &graph] { return neighbours(graph, x, dims, first, lengths, edges); };
  Dims padded;
  for (std::size_t i = 0; i < dims.size(); ++i)
    padded.push_back(graph.hidden_dim(graph.size_of({dims[i]}) + lengths[i] - 1));
  const auto totals = [=, &graph](const auto& values_of, const Reducer& reducer) {
    Positions positions;
    for (std::size_t i = 0; i < dims.size(); ++i)
      positions.emplace_back(dims[i], index_along(graph, padded[i]) + first[i]);
    return moving_totals(graph, values_of(picked(graph, x, positions, edges)), reducer, padded, dims);
  };
  auto span = std::make_unique<OverBox>(graph, x, volume(lengths), OverBox::Methods{elements, totals});
  if (is_ranked) span->most_as_terms = kSmallForRanks;
  return {std::move(span), x, result};
}

SpannedOperand over_blocks(const OpCall& call, TermId x, const Dims& dims) {
  Graph& graph = call.graph;
  const Shape lengths = lengths_of(call, call.required("block"), dims);
  const Operand* names = call.keyword("into");
  if (names == nullptr || names->as_tuple().size() != dims.size()) {
    fail("block= needs a new dim for each of {}, as in {}(x, h, w, block=2, into=(hh, ww))",
         graph.program().names_of(dims), call.operation.name);
  }
  const Operand* remainder = call.keyword("remainder");
  const bool drops = remainder != nullptr && call.choice(*remainder, {"drop", "refuse"}) == 0;
  Dims into;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (const Dim& dim = graph.program().dims[dims[i]];
        !drops && dim.size % lengths[i] != 0 && !dim.bound && !graph.target().is_for_a_sample) {
      call.required("block").refuse(fmt::format(
          "'{}' is {} long, so blocks of {} leave {} over; add remainder=\"drop\" to leave {} out", dim.name, dim.size,
          lengths[i], dim.size % lengths[i], dim.size % lengths[i] == 1 ? "it" : "them"));
    }
    const Operand& name = names->as_tuple()[i];
    if (contains(into, call.new_dim(x, name))) name.refuse(fmt::format("'{}' appears twice", name.name));
    make_dim_of_blocks(call, name, into.emplace_back(*name.dim), dims[i], lengths[i]);
  }
  const Dims result = replaced(graph[x].dims, dims, into);
  const auto at = [=, &graph](const auto& within) {
    Positions positions;
    for (std::size_t i = 0; i < dims.size(); ++i)
      positions.emplace_back(dims[i], (index_along(graph, into[i]) * lengths[i]) + within(i));
    return picked(graph, x, positions);
  };
  const Dims box = hidden_dims(graph, lengths);
  const auto whole_blocks = [=, &graph] { return at([&](std::size_t i) { return index_along(graph, box[i]); }); };
  if (volume(lengths) > kSmallForTotals || !graph.fits(dims) || graph.size_of(result) == 0)
    return {std::make_unique<OverDims>(graph, box), whole_blocks(), result};
  const auto elements = [=] {
    std::vector<TermId> all;
    for (Index number = 0; number < volume(lengths); ++number)
      all.push_back(at([&](std::size_t i) { return position_in(Box::whole(lengths), number)[i]; }));
    return all;
  };
  const auto totals = [=, &graph](const auto& values_of, const Reducer& reducer) {
    return graph.reduced(values_of(whole_blocks()), reducer, box);
  };
  return {std::make_unique<OverBox>(graph, x, volume(lengths), OverBox::Methods{elements, totals}), x, result};
}

}  // namespace ferry::detail::ops
