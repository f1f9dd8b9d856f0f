// Buffers, copies, fills, streams and events.
#include <random>

#include "bench.hpp"

namespace ferry::detail {

BOOST_AUTO_TEST_CASE(buffers_are_aligned_and_may_be_empty) {
  for (const std::size_t bytes : {0, 1, 1000})
    BOOST_TEST(reinterpret_cast<std::uintptr_t>(device().allocate(bytes).get()) % 256 == 0U);
  const Twin<int> empty({});
  const auto stream = device().make_stream();
  empty.upload(*stream);
  stream->fill(empty.data(), 0, {}, 4);
  BOOST_TEST(empty.fetch(*stream).empty());
}

BOOST_AUTO_TEST_CASE(a_fill_repeats_an_element_of_any_width_and_stops) {
  for (const std::size_t width : {1, 2, 4, 8, 16}) {
    Element value;
    for (std::size_t i = 0; i < width; ++i) value.bytes.at(i) = static_cast<std::byte>(i + 1);
    const Twin<char> twin(std::vector<char>(1000, 0));
    const auto stream = device().make_stream();
    twin.upload(*stream);
    stream->fill(twin.data(), 37, value, width);
    const auto step = static_cast<int>(width);
    BOOST_TEST(twin.fetch(*stream) ==
               table(1000, [&](int i) { return static_cast<char>(i < 37 * step ? (i % step) + 1 : 0); }));
  }
}

BOOST_AUTO_TEST_CASE(a_box_of_up_to_five_dims_is_copied_within_the_device) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 60; ++trial) {
    Box from_box;
    Box part;
    for (int i = 0; i <= trial % 5; ++i) {
      part.start.push_back(static_cast<Index>(random() % 2));
      part.size.push_back(static_cast<Index>(1 + (random() % 4)));
      from_box.start.push_back(0);
      from_box.size.push_back(part.start.back() + part.size.back() + static_cast<Index>(random() % 2));
    }
    const Twin<short> from(table(static_cast<int>(from_box.count()), [](int i) { return static_cast<short>(i); }));
    const Twin<short> to{std::vector<short>(part.count())};
    const auto stream = device().make_stream();
    from.upload(*stream);
    stream->copy(to.data(), from.data(), Runs(part, part, from_box, sizeof(short)));
    const auto expected = table(static_cast<int>(part.count()), [&](int i) {
      Index number = 0;
      const Shape position = position_in(part, i);
      for (std::size_t k = 0; k < position.size(); ++k) number = (number * from_box.size[k]) + position[k];
      return static_cast<short>(number);
    });
    BOOST_TEST(to.fetch(*stream) == expected);
  }
}

BOOST_AUTO_TEST_CASE(events_order_streams_and_the_host) {
  const std::vector<int> values = table(1 << 22, [](int i) { return i * 3; });
  const Twin<int> from(values);
  const Twin<int> to{std::vector<int>(values.size())};
  const auto uploaded = device().make_event();
  const auto downloaded = device().make_event();
  const auto first = device().make_stream();
  const auto second = device().make_stream();
  from.upload(*first);
  first->record(*uploaded);
  second->wait_for(*uploaded);
  second->copy(to.data(), from.data(), Runs(from.bytes()));
  to.download(*second);
  second->record(*downloaded);
  downloaded->wait();
  BOOST_TEST((to.values() == values));
  BOOST_TEST(downloaded->seconds_since(*uploaded) >= 0);
}

}  // namespace ferry::detail
