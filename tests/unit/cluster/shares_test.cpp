#include "cluster/shares.hpp"

#include <boost/test/unit_test.hpp>
#include <random>

namespace ferry::detail {

BOOST_AUTO_TEST_CASE(each_tile_is_handed_out_once_in_aligned_runs) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const auto ranks = static_cast<int>(1 + (random() % 9));
    const auto tiles = static_cast<Index>(random() % 700);
    const Index unit = Index{1} << (random() % 4);
    Shares shares(ranks, tiles, unit);
    std::vector<int> times(static_cast<std::size_t>(tiles));
    for (std::vector<int> asking(static_cast<std::size_t>(ranks), 1);
         std::count(asking.begin(), asking.end(), 1) > 0;) {
      const auto rank = std::min(random() % ranks, random() % ranks);  // Low ranks are faster.
      if (asking[rank] == 0) continue;
      const TileRange range = shares.take(static_cast<int>(rank));
      asking[rank] = range.size() > 0 ? 1 : 0;
      BOOST_REQUIRE(range.size() == 0 || range.first % unit == 0);
      for (Index tile = range.first; tile < range.last; ++tile) ++times.at(static_cast<std::size_t>(tile));
    }
    BOOST_REQUIRE_EQUAL(std::count(times.begin(), times.end(), 1), tiles);
  }
}

BOOST_AUTO_TEST_CASE(a_free_rank_takes_over_from_one_that_is_stuck) {
  Shares shares(2, 1000, 1);
  const Index stuck = shares.take(1).size();
  Index taken = 0;
  for (TileRange range; (range = shares.take(0)).size() > 0;) taken += range.size();
  BOOST_TEST(stuck <= 1000 / 64);
  BOOST_TEST(taken == 1000 - stuck);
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
