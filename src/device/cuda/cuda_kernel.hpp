#pragma once

#include "device/cuda/driver.hpp"
#include "device/device.hpp"

namespace ferry::detail::cuda {

class CudaKernel final : public Kernel {
 public:
  CudaKernel(const Context& context, const Binary& binary);

  [[nodiscard]] std::span<std::byte> constant(std::size_t index) const override { return constants_.at(index); }
  [[nodiscard]] Index max_threads() const override { return max_threads_; }
  [[nodiscard]] Index max_shared_bytes() const override { return max_shared_bytes_; }
  void launch(CUstream stream, const Launch& launch, std::span<void*> args) const;

 private:
  const Context& context_;
  std::unique_ptr<CUmod_st, std::function<void(CUmodule)>> module_;
  CUfunction function_ = nullptr;
  std::vector<std::span<std::byte>> constants_;
  int max_threads_ = 0;
  int max_shared_bytes_ = 0;
};

}  // namespace ferry::detail::cuda
