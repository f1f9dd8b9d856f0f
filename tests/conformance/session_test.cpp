// A session that runs one program after another, on arrays in memory.
#include <boost/test/unit_test.hpp>
#include <numeric>

#include "bench.hpp"
#include "bind/bind.hpp"
#include "engine/run_program.hpp"
#include "job/load.hpp"
#include "run/prepare.hpp"
#include "system/process.hpp"

namespace ferry::detail {

struct VectorSink final : Sink {
  std::vector<int> values;
  std::function<void()> on_write = [] {};

  explicit VectorSink(std::size_t count) : values(count) {}
  void write(Index /*tile*/, const Box& core, const std::byte* data, const Box& data_box) override {
    const Box whole = Box::whole({std::ssize(values)});
    copy_runs(reinterpret_cast<std::byte*>(values.data()), data, Runs(core, whole, data_box, sizeof(int)));
    on_write();
  }
};

struct LongSession {
  World alone;
  Log silent{Verbosity::kSilent};
  Session session{alone, {.device = device().shares_host_memory() ? DeviceChoice::kCpu : DeviceChoice::kCuda}, silent};
  TemporaryFolder folder{fs::temp_directory_path() / "ferry-session-"};

  // The one element of `z`, after that step.
  int result_of(const std::string& step) const {
    const std::string text =
        "outputs: {z: {file: none, dims: [n], dtype: int32}}\nsizes: {n: 1}\nsteps: [" + step + "]";
    const PreparedJob prepared =
        prepare(parse_job(text, folder.path() / "job.yaml"), session, {session.device().target()});
    VectorSink z(1);
    run_program(prepared.program, {prepared.contents, {{0, &z}}}, session, {});
    return z.values[0];
  }

  Program centring(std::size_t count) const {
    const Job job =
        parse_job("inputs: {x: {file: none, dims: [n]}}\noutputs: {z: {file: none}}\nsteps: [compute: z = x - min(x)]",
                  "job.yaml");
    Program program = bind_job(job, {{"x", {{static_cast<Index>(count)}, DType::kInt32}}}, {session.machine().nominal});
    program.tile[0] = {10};
    return program;
  }

  static std::vector<SourcePtr> counting_from_seven(const Program& program) {
    Bytes x(program.arrays[0].bytes());
    auto* const values = reinterpret_cast<int*>(x.data());
    std::iota(values, values + program.arrays[0].shape[0], 7);
    return first_contents(program, {{"x", in_memory(program.arrays[0].info(), std::move(x))}});
  }
};

BOOST_FIXTURE_TEST_SUITE(sessions, LongSession)

BOOST_AUTO_TEST_CASE(a_program_runs_from_memory_to_memory) {
  const Program program = centring(95);
  VectorSink z(95);
  run_program(program, {counting_from_seven(program), {{1, &z}}}, session, {});
  std::vector<int> expected(95);
  std::iota(expected.begin(), expected.end(), 0);
  BOOST_TEST(z.values == expected);
}

BOOST_AUTO_TEST_CASE(a_token_stops_its_own_run_alone) {
  const Program program = centring(10000);
  VectorSink z(10000);
  const CancelToken cancel;
  z.on_write = [&] { cancel.request(); };
  BOOST_CHECK_EXCEPTION(run_program(program, {counting_from_seven(program), {{1, &z}}}, session, cancel), Error,
                        [](const Error& error) { return error.status() == Status::kStopped; });
  BOOST_TEST(z.values.back() == 0);
  run_program(program, {counting_from_seven(program), {{1, &z}}}, session, {});
  BOOST_TEST(z.values.back() == 9999);
}

BOOST_AUTO_TEST_CASE(an_edited_kernel_or_header_is_seen) {
  const std::string step = "{kernel: k, source: k.cu, args: [z], grid: 1, block: 1}";
  write_file(folder.path() / "k.h", "#define VALUE 1\n");
  write_file(folder.path() / "k.cu", "#include \"k.h\"\n__global__ void k(int* z) { *z = oops; }");
  BOOST_CHECK_THROW(result_of(step), Error);
  write_file(folder.path() / "k.cu", "#include \"k.h\"\n__global__ void k(int* z) { *z = VALUE; }");
  BOOST_TEST(result_of(step) == 1);
  write_file(folder.path() / "k.h", "#define VALUE 2\n");
  BOOST_TEST(result_of(step) == 2);
}

BOOST_AUTO_TEST_CASE(a_rebuilt_library_is_seen) {
  for (const int value : {1, 2, 3}) {
    write_file(folder.path() / "f.c", fmt::format("void f(int* z) {{ *z = {}; }}", value));
    BOOST_REQUIRE(
        run_process({"gcc", "-shared", "-fPIC", folder.path() / "f.c", "-o", folder.path() / "libf.so"}, true).status ==
        0);
    BOOST_TEST(result_of("{kernel: f, library: libf.so, signature: 'void f(int*)', args: [z]}") == value);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail
