#include "ops/algorithms/own_kernel.hpp"

namespace ferry::detail::ops {

void OwnKernel::add(const std::string& name, ArrayId id, const std::string& element, Intent intent) {
  const Array& array = graph_.program().arrays[id];
  parameters_.add_array(name, element.empty() ? storage_type(array.type) : element,
                        array_argument(id, intent, access_to(array, {}, followers_)));
}

void OwnKernel::add_step(const Dims& split, const std::string& units, const Dims& work, Index each,
                         const std::string& body) {
  constexpr Index kBlock = 256;
  const bool is_gpu = graph_.target().is_gpu;
  const std::string loop =
      fmt::format("const long units = {};\nfor (long unit = {}) {{\n{}}}\n", units,
                  is_gpu ? "blockIdx.x * 256L + threadIdx.x; unit < units; unit += gridDim.x * 256L"
                         : "units * block / blocks, end = units * (block + 1) / blocks; unit < end; ++unit",
                  body);
  const auto threads = is_gpu ? GeneratedKernel::Threads{work, each, 1, 4096 * kBlock, kBlock}
                              : GeneratedKernel::Threads{work, 32768, 1, 256};
  graph_.call({.label = label_,
               .action = GeneratedKernel{parameters_.kernel_text(is_gpu, loop, definitions_), threads},
               .args = parameters_.args(),
               .split = {split.begin(), split.end()}});
}

Follower blocks_of(Graph& graph, DimId dim, Index length) {
  const DimId blocks = graph.hidden_dim(ceil_div(graph.size_of({dim}), length));
  graph.program().dims[dim].has_fixed_size = graph.program().dims[blocks].has_fixed_size = true;
  return {dim, blocks, length};
}

}  // namespace ferry::detail::ops
