#pragma once

#include <memory>
#include <variant>
#include "core/attribute.hpp"
#include "core/box.hpp"
#include "formats/zarr/value_filters.hpp"

namespace ferry::detail::zarr {

/// How a chunk's elements become its stored bytes.
struct Codecs {
  /// Chunks within the chunk, with an index of where each is.
  struct Sharding;

  std::vector<std::size_t> order;  ///< The stored axes, slowest first. Empty for C order.
  bool is_swapped = false;
  std::shared_ptr<const Sharding> sharding;
  /// In the order in which a writer applies them, up to the last that works on numbers. `filters` follow.
  std::vector<std::variant<Filter, ValueFilter>> value_steps;
  Filters filters;

  /// Room enough for a chunk of `bytes` at any step of its encoding.
  [[nodiscard]] std::size_t most_bytes(std::size_t bytes) const;
};

struct Codecs::Sharding {
  Shape chunk;  ///< Along the stored axes.
  Codecs codecs;
  Codecs index_codecs;
  bool is_index_first = false;
};

/// An array's, in version 2 or 3.
struct Metadata {
  enum class Text { kNone, kBytes, kUtf32, kVariable };

  Shape shape;
  Shape chunk;
  DType type = DType::kUint8;
  Text text = Text::kNone;
  std::string time_unit;  ///< If the elements are dates.
  std::size_t element_bytes = 1;
  Element fill;
  bool has_zero_for_a_mark = false;  ///< Whether xarray would take its zeros for missing, as ferry does not.
  Codecs codecs;
  std::string key_prefix;  ///< `c`, or nothing.
  char separator = '.';
  bool has_stated_separator = true;
  Strings dims;
  Attributes attributes;
  Strings unreadable_attributes;

  /// The name of the chunk that starts there.
  [[nodiscard]] std::string key_of(const Shape& corner) const;
};

/// From `zarr.json`, or from `.zarray` and `.zattrs`. Throws for whatever is wrong, too large or unknown.
Metadata parse_metadata(std::string_view array, std::string_view attributes = "{}");

/// xarray keeps a float's `_FillValue` so in version 3: as its eight bytes, in base64.
std::string encode_fill_value(double value);

}  // namespace ferry::detail::zarr
