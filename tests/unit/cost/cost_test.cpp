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

BOOST_AUTO_TEST_CASE(ecc_and_the_driver_do_not_change_what_a_card_is_taken_to_have) {
  constexpr std::size_t kGibibyte = std::size_t{1} << 30U;
  for (const std::size_t sold : {2, 4, 5, 6, 8, 10, 11, 12, 16, 20, 24, 32, 40, 48, 64, 80, 94, 96, 180, 192}) {
    const std::size_t nominal = nominal_card_bytes(sold * kGibibyte);
    BOOST_TEST(nominal_card_bytes(sold * kGibibyte / 8 * 7) == nominal, sold << " GiB");
    BOOST_TEST(nominal < sold * kGibibyte / 8 * 7);
    BOOST_TEST(nominal >= sold * kGibibyte / 3 * 2);
  }
}

BOOST_AUTO_TEST_CASE(a_card_has_the_memory_that_it_reports_and_not_that_of_its_architecture) {
  const auto card = [](std::string_view name, int capability, std::size_t mebibytes) {
    return NominalMachine(gpu_profile(name, capability), std::nullopt, mebibytes << 20U).card_bytes() >> 20U;
  };
  const auto usual = [](int capability) {
    return NominalMachine(gpu_profile("", capability), std::nullopt).card_bytes() >> 20U;
  };
  BOOST_TEST(card("NVIDIA A100-SXM4-40GB", 80, 40'339) == 32U * 1024);
  BOOST_TEST(card("NVIDIA A100-SXM4-80GB", 80, 81'050) == 64U * 1024);
  BOOST_TEST(card("NVIDIA A100-SXM4-40GB MIG 1g.5gb", 80, 4'864) == 4U * 1024);
  BOOST_TEST(card("NVIDIA GeForce RTX 3060", 86, 12'044) == 8U * 1024);
  BOOST_TEST(card("unknown", 90, 64) == 48U);
  BOOST_TEST(usual(90) == card("NVIDIA H100", 90, 81'008));
  BOOST_TEST(usual(75) == card("Tesla T4", 75, 14'930));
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
