// divmod, which has two results.
#include "ops/value.hpp"

namespace ferry::detail::ops {
namespace {

Results divmod(const OpCall& call) {
  call.expect(2, 2);
  const Terms operands{call.value(call.operands[0]), call.value(call.operands[1])};
  for (const TermId id : operands) require_real(call.graph, id, "divmod");
  return Terms{apply(call.graph, "floor_divide", operands), apply(call.graph, "remainder", operands)};
}

}  // namespace

void add_divmod(Registry& registry) {
  registry.push_back(
      {.name = "divmod", .usage = "divmod(x, y)", .build = divmod, .is_elementwise = true, .results = {"q", "r"}});
}

}  // namespace ferry::detail::ops
