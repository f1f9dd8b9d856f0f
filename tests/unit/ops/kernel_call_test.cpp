#include "ops/algorithms/kernel_call.hpp"

#include <boost/test/unit_test.hpp>

#include "device/cpu/cpu_device.hpp"
#include "ops/reducers.hpp"
#include "program/call.hpp"
#include "refusal.hpp"
#include "session/build_steps.hpp"
#include "support/graph_fixture.hpp"

namespace ferry::detail::kernel_call_test {

// Two rows of five values, in two groups.
struct SparseRows : GraphFixture {
  DimId rows = dim("rows", 2);
  DimId line = dim("line", 5);
  DimId groups = dim("groups", 2);
  Lowering lowering{graph, {}};
  ops::KernelCall call{lowering, "reduce_sparse_rows", "groups"};

  SparseRows() {
    call.template_reducer(ops::sum_reducer(), DType::kFloat64);
    call.write_totals("totals", array("totals", Role::kOutput, DType::kFloat64, {rows, groups}));
    call.load_as_total("load", {array("x", Role::kInput, DType::kFloat64, {rows, line})});
    call.read("members", array("members", Role::kInput, DType::kInt64, {line}));
    call.read("starts", array("starts", Role::kInput, DType::kInt64, {dim("ends", 3)}));
  }

  void add() { call.add_cuda_kernel({rows}, GeneratedKernel::Threads::blocks_along({rows}, 64)); }
};

BOOST_FIXTURE_TEST_SUITE(kernel_call, SparseRows)

BOOST_AUTO_TEST_CASE(lengths_in_the_wrong_order_are_refused) {
  call.length("length", {line});
  call.length("rows", {rows});
  call.length("groups", {groups});
  const std::string said = refusal([&] { add(); });
  BOOST_TEST(holds(said, "takes (totals, load, members, starts, rows, length, groups)"), said);
  BOOST_TEST(holds(said, "gives (totals, load, members, starts, length, rows, groups)"), said);
}

BOOST_AUTO_TEST_CASE(a_cuda_kernel_has_its_own_blocks_and_runs_on_the_cpu) {
  call.length("rows", {rows});
  call.value("length", ops::int64_value(graph, 5));
  call.length("groups", {groups});
  add();
  const Step& step = *lowering.tasks().back().step();
  Call launch = evaluate_call(program, step, program.everything(), nullptr);
  BOOST_TEST(launch.launch.extent[0] == 2 * 64);

  std::array<double, 4> totals{};
  std::array<double, 10> x{1, 2, 4, 8, 16, 10, 20, 40, 80, 160};
  std::array<std::int64_t, 5> members{0, 3, 1, 2, 4};
  std::array<std::int64_t, 3> starts{0, 2, 5};
  std::array<void*, 4> pointers{totals.data(), x.data(), members.data(), starts.data()};
  std::vector<void*> args;
  for (std::size_t i = 0; i < step.args.size(); ++i)
    args.push_back(i < pointers.size() ? static_cast<void*>(&pointers.at(i)) : &launch.values[i]);
  ThreadPool threads(1);
  const auto device = open_cpu_device(threads);
  const auto kernel = device->load(Compiler().build(request_for_generated(step, {}), {}));
  device->make_stream()->launch(*kernel, launch.launch, args);
  BOOST_TEST(totals == (std::array<double, 4>{9, 22, 90, 220}));
}

BOOST_AUTO_TEST_CASE(a_computed_value_is_stored_for_the_kernel) {
  const ops::Value counts = input("counts", DType::kInt64, {rows});
  BOOST_TEST(holds(refusal([&] { call.value("rows", counts); }), "that has dims"));
  call.length("rows", {rows});
  call.value("length", along("max", counts, rows) + 1);
  call.length("groups", {groups});
  add();
  const std::deque<Task>& tasks = lowering.tasks();
  BOOST_REQUIRE(tasks.size() == 3U);
  BOOST_TEST(std::ranges::count(tasks[2].reads, tasks[1].writes.at(0)) == 1);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail::kernel_call_test
