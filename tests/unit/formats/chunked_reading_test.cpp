#include "formats/chunked_reading.hpp"

#include <boost/test/unit_test.hpp>
#include <cstring>
#include <deque>
#include <numeric>
#include <random>

namespace ferry::detail {
namespace {

BOOST_AUTO_TEST_SUITE(chunked_reading)

// The first reader stays in chunk 0 until chunk 1 is decoded, which only the second can do.
BOOST_AUTO_TEST_CASE(a_reader_goes_on_while_another_decodes_its_chunk) {
  ChunkCache cache(1024);
  std::promise<void> first_has_begun;
  std::promise<void> second_is_decoded;
  std::future_status waited{};
  const ChunkDecoder decode = [&](const Box& cell, std::byte* to) {
    if (cell.start[0] == 0) {
      first_has_begun.set_value();  // It throws if a chunk is decoded twice.
      waited = second_is_decoded.get_future().wait_for(std::chrono::seconds(30));
    } else {
      second_is_decoded.set_value();
    }
    std::iota(reinterpret_cast<char*>(to), reinterpret_cast<char*>(to) + 4, 'a' + cell.start[0]);
  };
  const auto read = [&] {
    ThreadPool alone(1);
    std::string text(6, ' ');
    read_chunks(0, {{8}, {4}}, 1, decode, {{1}, {6}}, reinterpret_cast<std::byte*>(text.data()), {alone, cache});
    return text;
  };
  const std::future<void> has_begun = first_has_begun.get_future();
  std::future<std::string> first = std::async(std::launch::async, read);
  has_begun.wait();
  BOOST_TEST(read() == "bcdefg");
  BOOST_TEST(first.get() == "bcdefg");
  BOOST_CHECK(waited == std::future_status::ready);
}

// Rooms of another size give their pages back, beside rooms that are in use.
BOOST_AUTO_TEST_CASE(rooms_of_mixed_sizes_keep_their_contents) {
  std::mt19937 random(1);
  const std::array<std::size_t, 4> sizes{100, 65537, 70001, 300000};
  ChunkPool pool(std::size_t{9} << 20U);
  std::deque<std::pair<std::shared_ptr<std::byte>, std::vector<std::byte>>> held;
  for (int i = 0; i < 300; ++i) {
    const std::size_t bytes = sizes.at(random() % sizes.size());
    const auto& [room, expected] = held.emplace_back(pool.take(bytes), std::vector(bytes, std::byte(1 + (i % 255))));
    std::ranges::copy(expected, room.get());
    if (held.size() < 8) continue;
    const auto oldest = held.begin() + static_cast<Index>(random() % 4);
    BOOST_TEST(std::memcmp(oldest->first.get(), oldest->second.data(), oldest->second.size()) == 0);
    held.erase(oldest);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace ferry::detail
