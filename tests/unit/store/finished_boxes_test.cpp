#include "store/finished_boxes.hpp"

#include <boost/test/unit_test.hpp>
#include <random>

#include "support/job_fixture.hpp"

namespace ferry::detail::finished_boxes_test {

const Shape kShape{7, 6, 5};

PlannedJob cut_in(const Shape& lengths) {
  const std::string job = fmt::format(R"(
inputs: {{x: {{file: in.h5, dims: [a, b, c]}}}}
outputs: {{z: {{file: out.h5}}}}
tile: {{a: {}, b: {}, c: {}}}
steps: [compute: z = x + 1])",
                                      lengths[0], lengths[1], lengths[2]);
  return JobFixture{job, {{"x", zeros(kShape)}}}.planned();
}

// How many of the boxes hold each element.
std::vector<int> counts_of(const std::vector<Box>& boxes) {
  std::vector<int> counts(static_cast<std::size_t>(volume(kShape)));
  for (const Box& box : boxes) {
    for (Index i = 0; i < volume(box.size); ++i) {
      const Shape at = position_in(box, i);
      ++counts.at(static_cast<std::size_t>((((at[0] * kShape[1]) + at[1]) * kShape[2]) + at[2]));
    }
  }
  return counts;
}

struct Draw {
  std::mt19937 generator{27};

  Index below(Index end) { return static_cast<Index>(generator() % static_cast<unsigned>(end)); }
  Box box() {
    Box box;
    for (const Index length : kShape) {
      box.start.push_back(below(length));
      box.size.push_back(1 + below(length - box.start.back()));
    }
    return box;
  }
  BoxSet boxes() {
    BoxSet set;
    for (Index i = below(30); i > 0; --i) set.add({box()});
    return set;
  }
};

BOOST_FIXTURE_TEST_SUITE(finished_boxes, Draw)

BOOST_AUTO_TEST_CASE(what_is_missing_is_each_other_element_once) {
  for (int trial = 0; trial < 200; ++trial) {
    BoxSet set;
    std::vector<Box> added;
    for (Index i = below(12); i > 0; --i) set.add({added.emplace_back(box())});
    const Box asked = box();
    std::vector<int> expected = counts_of({asked});
    std::ranges::transform(expected, counts_of(added), expected.begin(),
                           [](int in, int held) { return held > 0 ? 0 : in; });
    BOOST_TEST(counts_of(set.missing_from(asked)) == expected);
    BOOST_TEST(set.covers(asked) == (std::ranges::count(expected, 1) == 0));
  }
}

BOOST_AUTO_TEST_CASE(a_scalar_is_missing_until_it_is_added) {
  BoxSet set;
  BOOST_TEST(set.missing_from({}).size() == 1U);
  set.add({Box{}});
  BOOST_TEST(set.covers({}));
  BOOST_TEST(set.missing_from({}).empty());
}

BOOST_AUTO_TEST_CASE(tiles_and_boxes_turn_into_each_other) {
  for (int trial = 0; trial < 40; ++trial) {
    const auto [program, plan] = cut_in(box().size);
    const Array& z = program.arrays[program.array_named({"z"})];
    const Tiling& tiling = std::get<Pass>(plan.stages[0]).tiling;
    const auto box_of = [&](Index tile) { return z.box_in(tiling.region(tile, Extent::kCore)); };

    const Index first = below(tiling.count());
    const TileRange range{first, first + 1 + below(tiling.count() - first)};
    std::vector<Box> each;
    for (Index tile = range.first; tile < range.last; ++tile) each.push_back(box_of(tile));
    const std::vector<Box> few = boxes_of_tiles(z, tiling, {{range}});
    BOOST_TEST(counts_of(few) == counts_of(each));
    BOOST_TEST(few.size() <= 5U);

    const BoxSet set = boxes();
    const TileSet within = tiles_within(z, tiling, set);
    for (Index tile = 0; tile < tiling.count(); ++tile)
      BOOST_TEST(within.contains(tile) == set.missing_from(box_of(tile)).empty());
  }
}

BOOST_AUTO_TEST_CASE(a_growing_range_does_not_add_up_boxes) {
  const auto [program, plan] = cut_in({1, 1, 1});
  const Tiling& tiling = std::get<Pass>(plan.stages[0]).tiling;
  BoxSet set;
  for (Index last = 9; last <= tiling.count(); ++last) {
    set.add(boxes_of_tiles(program.arrays[program.array_named({"z"})], tiling, {{{8, last}}}));
    BOOST_TEST(set.boxes.size() <= 5U);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail::finished_boxes_test
