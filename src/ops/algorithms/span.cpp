#include "ops/algorithms/span.hpp"

#include "ops/algorithms/sorting.hpp"

namespace ferry::detail::ops {
namespace {

class OverDims final : public Span {
 public:
  OverDims(Graph& graph, Dims removed) : graph_(graph), removed_(std::move(removed)) {}

  [[nodiscard]] TermId over(const Terms& values, const Reducer& reducer) const override {
    return reduced(graph_, values, reducer, removed_);
  }
  [[nodiscard]] Terms ranked(TermId keys, const Terms& ranks) const override {
    return removed_.empty() ? std::vector(ranks.size(), keys) : selected_keys(graph_, keys, removed_, ranks);
  }
  [[nodiscard]] std::optional<Index> size() const override { return graph_.size_of(removed_); }

 private:
  Graph& graph_;
  Dims removed_;
};

}  // namespace

SpannedOperand over_dims(Graph& graph, TermId x, const Dims& removed) {
  return {std::make_unique<OverDims>(graph, removed), x, without(graph[x].dims, removed)};
}

}  // namespace ferry::detail::ops
