#include "core/box.hpp"

#include <boost/test/unit_test.hpp>
#include <numeric>
#include <random>

#include "core/grid.hpp"

namespace ferry::detail {
namespace {

Box random_box(std::mt19937& random, std::size_t rank) {
  Box box;
  for (std::size_t i = 0; i < rank; ++i) {
    box.start.push_back(static_cast<Index>(random() % 3));
    box.size.push_back(static_cast<Index>(random() % 5));
  }
  return box;
}

// The element's number in the box, or -1 if it is outside.
Index number_in(const Box& box, const Shape& position) {
  Index number = 0;
  for (std::size_t i = 0; i < position.size(); ++i) {
    if (position[i] < box.start[i] || position[i] >= box.start[i] + box.size[i]) return -1;
    number = (number * box.size[i]) + position[i] - box.start[i];
  }
  return number;
}

}  // namespace

BOOST_AUTO_TEST_CASE(copying_an_overlap_moves_each_shared_element_and_no_other) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const Box to_box = random_box(random, trial % 5);
    const Box from_box = trial % 7 == 0 ? to_box : random_box(random, trial % 5);
    std::vector<Index> from(from_box.count());
    std::iota(from.begin(), from.end(), 0);
    std::vector<Index> to(to_box.count(), -1);
    copy_overlap(reinterpret_cast<std::byte*>(to.data()), to_box, reinterpret_cast<std::byte*>(from.data()), from_box,
                 sizeof(Index));
    for (std::size_t i = 0; i < to.size(); ++i)
      BOOST_REQUIRE_EQUAL(to[i], number_in(from_box, position_in(to_box, static_cast<Index>(i))));
  }
}

BOOST_AUTO_TEST_CASE(whole_rows_are_one_run) {
  const Box rows{{2, 0, 0}, {3, 4, 5}};
  const Runs runs(rows, rows, Box::whole({9, 4, 5}), 4);
  BOOST_TEST(runs.loops.empty());
  BOOST_TEST(runs.bytes == 240U);
  BOOST_TEST(runs.from == 160U);
}

BOOST_AUTO_TEST_CASE(a_grid_lists_exactly_the_cells_that_a_box_touches) {
  std::mt19937 random(2);
  const Grid grid({7, 7, 7}, {2, 3, 7});
  for (int trial = 0; trial < 300; ++trial) {
    const Box box = random_box(random, 3);
    std::vector<Index> expected;
    for (Index cell = 0; cell < grid.count(); ++cell) {
      if (!intersect(grid.cell(cell), box).empty()) expected.push_back(cell);
    }
    BOOST_REQUIRE(grid.touching(box) == expected);
  }
}

}  // namespace ferry::detail
