#include <array>
#include <bit>

#include <boost/test/unit_test.hpp>

#include "cost/nominal.hpp"
#include "cost/work.hpp"

namespace ferry::detail {

BOOST_AUTO_TEST_SUITE(cost_model)

BOOST_AUTO_TEST_CASE(work_takes_the_sum_of_its_parts_at_the_data_sheets_rates, *boost::unit_test::tolerance(1e-9)) {
  const MachineProfile& h100 = gpu_profile("NVIDIA H100 80GB HBM3", 90);
  const Work upload{.to_device_bytes = 64e9};
  const Work sweep{.memory_bytes = 3350e9, .float64_operations = 34e12};
  BOOST_TEST(seconds(upload, h100) == 1.0);
  BOOST_TEST(seconds(sweep, h100) == 2.0);
  BOOST_TEST(seconds(upload + (sweep * 3), h100) == 7.0);
  BOOST_TEST(seconds(upload, gpu_profile("Tesla T4", 75)) == 4.0);
}

BOOST_AUTO_TEST_CASE(no_kind_of_work_is_free) {
  using Counts = std::array<double, sizeof(Work) / sizeof(double)>;
  for (std::size_t i = 0; i < Counts().size(); ++i) {
    Counts counts{};
    counts.at(i) = 1;
    for (const MachineProfile* profile : {&cpu_profile(), &gpu_profile("", 80)})
      BOOST_TEST(seconds(std::bit_cast<Work>(counts) * 2, *profile) > 0, "count " << i << " on " << profile->name);
  }
}

BOOST_AUTO_TEST_CASE(a_gpu_is_known_by_its_name_or_else_by_its_architecture) {
  BOOST_TEST(gpu_profile("NVIDIA A100-SXM4-80GB", 80).name == "A100");
  BOOST_TEST(gpu_profile("NVIDIA H200 NVL", 90).name == "H200");
  BOOST_TEST(gpu_profile("NVIDIA L4", 89).name == "L4");
  BOOST_TEST(gpu_profile("NVIDIA L40S", 89).name == "L40S");
  BOOST_TEST(gpu_profile("NVIDIA RTX A1000", 86).name == "A40");
  BOOST_TEST(gpu_profile("", 90).name == "H100");
  BOOST_TEST(gpu_profile("", 103).name == "B200");
  BOOST_TEST(gpu_profile("", 50).is_gpu);
}

BOOST_AUTO_TEST_CASE(the_limits_of_totals_are_those_of_the_manual) {
  constexpr std::size_t kMemory = std::size_t{48} << 20U;
  BOOST_TEST(MemoryBudget(kMemory).total_bytes(true) == kMemory / 48);
  BOOST_TEST(MemoryBudget(kMemory).total_bytes(false) == kMemory / 8);
  BOOST_TEST(MemoryBudget(kMemory, true).largest_total_bytes() == kMemory / 24);
  BOOST_TEST(MemoryBudget(std::nullopt, true).largest_total_bytes() == std::size_t{256} << 20U);
  BOOST_TEST(MemoryBudget().bytes() == std::size_t{1} << 30U);
}

BOOST_AUTO_TEST_CASE(all_workers_tiles_and_all_files_batches_stay_within_the_memory) {
  constexpr std::size_t kMemory = 100'000'000;
  for (const int count : {1, 3, 64, 5000}) {
    const auto many = static_cast<std::size_t>(count);
    BOOST_TEST(many * tile_share(kMemory, count) <= buffer_share(kMemory));
    BOOST_TEST(many * held_back_share(kMemory, many) < kMemory / 10);
  }
  BOOST_TEST(MemoryBudget(1).elements_together() > 1);
  BOOST_TEST(MemoryBudget::unlimited().elements_together() > std::int64_t{1} << 50U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail
