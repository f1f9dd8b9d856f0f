// For a GPU, blocks of 256 threads stride over the tile. Neighbouring threads take neighbouring elements.
#include <numeric>

#include "compute/nest.hpp"

namespace ferry::detail::compute {
namespace {

constexpr Index kBlock = 256;
constexpr std::string_view kBounds = "__launch_bounds__(256)";

using Loops = std::vector<std::size_t>;

Loops all_loops(const Nest& nest) {
  Loops loops(nest.loops.size());
  std::iota(loops.begin(), loops.end(), 0);
  return loops;
}

std::string length_of(const Loops& loops) {
  std::string text = "1U";
  for (const std::size_t a : loops) text += fmt::format(" * n{}", a);
  return text;
}

// Declares the loops' counters, for their element number `flat`.
std::string counters(const Loops& loops, std::string flat) {
  std::string text;
  for (std::size_t i = loops.size(); i-- > 0;) {
    text += i == 0 ? fmt::format("const unsigned i{} = {};\n", loops[i], flat)
                   : fmt::format("const unsigned i{0} = {1} % n{0};\n", loops[i], flat);
    flat += fmt::format(" / n{}", loops[i]);
  }
  return text;
}

// Where rows allow it, a thread takes four elements, with one wide load or store for each array.
std::string packs(const Nest& nest) {
  const std::size_t a = nest.inner();
  std::string loading;
  std::map<TermId, std::string> held;
  for (const auto& [id, access] : nest.loads) {
    const auto is_inner = [&](const auto& shift) { return shift.first == a; };
    if (access.loops.empty() || access.loops.back() != a ||
        std::any_of(access.shifts.begin(), access.shifts.end(), is_inner))
      continue;
    const std::string name = fmt::format("in{}", held.size());
    held[id] = name + ".at[lane]";
    loading += fmt::format("const auto {} = *reinterpret_cast<const fx::Pack<{}, kWidth>*>({} + {});\n", name,
                           access.element, access.pointer, nest.position(access));
  }
  std::string keeping;
  std::string storing;
  for (std::size_t i = 0; i < nest.outputs.size(); ++i) {
    const Nest::Output& output = nest.outputs[i];
    loading += fmt::format("fx::Pack<{}, kWidth> out{};\n", output.access.element, i);
    keeping += fmt::format("out{}.at[lane] = {};\n", i, output.value);
    storing += fmt::format("*reinterpret_cast<decltype(out{0})*>({1} + at) = out{0};\n", i, output.access.pointer);
  }
  const std::string body = nest.body(
      [&](TermId id, const Nest::Access&) { return held.contains(id) ? std::optional(held[id]) : std::nullopt; });
  return fmt::format(
      "const auto run = [&](auto width) {{\nconstexpr int kWidth = decltype(width)::kValue;\n"
      "for (unsigned at = (blockIdx.x * 256 + threadIdx.x) * kWidth; at < unsigned(size); at += gridDim.x * 256 * "
      "kWidth) {{\n{0}{1}"
      "const unsigned first = i{2};\n#pragma unroll\nfor (int lane = 0; lane < kWidth; ++lane) {{\nconst unsigned i{2} "
      "= first + lane;\n{3}{4}}}\n{5}}}\n}};\n"
      "n{2} % 4 == 0 ? run(fx::Width<4>()) : run(fx::Width<1>());\n",
      counters(all_loops(nest), "at"), loading, a, body, keeping, storing);
}

// A block reads a square of each transposed array along its rows, and writes it from shared memory along the output's.
std::string shared_squares(const Nest& nest, std::size_t across) {
  const std::size_t a = nest.inner();
  std::string declaring;
  std::string loading;
  std::map<TermId, std::string> held;
  for (const auto& [id, access] : nest.loads) {
    if (held.size() == 2 || !contains(access.loops, a) || access.loops.back() != across || !access.shifts.empty())
      continue;
    const std::string name = fmt::format("square{}", held.size());
    held[id] = name + "[x][y]";
    declaring +=
        fmt::format("__shared__ {} {}[32][33];\n", access.element, name);  // The spare column avoids bank conflicts.
    loading += fmt::format("{}[y][x] = {}[{}];\n", name, access.pointer, nest.position(access));
  }
  const auto sweep = [&](std::string_view down, std::string_view along, const std::string& body) {
    return fmt::format(
        "for (unsigned x = threadIdx.x % 32, y = threadIdx.x / 32; y < 32; y += 8) {{\nconst unsigned i{0} = top + "
        "{2}, i{1} = left + {3};\n"
        "if (i{0} >= n{0} || i{1} >= n{1}) continue;\n{4}}}\n__syncthreads();\n",
        across, a, down, along, body);
  };
  const Loops others = without(all_loops(nest), {across, a});
  const std::string body = nest.body(
      [&](TermId id, const Nest::Access&) { return held.contains(id) ? std::optional(held[id]) : std::nullopt; });
  return fmt::format(
      "{0}const unsigned columns = (n{1} + 31U) / 32, rows = (n{2} + 31U) / 32;\n"
      "for (unsigned square = blockIdx.x; square < {3} * rows * columns; square += gridDim.x) {{\n"
      "const unsigned left = square % columns * 32, top = square / columns % rows * 32;\n{4}{5}{6}}}\n",
      declaring, a, across, length_of(others), counters(others, "square / columns / rows"), sweep("x", "y", loading),
      sweep("y", "x", body + nest.stores()));
}

// fx::Teams explains the scheme.
Generated reduction(const Nest& nest, const ExprNode& size) {
  const Loops kept = nest.first_reduction()->access.loops;
  const Loops removed = without(all_loops(nest), kept);
  std::string state = "__device__ unsigned blocks_done;\n";
  std::string starting;
  std::string merging;
  std::string ending;
  std::string finishing;
  for (std::size_t i = 0; i < nest.outputs.size(); ++i) {
    const auto& [access, value, reducer] = nest.outputs[i];
    if (reducer.empty()) continue;
    state += fmt::format("__device__ {}::Total parts{}[fx::Teams::kMaxParts];\n", reducer, i);
    starting += fmt::format("auto total{} = {}::identity();\n", i, reducer);
    merging += fmt::format("total{0} = {1}::merge(total{0}, {1}::of({2}));\n", i, reducer, value);
    ending += fmt::format("teams.deliver<{}>(total{}, team, {}, parts{});\n", reducer, i, access.pointer, i);
    finishing += fmt::format("teams.finish<{}>({}, parts{});\n", reducer, access.pointer, i);
  }
  const std::string body = fmt::format(
      "if (size == 0) return;\nconst fx::Teams teams({0}, {1}, {2});\n"
      "for (unsigned team = teams.first(); team < teams.count(); team += teams.at_once()) {{\n{3}{4}"
      "#pragma unroll 4\nfor (unsigned at = teams.start(team); at < teams.length; at += teams.stride()) "
      "{{\n{5}{6}{7}}}\n{8}}}\n"
      "if (!teams.is_last_block(blocks_done)) return;\n{9}",
      length_of(kept), length_of(removed),
      contains(kept, nest.inner()) ? "false" : fmt::format("n{} >= 16", nest.inner()),
      counters(kept, "team % teams.results"), starting, counters(removed, "at"), nest.body() + nest.stores(), merging,
      ending, finishing);
  return {kernel_text(nest, kBounds, body, state), share_node(size, 32, 1, 1024 * kBlock), kBlock, true};
}

}  // namespace

Generated generate_for_gpu(const Nest& nest, const ExprNode& size) {
  if (nest.first_reduction() != nullptr) return reduction(nest, size);
  const auto across = nest.transposed_loop();
  return {kernel_text(nest, kBounds, across ? shared_squares(nest, *across) : packs(nest)),
          share_node(size, 4, 0, 4096 * kBlock), kBlock};
}

}  // namespace ferry::detail::compute
