#include "session/box_kernels.hpp"

#include "compile/kernel_files.hpp"
#include "program/kernel_text.hpp"

namespace ferry::detail {

std::shared_ptr<const Kernel> load_box_kernel(const BoxKernel& kernel, Device& device, KernelCache& kernel_cache) {
  // The host rounds each product before it adds to it.
  Request request{.name = "fx::" + kernel.file + kernel.template_arguments,
                  .text = with_kernel_files(include_kernel(kernel.file) + kernel.definitions),
                  .origin = {"ferry.cu"},
                  .flags = {"--fmad=false"}};
  request.parameters.assign(static_cast<std::size_t>(kernel.pointers), {"void*", 0});
  request.parameters.emplace_back("fx::" + kernel.layout, kernel.layout_bytes);
  return kernel_cache.load(kernel_cache.build(request, device.target()), device);
}

Launch over_elements(Index count) {
  constexpr Index kBlock = 256;
  constexpr Index kMostBlocks = 4096;
  return {{std::clamp<Index>(ceil_div(count, kBlock), 1, kMostBlocks), 1, 1}, true, Dim3{kBlock, 1, 1}};
}

Shape strides_of(const Box& box) {
  Shape strides(box.size.size(), 1);
  for (std::size_t i = strides.size(); i-- > 1;) strides[i - 1] = strides[i] * box.size[i];
  return strides;
}

Index offset_in(const Box& box, const Shape& position) {
  Index offset = 0;
  for (std::size_t i = 0; i < position.size(); ++i) offset = (offset * box.size[i]) + position[i] - box.start[i];
  return offset;
}

}  // namespace ferry::detail
