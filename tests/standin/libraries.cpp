// cuBLAS and cuFFT, computed from their definitions. The library's other names are links to this one.
#include <cublas_v2.h>
#include <cufft.h>

#include <complex>
#include <numbers>

#include "start_up.hpp"
#include "state.hpp"

struct cublasContext {
  CUstream stream = nullptr;
};

namespace standin {
namespace {

template <class T>
Region elements(const T* pointer, long long count) {
  const auto address = reinterpret_cast<CUdeviceptr>(pointer);
  if (address % sizeof(T) != 0) violation("a library was given a misaligned pointer");
  return on_device(address, static_cast<std::size_t>(count) * sizeof(T));
}

// Column-major, as cuBLAS is. `Value` is the C++ type with the layout of `T`.
template <class Value, class T>
cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                    const T* alpha, const T* a, int lda, long long stride_a, const T* b, int ldb, long long stride_b,
                    const T* beta, T* c, int ldc, long long stride_c, int batch) {
  const CUresult result = in_context([&] {
    require(op_a == CUBLAS_OP_N && op_b == CUBLAS_OP_N && std::min({m, n, k, batch}) > 0 && lda >= m && ldb >= k &&
            ldc >= m);
    if (batch > 1 && stride_c < 1LL * ldc * n) violation("the results of a batch overlap");
    const auto reach = [&](long long stride, int leading, int rows, int columns) {
      return (stride * (batch - 1)) + (1LL * leading * (columns - 1)) + rows;
    };
    const Value scale = *reinterpret_cast<const Value*>(alpha);
    const Value keep = *reinterpret_cast<const Value*>(beta);
    ++state().counters["gemm_calls"];
    enqueue(handle->stream, [=, ra = elements(a, reach(stride_a, lda, m, k)),
                             rb = elements(b, reach(stride_b, ldb, k, n)),
                             rc = elements(c, reach(stride_c, ldc, m, n))] {
      const auto at = [](const Region& region, long long offset) -> Value& {
        return reinterpret_cast<Value*>(region.data)[offset];
      };
      for (long long i = 0; i < 1LL * batch * n * m; ++i) {
        const long long matrix = i / m / n;
        const long long column = i / m % n;
        Value sum{};
        for (long long j = 0; j < k; ++j)
          sum += at(ra, (matrix * stride_a) + (j * lda) + (i % m)) * at(rb, (matrix * stride_b) + (column * ldb) + j);
        Value& out = at(rc, (matrix * stride_c) + (column * ldc) + (i % m));
        out = (scale * sum) + (keep == Value{} ? Value{} : keep * out);
      }
    });
  });
  return result == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

struct FftPlan {
  cufftType type = CUFFT_C2C;
  int length = 0;
  int batch = 0;
  CUstream stream = nullptr;
  bool allocates = true;
  std::size_t workspace_bytes = 0;
  void* workspace = nullptr;
};

constexpr long long kCublasWorkspace = 32LL << 20U;

std::map<cufftHandle, FftPlan>& plans() {
  static std::map<cufftHandle, FftPlan> all;
  return all;
}

// Only the first handle loads a library's code.
bool start_library() {
  static const bool has_started = start_up("LIBRARY");
  return has_started;
}

cufftResult fft_call(const std::function<void()>& body) {
  return in_context(body) == CUDA_SUCCESS ? CUFFT_SUCCESS : CUFFT_INVALID_VALUE;
}

// `In` and `Out` are real or std::complex. The complex side of a real transform has only the first half of the bins.
template <class In, class Out>
cufftResult transform(cufftHandle handle, cufftType type, const void* in, void* out, int sign) {
  return fft_call([&] {
    require(plans().contains(handle) && plans().at(handle).type == type && std::abs(sign) == 1);
    const FftPlan plan = plans().at(handle);
    const long long n = plan.length;
    const long long in_count = std::is_floating_point_v<Out> ? (n / 2) + 1 : n;
    const long long out_count = std::is_floating_point_v<In> ? (n / 2) + 1 : n;
    if (in == out || (reinterpret_cast<std::uintptr_t>(in) | reinterpret_cast<std::uintptr_t>(out)) %
                             std::max(sizeof(In), sizeof(Out)) !=
                         0) {
      violation("a transform is in place, or its data is not aligned as complex numbers");
    }
    enqueue(plan.stream, [=, workspace = on_device(reinterpret_cast<CUdeviceptr>(plan.workspace), plan.workspace_bytes),
                          from = elements(static_cast<const In*>(in), in_count * plan.batch),
                          to = elements(static_cast<Out*>(out), out_count * plan.batch)] {
      std::memset(workspace.data, 0xcd, plan.workspace_bytes);
      std::vector<std::complex<double>> turns;
      for (long long j = 0; j < n; ++j)
        turns.push_back(std::polar(1.0, sign * 2 * std::numbers::pi * static_cast<double>(j) / static_cast<double>(n)));
      std::vector<std::complex<double>> values(turns.size());
      for (long long row = 0; row < plan.batch; ++row) {
        In* x = reinterpret_cast<In*>(from.data) + (row * in_count);
        if (std::is_floating_point_v<Out> && (std::imag(x[0]) != 0 || (n % 2 == 0 && std::imag(x[n / 2]) != 0)))
          violation("a spectrum is not Hermitian");
        for (long long j = 0; j < n; ++j)
          values[j] = j < in_count ? std::complex<double>(x[j]) : std::conj(std::complex<double>(x[n - j]));
        for (long long k = 0; k < out_count; ++k) {
          std::complex<double> sum;
          for (long long j = 0, turn = 0; j < n; ++j, turn += turn + k < n ? k : k - n) sum += values[j] * turns[turn];
          Out& result = reinterpret_cast<Out*>(to.data)[(row * out_count) + k];
          if constexpr (std::is_floating_point_v<Out>) {
            result = static_cast<Out>(sum.real());
          } else {
            result = Out(sum);
          }
        }
        if (std::is_floating_point_v<Out>) std::fill_n(x, in_count, In(NAN));  // cuFFT uses it as workspace.
      }
    });
  });
}

}  // namespace
}  // namespace standin

using namespace standin;  // NOLINT(google-build-using-namespace): the libraries' functions are global.
using Single = std::complex<float>;
using Double = std::complex<double>;

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  if (!start_library()) return CUBLAS_STATUS_ALLOC_FAILED;
  const CUresult result = in_context([&] {
    take_device_memory(kCublasWorkspace);
    count_held("workspace_bytes", kCublasWorkspace);
    ++state().counters["blas_handles"];
    *handle = new cublasContext;
  });
  return result == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  in_context([&] {
    take_device_memory(-kCublasWorkspace);
    count_held("workspace_bytes", -kCublasWorkspace);
    delete handle;
  });
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusName(cublasStatus_t /*status*/) { return "the stand-in refused the call"; }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define FERRY_GEMM(name, T, Value)                                                                                \
  cublasStatus_t name(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, \
                      const T* alpha, const T* a, int lda, long long sa, const T* b, int ldb, long long sb,       \
                      const T* beta, T* c, int ldc, long long sc, int batch) {                                    \
    return gemm<Value>(handle, op_a, op_b, m, n, k, alpha, a, lda, sa, b, ldb, sb, beta, c, ldc, sc, batch);      \
  }
// NOLINTEND(bugprone-macro-parentheses)
FERRY_GEMM(cublasSgemmStridedBatched, float, float)
FERRY_GEMM(cublasDgemmStridedBatched, double, double)
FERRY_GEMM(cublasCgemmStridedBatched, cuComplex, Single)
FERRY_GEMM(cublasZgemmStridedBatched, cuDoubleComplex, Double)

cufftResult cufftCreate(cufftHandle* plan) {
  if (!start_library()) return CUFFT_ALLOC_FAILED;
  return fft_call([&] { plans()[*plan = static_cast<int>(++state().counters["fft_plans"])] = {}; });
}

cufftResult cufftSetAutoAllocation(cufftHandle plan, int allocates) {
  return fft_call([&] { plans().at(plan).allocates = allocates != 0; });
}

// An odd length needs the most that cuFFT's manual allows, and an even one as much as its data.
cufftResult cufftMakePlanMany(cufftHandle handle, int rank, int* n, int* in_layout, int /*istride*/, int /*idist*/,
                              int* out_layout, int /*ostride*/, int /*odist*/, cufftType type, int batch,
                              size_t* bytes) {
  return fft_call([&] {
    require(rank == 1 && *n > 0 && batch > 0 && in_layout == nullptr && out_layout == nullptr);
    FftPlan& plan = plans().at(handle);
    if (plan.allocates) violation("a transform would allocate a workspace that no plan has counted");
    std::tie(plan.type, plan.length, plan.batch) = std::tie(type, *n, batch);
    const bool is_single = type == CUFFT_C2C || type == CUFFT_R2C || type == CUFFT_C2R;
    *bytes = plan.workspace_bytes = (is_single ? sizeof(Single) : sizeof(Double)) * (*n % 2 == 0 ? 1 : 8) * *n * batch;
  });
}

cufftResult cufftSetWorkArea(cufftHandle handle, void* workspace) {
  return fft_call([&] {
    plans().at(handle).workspace = workspace;
    long long& most = state().counters["largest_fft_workspace"];
    most = std::max(most, static_cast<long long>(plans().at(handle).workspace_bytes));
  });
}

cufftResult cufftDestroy(cufftHandle plan) {
  return fft_call([&] { require(plans().erase(plan) == 1); });
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream) {
  return fft_call([&] { plans().at(plan).stream = stream; });
}

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex* in, cufftComplex* out, int direction) {
  return transform<Single, Single>(plan, CUFFT_C2C, in, out, direction);
}
cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex* in, cufftDoubleComplex* out, int direction) {
  return transform<Double, Double>(plan, CUFFT_Z2Z, in, out, direction);
}
cufftResult cufftExecR2C(cufftHandle plan, cufftReal* in, cufftComplex* out) {
  return transform<float, Single>(plan, CUFFT_R2C, in, out, -1);
}
cufftResult cufftExecD2Z(cufftHandle plan, cufftDoubleReal* in, cufftDoubleComplex* out) {
  return transform<double, Double>(plan, CUFFT_D2Z, in, out, -1);
}
cufftResult cufftExecC2R(cufftHandle plan, cufftComplex* in, cufftReal* out) {
  return transform<Single, float>(plan, CUFFT_C2R, in, out, 1);
}
cufftResult cufftExecZ2D(cufftHandle plan, cufftDoubleComplex* in, cufftDoubleReal* out) {
  return transform<Double, double>(plan, CUFFT_Z2D, in, out, 1);
}
