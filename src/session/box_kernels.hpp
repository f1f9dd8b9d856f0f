// The kernels that the engine launches by itself. Each takes some pointers, and a layout of kernels/box_layouts.cuh.
#pragma once

#include "kernels/box_layouts.cuh"
#include "session/kernel_cache.hpp"

namespace ferry::detail {

struct BoxKernel {
  std::string file;  ///< In src/kernels, without its ending. The kernel has the same name.
  int pointers = 0;
  std::string layout;
  std::size_t layout_bytes = 0;
  std::string definitions;         ///< Of what `template_arguments` name.
  std::string template_arguments;  ///< With their brackets.
};

std::shared_ptr<const Kernel> load_box_kernel(const BoxKernel& kernel, Device& device, KernelCache& kernel_cache);

/// For a grid-stride loop.
Launch over_elements(Index count);

template <class... Values>
void launch_with(Stream& stream, const Kernel& kernel, const Launch& launch, Values... values) {
  std::array addresses{static_cast<void*>(&values)...};
  stream.launch(kernel, launch, addresses);
}

/// In elements, of the buffer that holds `box`.
Shape strides_of(const Box& box);
/// The same for a position, which may be outside the box.
Index offset_in(const Box& box, const Shape& position);

}  // namespace ferry::detail
