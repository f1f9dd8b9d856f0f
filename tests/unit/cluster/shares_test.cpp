#include "cluster/shares.hpp"

#include <boost/test/unit_test.hpp>
#include <random>

namespace ferry::detail {

BOOST_AUTO_TEST_CASE(a_share_gives_each_tile_once) {
  std::mt19937 random(3);
  for (Index tiles = 0; tiles < 200; ++tiles) {
    Share share({0, tiles});
    std::vector<int> times(static_cast<std::size_t>(tiles));
    while (const auto tile = share.take()) {
      ++times.at(static_cast<std::size_t>(*tile));
      for (TileRange half = random() % 9 == 0 ? share.give_half() : TileRange{}; half.size() > 0;)
        ++times.at(static_cast<std::size_t>(half.first++));
    }
    BOOST_REQUIRE_EQUAL(std::count(times.begin(), times.end(), 1), tiles);
  }
}

BOOST_AUTO_TEST_CASE(a_rank_that_is_stuck_loses_all_and_one_that_is_late_keeps_one) {
  for (const bool is_started : {true, false}) {
    Share share({0, 1000});
    if (is_started) share.take();
    Index taken = 0;
    for (TileRange half; (half = share.give_half()).size() > 0;) taken += half.size();
    BOOST_TEST(taken == 999);
    BOOST_TEST(share.take().has_value() == !is_started);
  }
}

BOOST_AUTO_TEST_CASE(no_rank_of_a_thousand_is_asked_by_many) {
  std::vector<int> askers(1000);
  for (int rank = 0; rank < 1000; ++rank) {
    for (const int other : neighbours_of(rank, 1000)) ++askers.at(static_cast<std::size_t>(other));
  }
  BOOST_TEST(std::count(askers.begin(), askers.end(), 14) == 1000);
  BOOST_TEST(neighbours_of(2, 4) == (std::vector{3, 0, 1}));
}

BOOST_AUTO_TEST_CASE(a_tile_is_in_its_owners_share) {
  for (int ranks = 1; ranks < 9; ++ranks) {
    for (Index tiles = 1; tiles < 30; ++tiles) {
      for (Index tile = 0; tile < tiles; ++tile) {
        const TileRange share = share_of(owner_of(tile, ranks, tiles), ranks, tiles);
        BOOST_REQUIRE(share.first <= tile && tile < share.last);
      }
    }
  }
}

}  // namespace ferry::detail
