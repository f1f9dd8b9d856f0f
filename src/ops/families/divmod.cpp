// divmod, which has two results.
#include "ops/value.hpp"

namespace ferry::detail::ops {
namespace {

Results divmod(const OpCall& call) {
  call.expect(2, 2);
  const Terms operands{call.value(call.operands[0]), call.value(call.operands[1])};
  for (const TermId id : operands) require_real(call.graph, id, "divmod");
  Terms results;
  for (const std::string& part : call.operation.parts) results.push_back(apply(call.graph, part, operands));
  return results;
}

}  // namespace

void add_divmod(Registry& registry) {
  registry.push_back({.name = "divmod",
                      .usage = "divmod(x, y)",
                      .build = divmod,
                      .is_elementwise = true,
                      .results = {"q", "r"},
                      .parts = {"floor_divide", "remainder"}});
}

}  // namespace ferry::detail::ops
