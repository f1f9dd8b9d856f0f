// Reductions with `window=` and `block=`.
//
// A node's operands are x, the fill beyond its edges, and then elementwise functions of x: the values of a total, or
// the keys and their ranks. The box has the lengths `numbers` along `dims`. A window starts at `offsets` from its
// element, and has a `boundary`; blocks are counted by the dims `into`.
#include <numeric>

#include "core/checked.hpp"
#include "ops/algorithms/made_dims.hpp"
#include "ops/algorithms/running.hpp"
#include "ops/algorithms/sorting.hpp"
#include "ops/algorithms/span.hpp"
#include "ops/algorithms/windows.hpp"

namespace ferry::detail::ops {
namespace {

// Up to so many elements, each is a term of its own.
constexpr Index kSmallForTotals = 27;
constexpr Index kSmallForRanks = 49;
constexpr std::size_t kFirstValue = 2;

/// The windows or blocks of a node.
class Boxes {
 public:
  explicit Boxes(const Site& site)
      : site_(site),
        graph_(site.graph),
        box_(site.attributes),
        x_(site.operands[0]),
        edges_{box_.boundary, site.operands[1]} {}

  [[nodiscard]] bool are_windows() const { return box_.into.empty(); }
  [[nodiscard]] Index size() const { return volume(box_.numbers); }
  [[nodiscard]] Terms values() const { return {site_.operands.begin() + kFirstValue, site_.operands.end()}; }
  /// The values, of another operand.
  [[nodiscard]] Terms values_of(TermId x) const {
    Terms all = values();
    for (TermId& id : all) id = graph_.substituted(id, x_, x);
    return all;
  }

  /// The first value at each element of a box, in C order.
  [[nodiscard]] Terms elements() const {
    Terms all;
    if (are_windows())
      all = neighbours(graph_, site_.lowering.materialised(x_), box_.dims, box_.offsets, box_.numbers, edges_);
    for (Index number = 0; !are_windows() && number < size(); ++number)
      all.push_back(in_block([&](std::size_t i) { return position_in(Box::whole(box_.numbers), number)[i]; }));
    for (TermId& id : all) id = graph_.substituted(site_.operands[kFirstValue], x_, id);
    return all;
  }

  /// Those that count through a box.
  [[nodiscard]] Dims own_dims() const {
    return dims_of_box(graph_, are_windows() ? "window" : "block", box_.dims, box_.numbers);
  }
  /// x with those dims.
  [[nodiscard]] TermId gathered() const {
    const Dims own = own_dims();
    if (are_windows() && suits_unfolding(site_, own)) return unfolded(graph_, x_, box_.dims, box_.offsets, own, edges_);
    if (are_windows()) return neighbourhood(graph_, x_, box_.dims, box_.offsets, own, edges_);
    return in_block([&](std::size_t i) { return index_along(graph_, own[i]); });
  }

  /// x along longer dims, which go on beyond its edges as far as the windows do.
  [[nodiscard]] std::pair<TermId, Dims> padded() const {
    Dims longer;
    Positions positions;
    for (std::size_t i = 0; i < box_.dims.size(); ++i) {
      const Dim dim = graph_.program().dims[box_.dims[i]];
      longer.push_back(
          graph_.hidden_dim(dim.size + box_.numbers[i] - 1, dim.shown_name() + " with its windows' edges"));
      positions.emplace_back(box_.dims[i], index_along(graph_, longer[i]) + box_.offsets[i]);
    }
    return {picked(graph_, site_.lowering.materialised(x_), positions, edges_), longer};
  }

  /// Of the first value, if it were stored for each element of each box.
  [[nodiscard]] double gathered_bytes() const {
    return site_.bytes_of(site_.operands[kFirstValue]) * static_cast<double>(are_windows() ? size() : 1);
  }

 private:
  template <class Within>
  [[nodiscard]] TermId in_block(const Within& within) const {
    Positions positions;
    for (std::size_t i = 0; i < box_.dims.size(); ++i)
      positions.emplace_back(box_.dims[i], (index_along(graph_, box_.into[i]) * box_.numbers[i]) + within(i));
    return picked(graph_, x_, positions);
  }

  const Site& site_;
  Graph& graph_;
  const NodeAttributes& box_;
  TermId x_;
  Edges edges_;
};

const Primitive* merge_of(const Reducer& reducer) {
  static constexpr std::array kMerges{Primitive{.code = "fx::add(_1, _2)", .opcode = Opcode::kAdd},
                                      Primitive{.code = "fx::multiply(_1, _2)", .opcode = Opcode::kMultiply},
                                      Primitive{.code = "fx::minimum(_1, _2)", .opcode = Opcode::kMinimum},
                                      Primitive{.code = "fx::maximum(_1, _2)", .opcode = Opcode::kMaximum}};
  const auto* found = std::ranges::find(kMerges, reducer.opcode, &Primitive::opcode);
  return found == kMerges.end() ? nullptr : found;
}

// Each element of a block is a gather of its own, which is quick only within a tile.
TileNeeds needs_of_terms(const Site& site) {
  return {.elements = Boxes(site).are_windows() ? 0 : site.graph.size_of(site.attributes.dims)};
}

// A term's neighbours are mostly in registers.
Work work_of_terms(const Site& site) {
  const Boxes boxes(site);
  return {.float32_operations = boxes.gathered_bytes() / sizeof(float)};
}

Work work_of_gathering(const Site& site) { return site.sweep(Boxes(site).gathered_bytes()); }

template <Index kMost>
constexpr Implementation kTotalsOfTerms{
    .name = "a term for each element",
    .suits = [](const Site& site) { return merge_of(*site.attributes.reducer) && Boxes(site).size() <= kMost; },
    .needs = needs_of_terms,
    .work = work_of_terms,
    .lower =
        [](const Site& site) {
          const Primitive& merge = *merge_of(*site.attributes.reducer);
          const Terms all = Boxes(site).elements();
          return Terms{std::accumulate(all.begin() + 1, all.end(), all[0], [&](TermId a, TermId b) {
            return site.graph.apply(site.graph[a].type, merge, {a, b});
          })};
        }};

constexpr Implementation kTotalsOfGathered{
    .name = "reducing the gathered elements", .work = work_of_gathering, .lower = [](const Site& site) {
      const Boxes boxes(site);
      return reduced_fields(site.graph, boxes.values_of(boxes.gathered()), *site.attributes.reducer, boxes.own_dims());
    }};

// It pads the values, and then reads them twice and writes them twice for each dim.
constexpr Implementation kMovingTotals{
    .name = "van Herk's blocks",
    .work =
        [](const Site& site) {
          const double bytes = site.bytes_of(site.operands[kFirstValue]);
          return site.spill(bytes) + site.sweep(4 * bytes * static_cast<double>(site.attributes.dims.size()));
        },
    .lower =
        [](const Site& site) {
          const Boxes boxes(site);
          const auto [x, padded] = boxes.padded();
          return moving_totals(site.lowering, boxes.values_of(x), *site.attributes.reducer, padded,
                               site.attributes.dims);
        }};

Terms ranks_of(const Site& site) { return {site.operands.begin() + kFirstValue + 1, site.operands.end()}; }

constexpr Implementation kRanksByNetwork{
    .name = "a selection network",
    .suits =
        [](const Site& site) {
          const Boxes boxes(site);
          return boxes.size() <= (boxes.are_windows() ? kSmallForRanks : kSmallForTotals);
        },
    .needs = needs_of_terms,
    .work = work_of_terms,
    .lower = [](const Site& site) { return selected_by_network(site.graph, Boxes(site).elements(), ranks_of(site)); }};

constexpr Implementation kRanksOfGathered{
    .name = "selecting among the gathered elements", .work = work_of_gathering, .lower = [](const Site& site) {
      const Boxes boxes(site);
      const TermId keys = site.graph.substituted(site.operands[kFirstValue], site.operands[0], boxes.gathered());
      return selected_keys(site.graph, keys, boxes.own_dims(), ranks_of(site));
    }};

// What is known of a value holds at the edges too, unless the fill is unlike x.
std::optional<Bounds> bounds_in_boxes(const Graph& /*graph*/, const HeavyNode& node,
                                      std::span<const std::optional<Bounds>> operands) {
  const auto& [x, fill, value] = std::tie(operands[0], operands[1], operands[kFirstValue]);
  if (!value || (node.attributes.boundary == Boundary::kConstant && !(x && fill && x->includes(*fill))))
    return std::nullopt;
  const Reducer* reducer = node.attributes.reducer;
  if (reducer == nullptr || reducer->opcode == Opcode::kMinimum || reducer->opcode == Opcode::kMaximum) return value;
  const Index size = volume(node.attributes.numbers);
  if (reducer->opcode == Opcode::kAdd) return Bounds{value->least * size, value->most * size};
  return std::nullopt;
}

/// The primitives of one kind of box.
struct BoxPrimitives {
  HeavyPrimitive totals;
  HeavyPrimitive ranks;
};

BoxPrimitives box_primitives(std::string_view totals, std::string_view ranks, std::vector<Implementation> ways) {
  return {{.name = totals, .implementations = std::move(ways), .bounds = bounds_in_boxes},
          {.name = ranks, .implementations = {kRanksByNetwork, kRanksOfGathered}, .bounds = bounds_in_boxes}};
}

// A quantile's totals, such as its count of NaN, read the elements that its ranks need anyway.
const BoxPrimitives& window_primitives(bool is_ranked) {
  static const BoxPrimitives plain =
      box_primitives("window totals", "window ranks", {kTotalsOfTerms<kSmallForTotals>, kMovingTotals});
  static const BoxPrimitives ranked =
      box_primitives("window totals", "window ranks", {kTotalsOfTerms<kSmallForRanks>, kTotalsOfGathered});
  return is_ranked ? ranked : plain;
}

const BoxPrimitives& block_primitives() {
  static const BoxPrimitives primitives =
      box_primitives("block totals", "block ranks", {kTotalsOfTerms<kSmallForTotals>, kTotalsOfGathered});
  return primitives;
}

class OverBoxes final : public Span {
 public:
  OverBoxes(Graph& graph, const BoxPrimitives& primitives, TermId x, const Edges& edges, NodeAttributes box)
      : graph_(graph), primitives_(primitives), x_(x), fill_(fill_for({graph, x}, edges)), box_(std::move(box)) {
    box_.boundary = edges.boundary;
  }

  [[nodiscard]] Dims result_dims() const {
    return box_.into.empty() ? graph_[x_].dims : replaced(graph_[x_].dims, box_.dims, box_.into);
  }

  [[nodiscard]] TermId over(const Terms& values, const Reducer& reducer) const override {
    HeavyNode node{&primitives_.totals, {x_, fill_}, box_, totals_types(graph_, values, reducer, result_dims())};
    node.operands.insert(node.operands.end(), values.begin(), values.end());
    node.attributes.reducer = &reducer;
    return graph_.add_node(std::move(node))[0];
  }
  [[nodiscard]] Terms ranked(TermId keys, const Terms& ranks) const override {
    HeavyNode node{&primitives_.ranks, {x_, fill_, keys}, box_};
    node.operands.insert(node.operands.end(), ranks.begin(), ranks.end());
    node.results.assign(ranks.size(), {graph_[keys].type, joined(result_dims(), graph_.dims_of(ranks))});
    return graph_.add_node(std::move(node));
  }
  [[nodiscard]] std::optional<Index> size() const override { return volume(box_.numbers); }

 private:
  Graph& graph_;
  const BoxPrimitives& primitives_;
  TermId x_;
  TermId fill_;
  NodeAttributes box_;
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

}  // namespace

SpannedOperand over_windows(const OpCall& call, TermId x, const Dims& dims, bool is_ranked) {
  Graph& graph = call.graph;
  const Dims result = graph[x].dims;
  const Shape lengths = lengths_of(call, call.required("window"), dims);
  const Edges edges = edges_of(call);
  const Shape first = starts_of_windows(call, lengths);
  x = cast(graph, x, common_type(graph, {x, edges.fill.value_or(x)}));
  if (graph.size_of(result) == 0 || dims.empty()) return over_dims(graph, x, {});
  return {std::make_unique<OverBoxes>(graph, window_primitives(is_ranked), x, edges,
                                      NodeAttributes{.dims = dims, .numbers = lengths, .offsets = first}),
          x, result};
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
        !drops && dim.size % lengths[i] != 0 && !dim.bound && !graph.known().is_for_a_sample) {
      call.required("block").refuse(fmt::format(
          "'{}' is {} long, so blocks of {} leave {} over; add remainder=\"drop\" to leave {} out", dim.shown_name(),
          dim.size, lengths[i], dim.size % lengths[i], dim.size % lengths[i] == 1 ? "it" : "them"));
    }
    const Operand& name = names->as_tuple()[i];
    if (contains(into, call.new_dim(x, name))) name.refuse(fmt::format("'{}' appears twice", name.name));
    make_dim_of_blocks(call, name, into.emplace_back(checked(name.dim)), dims[i], lengths[i]);
  }
  if (dims.empty()) return over_dims(graph, x, {});
  auto span = std::make_unique<OverBoxes>(graph, block_primitives(), x, Edges{},
                                          NodeAttributes{.dims = dims, .into = into, .numbers = lengths});
  const Dims result = span->result_dims();
  return {std::move(span), x, result};
}

}  // namespace ferry::detail::ops
