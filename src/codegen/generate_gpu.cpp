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
    held[id] = name + ".at[j]";
    loading += fmt::format("const auto {} = *reinterpret_cast<const fx::Pack<{}, 4>*>({} + {});\n", name,
                           access.element, access.pointer, within_rows ? nest.position(access) : "at");
  }
  std::string keeping;
  std::string storing;
  for (std::size_t i = 0; i < nest.outputs.size(); ++i) {
    const Nest::Output& output = nest.outputs[i];
    loading += fmt::format("fx::Pack<{}, 4> out{};\n", output.access.element, i);
    keeping += fmt::format("out{}.at[j] = {};\n", i, output.value());
    storing += fmt::format("*reinterpret_cast<decltype(out{0})*>({1} + at) = out{0};\n", i, output.access.pointer);
  }
  const std::string body = nest.body(
      [&](TermId id, const Nest::Indexing&) { return held.contains(id) ? std::optional(held[id]) : std::nullopt; });
  return fmt::format(
      "for (unsigned at = thread * 4; at + 4 <= unsigned(size); at += gridDim.x * 256 * 4) {{\n{}{}"
      "#pragma unroll\nfor (int j = 0; j < 4; ++j) {{\n{}{}{}}}\n{}}}\n",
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

GeneratedKernel transposing(const Nest& nest, std::size_t across) {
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
    held[id] = name + "[y][x]";
    declaring += fmt::format("__shared__ fx::Square<{}> {};\n", access.element, name);
    loading += fmt::format("{}[y][x] = {}[{}];\n", name, access.pointer, nest.position(access));
  }
  const Loops others = without(nest.all_loops(), {across, a});
  const auto at_element = [&](const std::string& body) {
    return fmt::format("[&](unsigned slab, unsigned i{}, unsigned i{}, unsigned y, unsigned x) {{\n{}{}}}", across, a,
                       counters(others, "slab"), body);
  };
  const std::string body = nest.body(
      [&](TermId id, const Nest::Indexing&) { return held.contains(id) ? std::optional(held[id]) : std::nullopt; });
  const std::string call = fmt::format("{}fx::block_transpose({}, n{}, n{}, {}, {});\n", declaring, length_of(others),
                                       across, a, at_element(loading), at_element(body + nest.stores()));
  return {nest.parameters.kernel_text({true, kBlock}, call, include_kernel("block_transpose") + nest.definitions),
          {nest.space, 4, 0, 4096 * kBlock, kBlock}};
}

GeneratedKernel reduction(const Nest& nest) {
  const Loops kept = nest.first_reduction()->access.loops;
  const Loops removed = without(nest.all_loops(), kept);
  std::string state = include_kernel("block_reduce") + nest.definitions +
                      "__device__ unsigned parts_done[fx::ReduceLayout::kMaxBlocks];\n";
  std::string declaring;
  std::string keeping;
  Strings outputs;
  for (std::size_t i = 0; i < nest.outputs.size(); ++i) {
    const Nest::Output& output = nest.outputs[i];
    if (output.reducer.empty()) continue;
    state += fmt::format("__device__ {}::Total partials{}[fx::ReduceLayout::kMaxPartials];\n", output.reducer, i);
    declaring +=
        fmt::format("fx::ReduceOutput<{0}> out{1}({2}, partials{1});\n", output.reducer, i, output.access.pointer);
    keeping += fmt::format("out{}.pending[slot] = {}::of({});\n", i, output.reducer, output.value());
    outputs.push_back(fmt::format("out{}", i));
  }
  // A long formula has loads enough of its own, or is not bound by them.
  const bool unrolls = nest.term_count() <= 32 && nest.outputs.size() <= 4;
  const std::string along_values = contains(kept, nest.inner()) ? "false" : fmt::format("n{} >= 16", nest.inner());
  const std::string compute =
      counters(kept, "result") + counters(removed, "at") + nest.body() + nest.stores() + keeping;
  const std::string call = fmt::format(
      "if (size == 0) return;\n{}"
      "fx::block_reduce<{}>({{{}, {}, {}}}, parts_done, [&](unsigned result, unsigned at, int slot) {{\n{}}}, {});\n",
      declaring, unrolls, length_of(kept), length_of(removed), along_values, compute, join(outputs));
  return {nest.parameters.kernel_text({true, kBlock}, call, state), {nest.space, 32, 1, 1024 * kBlock, kBlock}, true};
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
  if (const auto across = nest.transposed_loop()) return transposing(nest, *across);
  return {nest.parameters.kernel_text({true, kBlock}, elementwise_loops(nest), nest.definitions),
          {nest.space, 4, 0, 4096 * kBlock, kBlock}};
}

}  // namespace ferry::detail::codegen
