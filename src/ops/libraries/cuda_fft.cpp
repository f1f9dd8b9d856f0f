#include <map>

#include "compile/toolkit.hpp"
#include "ops/libraries/fft.hpp"
#include "system/shared_library.hpp"

#ifdef FERRY_HAS_CUDA
#include <cufft.h>
#endif

namespace ferry::detail::ops {

#ifdef FERRY_HAS_CUDA
namespace {

// clang-format off
#define FERRY_CUFFT_FUNCTIONS(X)                                                                                      \
  X(cufftCreate) X(cufftSetAutoAllocation) X(cufftMakePlanMany) X(cufftSetWorkArea) X(cufftDestroy) X(cufftSetStream) \
  X(cufftExecC2C) X(cufftExecR2C) X(cufftExecC2R) X(cufftExecZ2Z) X(cufftExecD2Z) X(cufftExecZ2D)
// clang-format on

/// Its plans share one workspace, of the size that the planner has counted. Rows that need more go in several batches.
class CudaFft final : public Fft {
 public:
  CudaFft(const Transform& transform, DType type, Device& device) : Fft(transform, type), device_(device) {
    const SharedLibrary library = open_toolkit_library(kCufft, device.target().driver_major);
    FERRY_CUFFT_FUNCTIONS(FERRY_BIND_FUNCTION)
    const bool single = type == DType::kComplex64;
    kind_ = !transform.is_real     ? (single ? CUFFT_C2C : CUFFT_Z2Z)
            : transform.is_inverse ? (single ? CUFFT_C2R : CUFFT_Z2D)
                                   : (single ? CUFFT_R2C : CUFFT_D2Z);
  }
  CudaFft(const CudaFft&) = delete;
  CudaFft& operator=(const CudaFft&) = delete;
  ~CudaFft() override {
    const auto current = device_.make_current();
    for (const auto& entry : plans_) cufftDestroy(entry.second.handle);
  }

 private:
  struct FftPlan {
    cufftHandle handle = 0;
    std::size_t workspace_bytes = 0;
  };

  void execute(Stream& stream, std::byte* to, std::byte* from, int rows, int length, int bins) override {
    const std::size_t counted = std::min(kMaxFftWorkspace, workspace_per_element(length, type_) * rows * length);
    // An even number of real rows keeps the next batch aligned as complex numbers, which cuFFT needs.
    int batch = rows;
    while (batch > 2 && plan_for(stream, batch, length).workspace_bytes > counted) batch = 2 * ((batch + 3) / 4);
    std::pair row_bytes{size_of(transform_.signal_type(type_)) * length, size_of(type_) * bins};
    if (transform_.is_inverse) std::swap(row_bytes.first, row_bytes.second);
    for (int row = 0; row < rows; row += batch) {
      const FftPlan& plan = plan_for(stream, std::min(batch, rows - row), length);
      if (plan.workspace_bytes > workspace_bytes_) {
        if (workspace_) stream.finish();
        workspace_.reset();
        workspace_ = device_.allocate(plan.workspace_bytes);
        workspace_bytes_ = plan.workspace_bytes;
      }
      if (workspace_) check(cufftSetWorkArea(plan.handle, workspace_.get()));
      transform_rows(plan.handle, to + (row * row_bytes.second), from + (row * row_bytes.first));
    }
  }

  const FftPlan& plan_for(Stream& stream, int rows, int length) {
    if (const auto found = plans_.find({rows, length}); found != plans_.end()) return found->second;
    cufftHandle handle = 0;
    check(cufftCreate(&handle));
    FftPlan& plan = plans_[{rows, length}] = {handle};
    check(cufftSetAutoAllocation(handle, 0));
    check(cufftMakePlanMany(handle, 1, &length, nullptr, 1, 0, nullptr, 1, 0, kind_, rows, &plan.workspace_bytes));
    check(cufftSetStream(handle, static_cast<cudaStream_t>(stream.native())));
    return plan;
  }

  void transform_rows(cufftHandle plan, std::byte* to, std::byte* from) {
    const auto call = [&]<class In, class Out, class... More>(cufftResult (*function)(cufftHandle, In*, Out*, More...),
                                                              More... more) {
      check(function(plan, reinterpret_cast<In*>(from), reinterpret_cast<Out*>(to), more...));
    };
    const int direction = transform_.is_inverse ? CUFFT_INVERSE : CUFFT_FORWARD;
    if (kind_ == CUFFT_C2C) call(cufftExecC2C, direction);
    if (kind_ == CUFFT_Z2Z) call(cufftExecZ2Z, direction);
    if (kind_ == CUFFT_R2C) call(cufftExecR2C);
    if (kind_ == CUFFT_D2Z) call(cufftExecD2Z);
    if (kind_ == CUFFT_C2R) call(cufftExecC2R);
    if (kind_ == CUFFT_Z2D) call(cufftExecZ2D);
  }

  static void check(cufftResult result) {
    if (result != CUFFT_SUCCESS)
      fail("cuFFT failed with status {}{}", static_cast<int>(result),
           result == CUFFT_ALLOC_FAILED
               ? ": it is out of memory; run it again with a lower --memory, which keeps the saved work"
               : "");
  }

  FERRY_CUFFT_FUNCTIONS(FERRY_DECLARE_FUNCTION)
  Device& device_;
  cufftType kind_;
  std::map<std::pair<int, int>, FftPlan> plans_;  // By rows and length.
  Buffer workspace_;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Routine> make_cuda_fft(const Transform& transform, DType type, Device& device) {
  return std::make_unique<CudaFft>(transform, type, device);
}
#else
std::unique_ptr<Routine> make_cuda_fft(const Transform& /*transform*/, DType /*type*/, Device& /*device*/) {
  return nullptr;
}
#endif

}  // namespace ferry::detail::ops
