#include "formats/hdf5/plugins.hpp"

#include <array>

#include "codecs/filters.hpp"
#include "formats/hdf5/hdf5.hpp"

namespace ferry::detail::h5 {
namespace {

// libhdf5 does not say how large a chunk is, so the room grows until it fits. A chunk has less than 4 GiB.
template <int kId>
std::size_t undo(unsigned flags, std::size_t count, const unsigned* options, std::size_t bytes, std::size_t* capacity,
                 void** data) {
  if ((flags & H5Z_FLAG_REVERSE) == 0) return 0;
  for (std::size_t room = std::max(*capacity, 8 * bytes) + 65536; room < std::size_t{1} << 35U; room *= 8) {
    std::unique_ptr<void, herr_t (*)(void*)> decoded(H5allocate_memory(room, false), H5free_memory);
    if (!decoded) return 0;
    try {
      const std::size_t size = decode_filter({kId, {options, options + count}}, {static_cast<std::byte*>(*data), bytes},
                                             {static_cast<std::byte*>(decoded.get()), room});
      H5free_memory(std::exchange(*data, decoded.release()));
      *capacity = room;
      return size;
    } catch (const std::exception&) {
      continue;
    }
  }
  return 0;
}

template <int kId>
constexpr H5Z_class2_t decoder(const char* name) {
  return {H5Z_CLASS_T_VERS, kId, 1, 1, name, nullptr, nullptr, undo<kId>};
}

constexpr std::array kDecoders{decoder<Filter::kLzf>("lzf"), decoder<Filter::kBlosc>("blosc"),
                               decoder<Filter::kLz4>("lz4"), decoder<Filter::kBitshuffle>("bitshuffle"),
                               decoder<Filter::kZstd>("zstd")};

bool is_taken_over = false;
std::vector<int> lent_decoders;

}  // namespace

void take_over_library() { is_taken_over = true; }

void prepare_library() {
  if (!is_taken_over) return;
  H5dont_atexit();
  for (const H5Z_class2_t& filter : kDecoders) check(H5Zregister(&filter));
}

int read_with_decoders(const std::function<int()>& read) {
  if (const int status = read(); status >= 0 || is_taken_over) return status;
  for (const H5Z_class2_t& filter : kDecoders) {
    if (H5Zfilter_avail(filter.id) <= 0 && H5Zregister(&filter) >= 0) lent_decoders.push_back(filter.id);
  }
  return read();
}

// One that an open dataset uses stays until the next time.
void withdraw_decoders() {
  const std::lock_guard waiting(library_mutex());
  if (lent_decoders.empty()) return;
  const Lock lock;
  std::erase_if(lent_decoders, [](int id) { return H5Zunregister(id) >= 0; });
}

}  // namespace ferry::detail::h5
