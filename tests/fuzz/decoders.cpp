// The decoders whose framing or arithmetic is ferry's own. The input is a filter's options, and then a stored chunk.
// FUZZ_FILTER keeps it to one filter, by its number.
#include "codecs/filters.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ferry::detail;  // NOLINT(google-build-using-namespace)
  static const int only = std::stoi(environment("FUZZ_FILTER").value_or("0"));
  constexpr std::array kFilters{Filter::kShuffle, Filter::kFletcher32, Filter::kLz4,      Filter::kBitshuffle,
                                Filter::kCrc32c,  Filter::kLz4Block,   Filter::kGzipFile, Filter::kCrc32,
                                Filter::kAdler32, Filter::kLookup3};
  if (size < 6) return 0;
  const Filter filter{only != 0 ? only : kFilters.at(data[0] % kFilters.size()),
                      {data[1], 0, data[1], data[2], data[3] % 5U}};
  const ConstBytes stored = std::as_bytes(std::span(data + 6, size - 6));
  const Bytes room((std::size_t{data[4]} << 8U) | data[5]);
  try {
    if (decode_filter(filter, stored, room.span()) > room.size()) std::abort();
  } catch (const Error&) {
    // Refusing is right. What was encoded must also come back, which takes the fuzzer to the depths of the format.
    const std::size_t width = 1 + (data[1] % 16);
    const ConstBytes chunk = stored.first(stored.size() / width * width);
    if (filter.id != Filter::kBitshuffle || chunk.empty()) return 0;
    const Compression lz4{Compression::Codec::kLz4};
    const Bytes encoded(encoded_bound(chunk.size()));
    const Bytes decoded(chunk.size());
    decode_chunk(pipeline_for(lz4, width), 0, encoded.span().first(encode_chunk(lz4, width, chunk, encoded.span())),
                 decoded.span());
    if (!std::equal(chunk.begin(), chunk.end(), decoded.data())) std::abort();
  }
  return 0;
}
