// For a GPU, blocks of 256 threads stride over the tile. Neighbouring threads take neighbouring elements.

#include "codegen/nest.hpp"

namespace ferry::detail::codegen {
namespace {

using Loops = std::vector<std::size_t>;

// Moves the counters on to the next element.
std::string step_counters(std::size_t loop) {
  if (loop == 0) return "++i0;\n";
  return fmt::format("if (++i{0} == n{0}) {{\ni{0} = 0;\n{1}}}\n", loop, step_counters(loop - 1));
}

// Whether four neighbours of the tile are neighbours in the array too, and aligned: anywhere, or if they share a row.
bool is_packed(const Nest& nest, const Nest::Indexing& access, bool within_rows) {
  if (!within_rows) return access.loops == nest.all_loops() && access.shifts.empty();
  const auto is_inner = [&](const auto& shift) { return shift.axis == nest.inner(); };
  return !access.loops.empty() && access.loops.back() == nest.inner() && std::ranges::none_of(access.shifts, is_inner);
}

// A thread takes four elements, with one wide load or store for each array that allows it.
std::string packs(const Nest& nest, bool within_rows) {
  std::string loading;
  std::map<TermId, std::string> held;
  for (const auto& [id, access] : nest.loads) {
    if (!is_packed(nest, access, within_rows)) continue;
    const std::string name = fmt::format("in{}", held.size());
    held[id] = name + ".at[lane]";
    loading += fmt::format("const auto {} = *reinterpret_cast<const fx::Pack<{}, 4>*>({} + {});\n", name,
                           access.element, access.pointer, within_rows ? nest.position(access) : "at");
  }
  std::string keeping;
  std::string storing;
  for (std::size_t i = 0; i < nest.outputs.size(); ++i) {
    const Nest::Output& output = nest.outputs[i];
    loading += fmt::format("fx::Pack<{}, 4> out{};\n", output.access.element, i);
    keeping += fmt::format("out{}.at[lane] = {};\n", i, output.value());
    storing += fmt::format("*reinterpret_cast<decltype(out{0})*>({1} + at) = out{0};\n", i, output.access.pointer);
  }
  const std::string body = nest.body(
      [&](TermId id, const Nest::Indexing&) { return held.contains(id) ? std::optional(held[id]) : std::nullopt; });
  return fmt::format(
      "for (unsigned at = thread * 4; at + 4 <= unsigned(size); at += gridDim.x * 256 * 4) {{\n{}{}"
      "#pragma unroll\nfor (int lane = 0; lane < 4; ++lane) {{\n{}{}{}}}\n{}}}\n",
      counters(nest.all_loops(), "at"), loading, body, keeping,
      within_rows ? fmt::format("++i{};\n", nest.inner()) : step_counters(nest.inner()), storing);
}

// Packs run on across the ends of rows, which leaves up to three elements at the end of the tile. Where rows are whole
// packs, arrays that are broadcast or shifted get wide loads too.
std::string elementwise_loops(const Nest& nest) {
  std::string text = "const unsigned thread = blockIdx.x * 256 + threadIdx.x;\n";
  if (std::ranges::any_of(nest.loads, [&](const auto& load) {
        return is_packed(nest, load.second, true) && !is_packed(nest, load.second, false);
      }))
    text += fmt::format("if (n{} % 4 == 0) {{\n{}return;\n}}\n", nest.inner(), packs(nest, true));
  return text + packs(nest, false) +
         fmt::format("if (thread < size % 4) {{\n{}{}}}\n", counters(nest.all_loops(), "(size - 1U - thread)"),
                     nest.body() + nest.stores());
}

// A block reads a square of each transposed array along its rows, and writes it from shared memory along the output's.
std::string shared_squares(const Nest& nest, std::size_t across) {
  const std::size_t a = nest.inner();
  std::string declaring;
  std::string loading;
  std::map<TermId, std::string> held;
  std::size_t room = (std::size_t{48} << 10U) / 32 / 33;  // For each element, of a block's static shared memory.
  for (const auto& [id, access] : nest.loads) {
    if (held.size() == 2 || !contains(access.loops, a) || access.loops.back() != across || !access.shifts.empty() ||
        access.element_bytes > room)
      continue;
    room -= access.element_bytes;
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
  const Loops others = without(nest.all_loops(), {across, a});
  const std::string body = nest.body(
      [&](TermId id, const Nest::Indexing&) { return held.contains(id) ? std::optional(held[id]) : std::nullopt; });
  return fmt::format(
      "{0}const unsigned columns = (n{1} + 31U) / 32, rows = (n{2} + 31U) / 32;\n"
      "for (unsigned square = blockIdx.x; square < {3} * rows * columns; square += gridDim.x) {{\n"
      "const unsigned left = square % columns * 32, top = square / columns % rows * 32;\n{4}{5}{6}}}\n",
      declaring, a, across, length_of(others), counters(others, "square / columns / rows"), sweep("x", "y", loading),
      sweep("y", "x", body + nest.stores()));
}

// fx::Teams explains the scheme. A thread computes several values before it merges any, so that their loads are in
// flight together. Past its last value it computes the first of them again, which spares each load a branch.
GeneratedKernel reduction(const Nest& nest) {
  const Loops kept = nest.first_reduction()->access.loops;
  const Loops removed = without(nest.all_loops(), kept);
  std::string state = "#include \"kernels/reduce.cuh\"\n" + nest.definitions +
                      "__device__ unsigned parts_done[fx::Teams::kMaxBlocks];\n";
  std::string starting;
  std::string declaring;
  std::string keeping;
  std::string merging;
  std::string ending;
  std::string finishing;
  for (std::size_t i = 0; i < nest.outputs.size(); ++i) {
    const auto& [access, values, types, reducer] = nest.outputs[i];
    if (reducer.empty()) continue;
    state += fmt::format("__device__ {}::Total parts{}[fx::Teams::kMaxParts];\n", reducer, i);
    starting += fmt::format("auto total{} = {}::identity();\n", i, reducer);
    Strings kept_values;
    for (std::size_t k = 0; k < values.size(); ++k) {
      declaring += fmt::format("{} values{}_{}[kCount];\n", types[k], i, k);
      keeping += fmt::format("{} = {};\n", kept_values.emplace_back(fmt::format("values{}_{}[j]", i, k)), values[k]);
    }
    merging += fmt::format("total{0} = {1}::merge(total{0}, {1}::of({2}));\n", i, reducer, join(kept_values));
    ending += fmt::format("teams.deliver<{}>(total{}, team, {}, parts{});\n", reducer, i, access.pointer, i);
    finishing += fmt::format("teams.finish<{}>(team, {}, parts{});\n", reducer, access.pointer, i);
  }
  // A long formula has loads enough of its own, or is not bound by them.
  const bool is_short = nest.term_count() <= 32 && nest.outputs.size() <= 4;
  const std::string taking = fmt::format(
      "const auto take = [&](auto count) {{\nconstexpr int kCount = decltype(count)::kValue;\n{}"
      "#pragma unroll\nfor (int j = 0; j < kCount; ++j) {{\n"
      "const unsigned here = kCount == 8 || at + j * stride < teams.length ? at + j * stride : at;\n{}{}{}}}\n"
      "#pragma unroll\nfor (int j = 0; j < kCount; ++j) {{\nif (kCount != 8 && at + j * stride >= teams.length) "
      "break;\n{}}}\n"
      "at += kCount * stride;\n}};\n{}",
      declaring, counters(removed, "here"), nest.body() + nest.stores(), keeping, merging,
      is_short ? "while (at + 7 * stride < teams.length) take(fx::Count<8>());\nwhile (at < teams.length) "
                 "take(fx::Count<4>());\n"
               : "while (at < teams.length) take(fx::Count<1>());\n");
  const std::string body = fmt::format(
      "if (size == 0) return;\nconst fx::Teams teams({}, {}, {});\nconst unsigned stride = teams.stride();\n"
      "for (unsigned team = blockIdx.x; team < teams.count(); team += gridDim.x) {{\n{}{}"
      "unsigned at = teams.start(team);\n{}{}if (!teams.is_last_part(team, parts_done)) continue;\n{}}}\n",
      length_of(kept), length_of(removed),
      contains(kept, nest.inner()) ? "false" : fmt::format("n{} >= 16", nest.inner()),
      counters(kept, "teams.result(team)"), starting, taking, ending, finishing);
  return {nest.parameters.kernel_text({true, kBlock}, body, state), {nest.space, 32, 1, 1024 * kBlock, kBlock}, true};
}

}  // namespace

std::string length_of(const std::vector<std::size_t>& loops) {
  std::string text = "1U";
  for (const std::size_t a : loops) text += fmt::format(" * n{}", a);
  return text;
}

std::string counters(const std::vector<std::size_t>& loops, std::string flat) {
  std::string text;
  for (std::size_t i = loops.size(); i-- > 0;) {
    text += i == 0 ? fmt::format("unsigned i{} = {};\n", loops[i], flat)
                   : fmt::format("unsigned i{0} = {1} % n{0};\n", loops[i], flat);
    flat += fmt::format(" / n{}", loops[i]);
  }
  return text;
}

GeneratedKernel generate_for_gpu(const Nest& nest) {
  if (nest.grouping) return generate_groups_for_gpu(nest);
  if (nest.first_reduction() != nullptr) return reduction(nest);
  const auto across = nest.transposed_loop();
  return {nest.parameters.kernel_text({true, kBlock}, across ? shared_squares(nest, *across) : elementwise_loops(nest),
                                      nest.definitions),
          {nest.space, 4, 0, 4096 * kBlock, kBlock}};
}

}  // namespace ferry::detail::codegen
