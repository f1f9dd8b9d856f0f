#include "io/slabs.hpp"

#include <boost/test/unit_test.hpp>
#include <random>

#include "core/grid.hpp"
#include "io/mosaic.hpp"

namespace ferry::detail {
namespace {

/// Counts the reads that touch each of its chunks.
class CountedChunks final : public Source {
 public:
  CountedChunks(const Shape& shape, const Shape& chunk) : Source({shape, DType::kUint16, chunk}) {}

  void read(const Box& box, std::byte* to, const ReadContext& /*context*/) const override {
    std::fill_n(to, box.count() * 2, std::byte{});
    for (const Index number : Grid(info().shape, info().chunk).touching(box)) ++reads[number];
  }

  mutable std::map<Index, int> reads;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(slabs)

BOOST_AUTO_TEST_CASE(a_slice_of_joined_files_is_cut_only_between_their_chunks) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp)
  const auto draw = [&](Index least, Index most) { return std::uniform_int_distribution(least, most)(random); };
  ThreadPool alone(1);
  ChunkCache no_chunks(0);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<std::shared_ptr<CountedChunks>> files;
    std::vector<Piece> pieces;
    Index length = 0;
    const Index columns = draw(1, 30);
    for (Index i = draw(1, 3); i > 0; --i) {
      const Index own = draw(4, 20);
      files.push_back(std::make_shared<CountedChunks>(Shape{own, 30}, Shape{draw(1, own), columns}));
      pieces.push_back({converted(files.back(), DType::kFloat32), {{length, 1, own}, Picks::all(30)}});
      length += own;
    }
    const Index step = draw(1, 3);
    const Index count = ceil_div(length - 2, step);
    const Picks rows = draw(0, 1) == 0 ? Picks{2, step, count} : Picks{length - 1, -step, count};
    const SourcePtr source = selected(mosaic({length, 30}, DType::kFloat32, pieces), {rows, {3, 1, 25}});

    const Index most = draw(1, 300);
    std::size_t covered = 0;
    for_each_slab(
        Box::whole(source->info().shape), most,
        [&](std::size_t axis, Index index) { return source->chunk_at(axis, index); },
        [&](const Box& slab) {
          source->read(slab, Bytes(slab.count() * 4).data(), {alone, no_chunks});
          covered += slab.count();
          BOOST_TEST((volume(slab.size) <= most || std::ranges::any_of(files, [&](const auto& file) {
                        return volume(slab.size) <= volume(file->info().chunk);
                      })));
        });
    BOOST_TEST(covered == static_cast<std::size_t>(count * 25));
    for (const auto& file : files) {
      for (const auto& entry : file->reads) BOOST_TEST_REQUIRE(entry.second == 1);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ferry::detail
