// For the CPU device, each block runs plain loops, of which the innermost is vectorised.
#include "codegen/nest.hpp"

namespace ferry::detail::codegen {
namespace {

constexpr std::string_view kIndependent = "#pragma GCC ivdep\n";

std::string loop(std::size_t a, const std::string& first, const std::string& last, const std::string& body) {
  return fmt::format("for (long i{0} = {1}; i{0} < {2}; ++i{0}) {{\n{3}}}\n", a, first, last, body);
}

// Blocks share the outermost loop.
std::string first_of(std::size_t a) { return a == 0 ? "first" : "0L"; }
std::string last_of(std::size_t a) { return a == 0 ? "last" : fmt::format("long(n{})", a); }

constexpr std::string_view kShare = "const long first = n0 * block / blocks, last = n0 * (block + 1) / blocks;\n";

std::string in_loops(std::size_t first, std::size_t end, std::string body, std::optional<std::size_t> except = {}) {
  for (std::size_t a = end; a-- > first;) {
    if (a != except) body = loop(a, first_of(a), last_of(a), body);
  }
  return body;
}

std::string around(const Nest& nest, const std::string& body, std::optional<std::size_t> except = std::nullopt) {
  return std::string(kShare) + in_loops(0, nest.inner(), body, except);
}

std::string merges(const Nest& nest, const std::function<std::string(std::size_t)>& total) {
  std::string text;
  for (std::size_t i = 0; i < nest.outputs.size(); ++i) {
    const Nest::Output& output = nest.outputs[i];
    if (!output.reducer.empty())
      text += fmt::format("{0} = {1}::merge({0}, {1}::of({2}));\n", total(i), output.reducer, output.value());
  }
  return text;
}

std::string element_of(const Nest& nest, std::size_t i) {
  return fmt::format("{}[{}]", nest.outputs[i].access.pointer, nest.position(nest.outputs[i].access));
}

// Only near the ends of a row can a shift along it meet an edge, so the middle has plain loads.
std::string rows(const Nest& nest) {
  const std::size_t a = nest.inner();
  const std::string results = nest.stores() + merges(nest, [&](std::size_t i) { return element_of(nest, i); });
  const Index reach = nest.reach(a);
  // A piece of the totals stays in the first cache while all rows are added to it.
  if (const Nest::Output* sum = nest.first_reduction();
      reach == 0 && sum != nullptr && sum->access.loops.size() < nest.loops.size()) {
    return fmt::format(
        "for (long left = 0; left < n{}; left += 1024) {{\n{}}}\n", a,
        around(nest, std::string(kIndependent) +
                         loop(a, "left", fmt::format("min(left + 1024, long(n{}))", a), nest.body() + results)));
  }
  if (reach == 0)
    return around(nest, std::string(kIndependent) + loop(a, first_of(a), last_of(a), nest.body() + results));
  return around(nest, fmt::format("const long from = min(max({0}, {2}), {1}), to = max(min({1}, n{3} - {2}), from);\n",
                                  first_of(a), last_of(a), nest.distance_text(reach), a) +
                          fmt::format("for (int left = 1; left >= 0; --left) {{\n{}}}\n",
                                      loop(a, "left ? " + first_of(a) + " : to", "(left ? from : " + last_of(a) + ")",
                                           nest.body() + results)) +
                          std::string(kIndependent) + loop(a, "from", "to", nest.body({}, false) + results));
}

// In squares, so that each cache line of both arrays is used up while it is in the cache.
std::string squares(const Nest& nest, std::size_t across) {
  const std::size_t a = nest.inner();
  const std::string square =
      loop(across, "top", fmt::format("min(top + 32, {})", last_of(across)),
           std::string(kIndependent) +
               loop(a, "left", fmt::format("min(left + 32, {})", last_of(a)), nest.body() + nest.stores()));
  return around(
      nest,
      fmt::format(
          "for (long top = {}; top < {}; top += 32) {{\nfor (long left = 0; left < n{}; left += 32) {{\n{}}}\n}}\n",
          first_of(across), last_of(across), a, square),
      across);
}

std::string reduced_rows(const Nest& nest) {
  const std::size_t a = nest.inner();
  std::string declaring;
  std::string adding;
  std::string outputs;
  std::string ending;
  for (std::size_t i = 0; i < nest.outputs.size(); ++i) {
    const Nest::Output& output = nest.outputs[i];
    if (output.reducer.empty()) continue;
    declaring += fmt::format("fx::RowOutput<{}> out{};\n", output.reducer, i);
    adding += fmt::format("out{}.add(slot, {}::of({}));\n", i, output.reducer, output.value());
    outputs += fmt::format(", out{}", i);
    ending += fmt::format("out{}.merge_into({}, n{});\n", i, element_of(nest, i), a);
  }
  return around(nest, fmt::format("{0}fx::row_reduce(n{1}, [&](long i{1}, long slot) {{\n{2}}}{3});\n{4}", declaring, a,
                                  nest.body() + nest.stores() + adding, outputs, ending));
}

std::string grouped_rows(const Nest& nest, const std::vector<std::size_t>& kept) {
  const std::size_t a = nest.inner();
  const std::size_t first_removed = kept.empty() ? 0 : std::ranges::max(kept) + 1;
  std::string elements = "1L";
  for (std::size_t b = first_removed; b <= a; ++b) elements += fmt::format(" * n{}", b);
  const std::string row = fmt::format("add_row([&](long i{}, long slot) {{\n{}{}return label;\n}});\n", a, nest.body(),
                                      nest.for_each_output("strip{i}[slot] = {R}::of({value});\n"));
  const std::string call = fmt::format(
      "fx::row_reduce_by_group(groups, {}, n{}, [&](auto add_row) {{\n{}}}{});\n", elements, a,
      in_loops(first_removed, a, row),
      nest.for_each_output(
          ", fx::row_group_output<{R}>(strip{i}, copies{i}, [&](long label) -> auto& {{ return {total}; }})"));
  return std::string(kShare) +
         nest.for_each_output(
             "{R}::Total strip{i}[fx::kGroupStrip], copies{i}[fx::kCopies * fx::kMostCopiedGroups];\n") +
         in_loops(0, first_removed, call);
}

std::string groups_in_place(const Nest& nest, bool is_inner_kept) {
  const std::size_t a = nest.inner();
  const std::string adding = merges(nest, [&](std::size_t i) { return element_of(nest, i); });
  return around(nest, std::string(is_inner_kept ? kIndependent : "") +
                          loop(a, first_of(a), last_of(a), nest.body() + "if (label < 0) continue;\n" + adding));
}

}  // namespace

GeneratedKernel generate_for_cpu(const Nest& nest) {
  const Nest::Output* reduction = nest.first_reduction();
  std::string includes;
  std::string body;
  if (const auto& grouping = nest.grouping) {
    const bool is_inner_kept = contains(grouping->kept, nest.inner());
    const bool by_rows = !is_inner_kept && nest.outputs.size() <= 4 && grouping->count < Index{1} << 28U;
    if (by_rows) includes = include_kernel("row_reduce_by_group");
    body = by_rows ? grouped_rows(nest, grouping->kept) : groups_in_place(nest, is_inner_kept);
  } else if (reduction != nullptr && !contains(reduction->access.loops, nest.inner())) {
    includes = include_kernel("row_reduce");
    body = reduced_rows(nest);
  } else if (const auto across = nest.transposed_loop(); across && reduction == nullptr) {
    body = squares(nest, *across);
  } else {
    body = rows(nest);
  }
  const bool can_share = reduction == nullptr || contains(reduction->access.loops, 0);
  return {nest.parameters.kernel_text({}, body, includes + nest.definitions),
          {nest.space, 32768, 1, can_share ? 256 : 1}};
}

}  // namespace ferry::detail::codegen
