// How a kernel for a GPU fetches from its textures, as its PTX says.
#pragma once

#include "compile/request.hpp"

namespace ferry::detail {

struct TextureFetch {
  std::string function;                  ///< `tex2D`, also for `tex2DLod`.
  std::optional<std::size_t> parameter;  ///< The kernel's that it fetches from, if that is plain to see.
  DType type = DType::kFloat32;          ///< Of a component.
  int components = 1;
};

/// What to build for PTX in which fetches tell their C++ types. Other PTX tells only floats from integers.
std::pair<Request, Target> with_marked_fetches(Request request, const Target& target);

/// Those of the kernel `entry`, and of the functions that it calls.
std::vector<TextureFetch> fetches_in(std::string_view ptx, const std::string& entry);

}  // namespace ferry::detail
