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
  return around(nest,
                fmt::format("const long from = min(max({0}, {2}L), {1}), to = max(min({1}, n{3} - {2}L), from);\n",
                            first_of(a), last_of(a), reach, a) +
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

// A row is reduced into a strip of totals side by side, which are then added up.
std::string strips(const Nest& nest) {
  const std::size_t a = nest.inner();
  std::string before = fmt::format("const int used = min(64, n{});\n", a);
  std::string after;
  for (std::size_t i = 0; i < nest.outputs.size(); ++i) {
    const std::string& reducer = nest.outputs[i].reducer;
    if (reducer.empty()) continue;
    before += fmt::format("{0}::Total strip{1}[64];\nfor (int j = 0; j < used; ++j) strip{1}[j] = {0}::identity();\n",
                          reducer, i);
    after += fmt::format("for (int j = 0; j < used; ++j) {0} = {1}::merge({0}, strip{2}[j]);\n", element_of(nest, i),
                         reducer, i);
  }
  const std::string body =
      nest.body() + nest.stores() + merges(nest, [](std::size_t i) { return fmt::format("strip{}[j]", i); });
  return around(
      nest,
      before +
          fmt::format("for (long left = 0; left < n{0}; left += 64) {{\nconst long count = min(64L, n{0} - left);\n{1}"
                      "for (long j = 0; j < count; ++j) {{\nconst long i{0} = left + j;\n{2}}}\n}}\n",
                      a, kIndependent, body) +
          after);
}

// Along a row that the totals lack, neighbours are often of one group, and each addition would wait for the last. So a
// strip of labels and values is made as vectors, and then dealt among four copies of the totals. The spare last group
// takes what is left out.
std::string scattered_groups(const Nest& nest) {
  const std::size_t a = nest.inner();
  const std::size_t first_removed = nest.grouping->kept.empty() ? 0 : std::ranges::max(nest.grouping->kept) + 1;
  std::string elements = "1L";
  for (std::size_t b = first_removed; b <= a; ++b) elements += fmt::format(" * n{}", b);
  const auto each = [&](std::string_view format) { return nest.for_each_output(format); };
  const std::string strip = fmt::format(
      "for (long left = 0; left < n{0}; left += 256) {{\nconst long count = min(256L, n{0} - left);\n{1}"
      "for (long j = 0; j < count; ++j) {{\nconst long i{0} = left + j;\n{2}"
      "places[j] = 4 * (label < 0 ? groups : int(label)) + int(j & 3);\n{3}}}\n"
      "if (has_copies) {{\n#pragma GCC unroll 4\nfor (long j = 0; j < count; ++j) {{\n{4}}}\n}} else {{\n"
      "for (long j = 0; j < count; ++j) {{\nconst long label = places[j] / 4;\nif (label == groups) "
      "continue;\n{5}}}\n}}\n}}\n",
      a, kIndependent, nest.body(), each("strip{i}[j] = {R}::of({value});\n"),
      each("copies{i}[places[j]] = {R}::merge(copies{i}[places[j]], strip{i}[j]);\n"),
      each("{total} = {R}::merge({total}, strip{i}[j]);\n"));
  const std::string row = fmt::format(
      "for (int j = 0; has_copies && j < 4 * (groups + 1); ++j) {{\n{}}}\n{}"
      "for (int j = 0; has_copies && j < 4 * groups; ++j) {{\nconst long label = j / 4;\n{}}}\n",
      each("copies{i}[j] = {R}::identity();\n"), in_loops(first_removed, a, strip),
      each("{total} = {R}::merge({total}, copies{i}[j]);\n"));
  return fmt::format("{}const bool has_copies = groups < 2048 && {} >= 32L * groups;\nunsigned places[256];\n{}{}",
                     kShare, elements, each("{R}::Total strip{i}[256], copies{i}[4 * 2048];\n"),
                     in_loops(0, first_removed, row));
}

std::string groups(const Nest& nest) {
  const std::size_t a = nest.inner();
  const bool is_kept = contains(nest.grouping->kept, a);
  if (!is_kept && nest.outputs.size() <= 4 && nest.grouping->count < Index{1} << 28U) return scattered_groups(nest);
  const std::string adding = merges(nest, [&](std::size_t i) { return element_of(nest, i); });
  return around(nest, std::string(is_kept ? kIndependent : "") +
                          loop(a, first_of(a), last_of(a), nest.body() + "if (label < 0) continue;\n" + adding));
}

}  // namespace

GeneratedKernel generate_for_cpu(const Nest& nest) {
  const Nest::Output* reduction = nest.first_reduction();
  std::string body;
  if (nest.grouping) {
    body = groups(nest);
  } else if (reduction != nullptr && !contains(reduction->access.loops, nest.inner())) {
    body = strips(nest);
  } else if (const auto across = nest.transposed_loop(); across && reduction == nullptr) {
    body = squares(nest, *across);
  } else {
    body = rows(nest);
  }
  const bool can_share = reduction == nullptr || contains(reduction->access.loops, 0);
  return {nest.parameters.kernel_text({}, body, nest.definitions), {nest.space, 32768, 1, can_share ? 256 : 1}};
}

}  // namespace ferry::detail::codegen
