// Sharing arrays with other libraries, without a copy.
#pragma once

#include "ferry/stream.hpp"

struct DLManagedTensor;  // From dlpack.h.

namespace ferry {

/// The array's memory lives until the tensor's deleter is called. Order the consumer's work after the array's yourself.
DLManagedTensor* to_dlpack(const Array& array);
/// Takes the tensor over, unless it throws.
Array from_dlpack(DLManagedTensor* tensor);

/// The fields of a `__cuda_array_interface__`, version 3.
struct CudaArrayInterface {
  Shape shape = {};
  std::string typestr = {};  ///< `<f4`.
  std::uintptr_t data = 0;
  bool read_only = false;
  Shape strides = {};                         ///< In bytes; empty for dense C order.
  std::optional<std::uintptr_t> stream = {};  ///< The one that may still be working on the data.
  std::shared_ptr<const void> owner = {};     ///< Kept while the array, or a stream's work on it, exists.
};

/// `stream` waits for the work that the interface's stream has now.
Array from_cuda_array_interface(Stream& stream, const CudaArrayInterface& fields);

}  // namespace ferry
