#include "compile/kernel_files.hpp"

#include <boost/test/unit_test.hpp>

#include "compile/compiler.hpp"
#include "compile/nvrtc.hpp"
#include "refusal.hpp"

namespace ferry::detail::kernel_files_test {
namespace {

std::string include_of(std::string_view name) { return fmt::format("#include \"{}\"\n", name); }

// As a generated kernel, which does nothing.
Request request_with(const std::string& includes) {
  return {.name = "compute",
          .text = with_kernel_files("#include <ferry/compute.h>\n" + includes + "__global__ void compute(int) {}\n"),
          .origin = {"compute.cu"},
          .parameters = {{"int", sizeof(int)}}};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(kernel_files)

// The cache's key is a digest of this text.
BOOST_AUTO_TEST_CASE(a_kernel_holds_the_files_that_it_includes_once_and_no_others) {
  const std::string text = with_kernel_files(include_of("kernels/scan.cuh") + include_of("kernels/moving_totals.cuh"));
  BOOST_TEST((holds(text, "void scan(") && holds(text, "void moving_totals(") && holds(text, "struct LineStrip")));
  BOOST_TEST(text.find("struct LineStrip") == text.rfind("struct LineStrip"));
  BOOST_TEST((!holds(text, "merge_runs") && !holds(text, "#include \"kernels/")));
  for (const EmbeddedFile& header : embedded_runtime()) BOOST_TEST(!header.name.starts_with("kernels/"));
}

BOOST_AUTO_TEST_CASE(a_missing_file_is_named) {
  const std::string said = refusal([] { with_kernel_files(include_of("kernels/scna.cuh")); });
  BOOST_TEST((holds(said, "no file src/kernels/scna.cuh") && holds(said, "kernels/scan.cuh")), said);
}

BOOST_AUTO_TEST_CASE(a_compilers_error_has_the_files_own_line) {
  const std::string_view file = kernel_file("kernels/line_strip.cuh");
  const auto line = std::ranges::count(file.substr(0, file.find("  long segment;")), '\n') + 1;
  const Request broken = request_with("#define segment 1\n" + include_of("kernels/scan.cuh"));
  const std::string said = refusal([&] { static_cast<void>(Compiler().build(broken, {})); });
  BOOST_TEST(holds(said, fmt::format("kernels/line_strip.cuh:{}:", line)), said);
}

// The build compiles each for the host.
BOOST_AUTO_TEST_CASE(all_compile_for_old_and_new_gpus,
                     *boost::unit_test::precondition([](auto) { return built_with_cuda(); })) {
  std::string includes;
  for (const EmbeddedFile& file : embedded_kernels()) includes += include_of(file.name);
  BOOST_TEST(holds(includes, "kernels/block_reduce.cuh"));
  for (const char* arch : {"sm_75", "sm_90", "sm_120"})
    BOOST_TEST(refusal([&] { static_cast<void>(Compiler().build(request_with(includes), {arch})); }) == "");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail::kernel_files_test
