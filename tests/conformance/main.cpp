#define BOOST_TEST_MODULE conformance
#define BOOST_TEST_NO_MAIN
#include <boost/test/unit_test.hpp>

#include "bench.hpp"
#include "compile/compiler.hpp"
#include "device/cpu/cpu_device.hpp"
#include "device/cuda/cuda_device.hpp"

namespace ferry::detail {
namespace {

Device* under_test = nullptr;

}  // namespace

Device& device() { return *under_test; }

std::unique_ptr<Kernel> load_kernel(const std::string& name, const std::string& source, const Strings& symbols) {
  return device().load(Compiler().build(
      {.name = name, .text = source, .origin = {"conformance.cu"}, .symbols = symbols, .free_block = true},
      device().target()));
}

}  // namespace ferry::detail

int main(int argc, char** argv) {
  using namespace ferry::detail;  // NOLINT(google-build-using-namespace)
  const GpuList list = std::string_view(argv[argc - 1]) == "cuda" ? list_gpus() : GpuList{};
  if (!list.why_none.empty()) {
    fmt::print("skipped: there is no GPU: {}\n", list.why_none);
    return 77;
  }
  ThreadPool thread_pool(3);
  const auto opened = list.gpus.empty() ? open_cpu_device(thread_pool) : open_cuda_device(list.gpus.front());
  under_test = opened.get();
  fmt::print("device: {}\n", opened->name());
  ::setenv("BOOST_TEST_CATCH_SYSTEM_ERRORS", "no", 1);  // The CPU device handles its kernels' faults.
  return boost::unit_test::unit_test_main(init_unit_test, argc, argv);
}
