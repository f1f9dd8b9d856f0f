// Reductions by groups on a GPU, without floating-point atomics.
#include "codegen/nest.hpp"

namespace ferry::detail::codegen {
namespace {

using Loops = std::vector<std::size_t>;

// A thread has all the totals of one position of the kept dims, and its neighbours read the elements beside its own.
std::string by_threads(const Nest& nest, const Loops& kept, const Loops& removed) {
  return fmt::format(
      "for (unsigned row = blockIdx.x * 256 + threadIdx.x; row < {}; row += gridDim.x * 256) {{\n{}"
      "for (unsigned at = 0; at < {}; ++at) {{\n{}{}if (label < 0) continue;\n{}}}\n}}\n",
      length_of(kept), counters(kept, "row"), length_of(removed), counters(removed, "at"), nest.body(),
      nest.for_each_output("{total} = {R}::merge({total}, {R}::of({value}));\n"));
}

// Integers add up alike in any order.
std::string by_atomics(const Nest& nest) {
  return fmt::format(
      "for (unsigned at = blockIdx.x * 256 + threadIdx.x; at < unsigned(size); at += gridDim.x * 256) {{\n{}{}"
      "if (label < 0) continue;\n{}}}\n",
      counters(nest.all_loops(), "at"), nest.body(),
      nest.for_each_output(
          "atomicAdd(reinterpret_cast<unsigned long long*>(&{total}), static_cast<unsigned long long>({value}));\n"));
}

// fx::GroupTeams explains the scheme.
std::string by_teams(const Nest& nest, const Loops& kept, const Loops& removed) {
  const std::string batch = fmt::format(
      "for (unsigned first = teams.start(team); first < teams.length; first += teams.stride()) {{\n"
      "const unsigned at = min(first + threadIdx.x, teams.length - 1);\n{}{}"
      "teams.begin_batch(first + threadIdx.x < teams.length ? int(label) : -1);\n{}}}\n",
      counters(removed, "at"), nest.body(),
      nest.for_each_output(
          "teams.add<{R}>({R}::of({value}), teams.parts == 1 ? &{total} : teams.table(team, parts{i}) + label);\n"));
  return fmt::format(
      "if (size == 0) return;\nfx::GroupTeams teams({}, {}, groups);\n"
      "for (unsigned team = blockIdx.x; team < teams.count(); team += gridDim.x) {{\n{}{}{}"
      "if (!teams.is_last_part(team, parts_done)) continue;\n"
      "for (long label = threadIdx.x; label < groups; label += 256) {{\n{}}}\n}}\n",
      length_of(kept), length_of(removed), counters(kept, "teams.row(team)"),
      nest.for_each_output("teams.clear<{R}>(team, parts{i});\n"), batch,
      nest.for_each_output("{total} = teams.finish<{R}>({total}, team, label, parts{i});\n"));
}

}  // namespace

GeneratedKernel generate_groups_for_gpu(const Nest& nest) {
  const Loops& kept = nest.grouping->kept;
  const Loops removed = without(nest.all_loops(), kept);
  const bool has_many_rows = contains(kept, nest.inner()) && nest.grouping->kept_size >= 4096;
  if (has_many_rows || nest.grouping->is_counting) {
    const std::string body = has_many_rows ? by_threads(nest, kept, removed) : by_atomics(nest);
    return {nest.parameters.kernel_text({true, kBlock}, body, nest.definitions),
            {nest.space, 4, 0, 4096 * kBlock, kBlock}};
  }
  const std::string state = "#include \"kernels/reduce_by_group.cuh\"\n" + nest.definitions +
                            "__device__ unsigned parts_done[fx::Teams::kMaxBlocks];\n" +
                            nest.for_each_output("__device__ {R}::Total parts{i}[fx::GroupTeams::kRoom];\n");
  return {nest.parameters.kernel_text({true, kBlock}, by_teams(nest, kept, removed), state),
          {nest.space, 4, 1, 1024 * kBlock, kBlock},
          true};
}

}  // namespace ferry::detail::codegen
