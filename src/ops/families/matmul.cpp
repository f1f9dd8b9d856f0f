// matmul(a, b, k), on cuBLAS or the host's BLAS.
#include <array>
#include <mutex>

#include "compile/toolkit.hpp"
#include "core/checked.hpp"
#include "lower/lowering.hpp"
#include "ops/conversion.hpp"
#include "ops/libraries/maths_library.hpp"
#include "ops/registry.hpp"
#include "ops/routine.hpp"
#include "system/shared_library.hpp"

#ifdef FERRY_HAS_CUDA
#include <cublas_v2.h>
#endif

namespace ferry::detail::ops {
namespace {

// Each handle has one. Its size is that for Hopper and later in cuBLAS's manual; older GPUs take less.
constexpr std::size_t kCublasWorkspace = std::size_t{32} << 20U;

// BLAS reads a matrix in C order as its transpose, so both versions ask for b' a', which is c'.
class HostMatmul final : public Routine {
 public:
  HostMatmul(DType type, MathsLibrary blas) : type_(type), blas_(std::move(blas)) {
    blas_.bind(gemm_, std::string(type == DType::kFloat32     ? "s"
                                  : type == DType::kFloat64   ? "d"
                                  : type == DType::kComplex64 ? "c"
                                                              : "z") +
                          "gemm_");
  }

  void run(Stream& /*stream*/, const std::vector<std::byte*>& arrays, const std::vector<int>& sizes) override {
    const auto [batch, m, n, k] = std::array{sizes[0], sizes[1], sizes[2], sizes[3]};
    const Element one = checked(to_element(Integer{1}, type_));
    const Element zero;
    const MathsLibrary::OneThread alone(blas_);
    for (std::size_t i = 0; m > 0 && n > 0 && i < static_cast<std::size_t>(batch); ++i) {
      const std::size_t bytes = i * size_of(type_);
      gemm_("N", "N", &n, &m, &k, &one, arrays[2] + (bytes * k * n), &n, arrays[1] + (bytes * m * k), &k, &zero,
            arrays[0] + (bytes * m * n), &n, 1, 1);
    }
  }

 private:
  DType type_;
  MathsLibrary blas_;
  // Fortran's interface, which every BLAS has. The last two are the lengths of the strings.
  void (*gemm_)(const char*, const char*, const int*, const int*, const int*, const void*, const void*, const int*,
                const void*, const int*, const void*, void*, const int*, std::size_t, std::size_t) = nullptr;
};

#ifdef FERRY_HAS_CUDA
// clang-format off
#define FERRY_CUBLAS_FUNCTIONS(X)                                                                         \
  X(cublasCreate) X(cublasDestroy) X(cublasSetStream) X(cublasGetStatusName) X(cublasSgemmStridedBatched) \
  X(cublasDgemmStridedBatched) X(cublasCgemmStridedBatched) X(cublasZgemmStridedBatched)
// clang-format on

class CudaMatmul final : public Routine {
 public:
  CudaMatmul(DType type, const Device& device) : device_(device), type_(type) {
    const SharedLibrary library = open_toolkit_library(kCublas, device.target().driver_major);
    FERRY_CUBLAS_FUNCTIONS(FERRY_BIND_FUNCTION)
    // The first handle starts the library, which is slow. A failure shows again when a step makes its own.
    static std::once_flag is_started;
    std::call_once(is_started, [&] {
      const auto current = device.make_current();
      if (cublasHandle_t first = nullptr; cublasCreate(&first) == CUBLAS_STATUS_SUCCESS) cublasDestroy(first);
    });
  }
  CudaMatmul(const CudaMatmul&) = delete;
  CudaMatmul& operator=(const CudaMatmul&) = delete;
  ~CudaMatmul() override {
    const auto current = device_.make_current();
    if (handle_ != nullptr) cublasDestroy(handle_);
  }

  void run(Stream& stream, const std::vector<std::byte*>& arrays, const std::vector<int>& sizes) override {
    if (std::count(sizes.begin(), sizes.end(), 0) > 0) return;
    auto* const native = static_cast<cudaStream_t>(stream.native());
    if (handle_ == nullptr) {
      check(cublasCreate(&handle_));
      check(cublasSetStream(handle_, native));
    }
    const auto multiply = [&]<class T>(T one, auto gemm) {
      const auto [batch, m, n, k] = std::array{sizes[0], sizes[1], sizes[2], sizes[3]};
      const T zero{};
      check(gemm(handle_, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, reinterpret_cast<const T*>(arrays[2]), n,
                 1LL * k * n, reinterpret_cast<const T*>(arrays[1]), k, 1LL * m * k, &zero,
                 reinterpret_cast<T*>(arrays[0]), n, 1LL * m * n, batch));
    };
    if (type_ == DType::kFloat32) multiply(1.0F, cublasSgemmStridedBatched);
    if (type_ == DType::kFloat64) multiply(1.0, cublasDgemmStridedBatched);
    if (type_ == DType::kComplex64) multiply(cuComplex{1, 0}, cublasCgemmStridedBatched);
    if (type_ == DType::kComplex128) multiply(cuDoubleComplex{1, 0}, cublasZgemmStridedBatched);
  }

 private:
  void check(cublasStatus_t status) const {
    if (status != CUBLAS_STATUS_SUCCESS) fail("cuBLAS failed: {}", cublasGetStatusName(status));
  }

  FERRY_CUBLAS_FUNCTIONS(FERRY_DECLARE_FUNCTION)
  const Device& device_;
  DType type_;
  cublasHandle_t handle_ = nullptr;
};
#endif

std::unique_ptr<Routine> make_cuda_matmul([[maybe_unused]] DType type, [[maybe_unused]] Device& device) {
#ifdef FERRY_HAS_CUDA
  return std::make_unique<CudaMatmul>(type, device);
#else
  fail("this ferry was built without CUDA");
#endif
}

std::unique_ptr<Routine> make_host_matmul(DType type, Device& /*device*/) {
  try {
    return std::make_unique<HostMatmul>(type, MathsLibrary("FERRY_BLAS", {"libopenblas.so.0", "libblas.so.3"}));
  } catch (const Error& error) {
    fail("matmul needs a BLAS: {}. Install OpenBLAS, or set FERRY_BLAS to a library's path", error.message());
  }
}

// c[batch, m, n] = a[batch, m, k] b[batch, k, n]. A dim that both have, other than the node's `dims` k, is part of the
// batch.
Terms by_gemm(const Site& site, std::unique_ptr<Routine> (*make)(DType, Device&), std::size_t workspace) {
  Graph& graph = site.graph;
  const DType type = site.node.results[0].type;
  const Dims& k = site.attributes.dims;
  const Dims& a = graph[site.operands[0]].dims;
  const Dims& b = graph[site.operands[1]].dims;
  const Dims m = without(a, b);
  const Dims n = without(b, a);
  const Dims batch = without(without(a, m), k);
  const Dims result = joined(joined(batch, m), n);
  const std::vector inputs{site.lowering.stored(site.operands[0], joined(joined(batch, m), k)),
                           site.lowering.stored(site.operands[1], joined(joined(batch, k), n))};
  const ArrayId product = graph.temporary(type, result, "the matrix product");
  Step step = library_step({"matmul", type, [=](Device& device) { return make(type, device); }, {workspace}, true},
                           {product}, inputs, {batch, m, n, k}, result);
  step.arithmetic = Arithmetic::of(joined(result, k), type, is_complex(type) ? 8 : 2);
  for (const Dims* side : {&m, &n}) {
    if (!side->empty()) step.grain[side->back()] = 512;
  }
  site.lowering.call(std::move(step));
  return {graph.load(product)};
}

TileNeeds needs_of_gemm(const Site& site) {
  return {.elements = site.graph.size_of(site.attributes.dims),
          .workspace_bytes = site.machine.is_gpu() ? kCublasWorkspace : 0};
}

Work work_of_gemm(const Site& site) {
  const double operations = 2 * static_cast<double>(site.graph.size_of(site.graph.dims_of(site.operands)));
  const DType type = site.node.results[0].type;
  const Work work = real_type(type) == DType::kFloat32 ? Work{.float32_operations = operations}
                                                       : Work{.float64_operations = operations};
  return work * (is_complex(type) ? 4 : 1);
}

const HeavyPrimitive& matmul_primitive() {
  static const HeavyPrimitive primitive{
      "matmul",
      {{.name = "BLAS",
        .devices = Devices::kCpu,
        .needs = needs_of_gemm,
        .work = work_of_gemm,
        .lower = [](const Site& site) { return by_gemm(site, make_host_matmul, 0); }},
       {.name = "cuBLAS",
        .devices = Devices::kGpu,
        .needs = needs_of_gemm,
        .work = work_of_gemm,
        .lower = [](const Site& site) { return by_gemm(site, make_cuda_matmul, kCublasWorkspace); }}}};
  return primitive;
}

TermId matmul(const OpCall& call) {
  call.expect(3, SIZE_MAX);
  Graph& graph = call.graph;
  const std::vector values{call.value(call.operands[0]), call.value(call.operands[1])};
  const Dims k = call.dims_of(values[0], 2);
  static_cast<void>(call.dims_of(values[1], 2));
  const DType type = common_type(graph, values);
  if (!is_inexact(type) || type == DType::kFloat16 || graph.size_of(k) == 0) {  // BLAS has none of these.
    const auto wide = [&](TermId id) { return cast(graph, id, type == DType::kFloat16 ? DType::kFloat32 : type); };
    std::vector operands{Operand::of(apply(graph, "multiply", {wide(values[0]), wide(values[1])}))};
    for (const DimId dim : k) operands.push_back(Operand::of_dim(dim));
    return cast(graph, build(graph, "sum", operands).one(), type);
  }
  return graph.add_node({&matmul_primitive(),
                         {cast(graph, values[0], type), cast(graph, values[1], type)},
                         {.dims = k},
                         {{type, without(graph.dims_of(values), k)}}})[0];
}

}  // namespace

void add_matmul(Registry& registry) {
  registry.push_back({.name = "matmul", .usage = "matmul(a, b, DIM, ...)", .build = matmul, .lines_up_unnamed = true});
}

}  // namespace ferry::detail::ops
