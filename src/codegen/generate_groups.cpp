// Reductions by groups on a GPU, without floating-point atomics.
#include "codegen/nest.hpp"

#include "core/checked.hpp"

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

GeneratedKernel by_blocks(const Nest& nest, const Loops& kept, const Loops& removed) {
  const std::string state = include_kernel("block_reduce_by_group") + nest.definitions +
                            "__device__ unsigned parts_done[fx::GroupLayout::kMaxBlocks];\n" +
                            nest.for_each_output("__device__ {R}::Total partials{i}[fx::GroupLayout::kMaxPartials];\n");
  const std::string declaring = nest.for_each_output(
      "auto out{i} = fx::group_output<{R}>(partials{i}, [&](unsigned row, long label) -> auto& {{\n" +
      counters(kept, "row") + "return {total};\n}});\n");
  const std::string compute = counters(kept, "row") + counters(removed, "at") + nest.body() +
                              nest.for_each_output("out{i}.value = {R}::of({value});\n") + "return label;\n";
  const std::string call = fmt::format(
      "if (size == 0) return;\n{}"
      "fx::block_reduce_by_group({{{}, {}, 1U * groups}}, parts_done, [&](unsigned row, unsigned at) {{\n{}}}{});\n",
      declaring, length_of(kept), length_of(removed), compute, nest.for_each_output(", out{i}"));
  return {nest.parameters.kernel_text({true, kBlock}, call, state), {nest.space, 4, 1, 1024 * kBlock, kBlock}, true};
}

}  // namespace

GeneratedKernel generate_groups_for_gpu(const Nest& nest) {
  const Loops& kept = checked(nest.grouping).kept;
  const Loops removed = without(nest.all_loops(), kept);
  const bool has_many_rows = contains(kept, nest.inner()) && checked(nest.grouping).kept_size >= 4096;
  if (has_many_rows || checked(nest.grouping).is_counting) {
    const std::string body = has_many_rows ? by_threads(nest, kept, removed) : by_atomics(nest);
    return {nest.parameters.kernel_text({true, kBlock}, body, nest.definitions),
            {nest.space, 4, 0, 4096 * kBlock, kBlock}};
  }
  return by_blocks(nest, kept, removed);
}

}  // namespace ferry::detail::codegen
