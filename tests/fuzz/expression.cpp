// The input is an expression. It is evaluated as a scalar, and turned into kernels for both devices.
#include "bind/bind.hpp"
#include "expr/evaluate.hpp"
#include "job/load.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ferry::detail;  // NOLINT(google-build-using-namespace)
  static const Job arrays = parse_job(R"(
params: {p: 3, q: 0.5}
inputs:
  x: {file: f, dims: [h, w]}
  t: {file: f, dims: [w, h], dtype: complex64}
  b: {file: f, dims: [w], dtype: bool}
  s: {values: 2, dtype: uint64}
  u: {file: f, dtype: float16}
outputs: {z: {file: g}})",
                                      "job.yaml");
  static const std::map<std::string, DatasetInfo> stored{
      {"x", {{4, 5}, ferry::DType::kInt8}}, {"t", {{5, 4}}}, {"b", {{5}}}, {"u", {{3, 1, 5}}}};

  const auto unless_refused = [](const std::function<void()>& body) {
    try {
      body();
    } catch (const Error& error) {
      if (error.status() != ferry::Status::kBadInput) std::abort();
    }
  };
  unless_refused([&] {
    const Expr expr = parse_expr({reinterpret_cast<const char*>(data), size}, {"job.yaml"});
    unless_refused([&] { evaluate(expr, [](const Expr&, const ExprNode&) { return Integer{7}; }); });
    Job job = arrays;
    job.steps = {ComputeSpec{1, {"z", expr.place}, expr}};
    bind_job(job, stored, {NominalMachine(size % 2 == 0 ? gpu_profile("", 90) : cpu_profile(), SIZE_MAX)});
  });
  return 0;
}
