// No formula can spell this one's name. Labels and positions from inputs with missing values are rewritten to use it.
#include "ops/algorithms/marked.hpp"

#include <cmath>

namespace ferry::detail::ops {
namespace {

TermId marked(const OpCall& call) {
  const Value values(call.graph, call.array(call.operands[0]));
  const Value is_missing(call.graph, call.array(call.operands[1]));
  if (!is_inexact(values.type())) return with_marks({values, is_missing});
  return is_missing.choose(double{NAN}, values);
}

}  // namespace

void add_marked(Registry& registry) {
  registry.push_back({.name = "#marked", .build = marked, .lines_up_unnamed = true});
}

}  // namespace ferry::detail::ops
