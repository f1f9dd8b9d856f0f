#include "show/scan.hpp"

#include <atomic>
#include "core/element.hpp"
#include "core/error.hpp"
#include "core/grid.hpp"
#include "core/text.hpp"

namespace ferry::detail {
namespace {

// In the fewest digits that tell it from its neighbours.
template <class T>
std::string shown(T value) {
  if constexpr (kIsComplex<T>) {
    return fmt::format("{}{:+}j", value.real(), value.imag());
  } else if constexpr (std::is_same_v<T, Half>) {
    return fmt::format("{:.4g}", cast<float>(value));
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else {
    return fmt::format("{}", +value);
  }
}

template <class T>
std::string describe_as(const Source& source, Scanner& scanner) {
  using Value = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
  using Limits = std::numeric_limits<Value>;
  constexpr std::pair<Value, Value> kNothing = Limits::has_infinity
                                                   ? std::pair<Value, Value>(Limits::infinity(), -Limits::infinity())
                                                   : std::pair<Value, Value>(Limits::max(), Limits::min());
  std::mutex mutex;
  auto range = kNothing;
  Index nans = 0;
  scanner.scan(source, [&](const Box& slab, const std::byte* data) {
    auto [least, most] = kNothing;
    Index count = 0;
    for (const T element : std::span(reinterpret_cast<const T*>(data), slab.count())) {
      const auto value = cast<Value>(element);
      least = std::min(least, value);
      most = std::max(most, value);
      count += static_cast<Index>(std::isnan(value));
    }
    const std::lock_guard lock(mutex);
    range = {std::min(range.first, least), std::max(range.second, most)};
    nans += count;
  });
  const bool has_numbers = nans < volume(source.info().shape);
  return fmt::format("{}NaN: {}\n",
                     has_numbers ? fmt::format("range: {} to {}\n", shown(range.first), shown(range.second)) : "",
                     nans);
}

}  // namespace

void Scanner::scan(const Source& source, const std::function<void(const Box&, const std::byte*)>& visit) {
  const DatasetInfo& info = source.info();
  const std::size_t bytes = std::clamp<std::size_t>(memory_ / 8 / thread_pool_.count(), 4096, std::size_t{2} << 20U);
  const Grid slabs = Grid::of_slabs(info.shape, static_cast<Index>(bytes / size_of(info.type)), info.chunk);
  const std::size_t each = std::max(volume(slabs.cell_shape()) * size_of(info.type), info.chunk_bytes());
  std::atomic<Index> next = 0;
  thread_pool_.for_each(std::clamp<std::size_t>(memory_ / 4 / each, 1, thread_pool_.count()), [&](std::size_t) {
    const Bytes data(volume(slabs.cell_shape()) * size_of(info.type));
    for (Index number = next++; number < slabs.count(); number = next++) {
      source.read(slabs.clipped_cell(number), data.data(), {thread_pool_, chunks_});
      visit(slabs.clipped_cell(number), data.data());
    }
  });
}

SourcePtr magnitudes(const SourcePtr& source) {
  if (kind_of(source->info().type) != Kind::kComplex) return source;
  return mapped(converted(source, DType::kComplex128), DType::kFloat64,
                [](std::byte* to, const std::byte* from, std::size_t count) {
                  std::ranges::transform(std::span(reinterpret_cast<const std::complex<double>*>(from), count),
                                         reinterpret_cast<double*>(to), [](auto z) { return std::abs(z); });
                });
}

std::string describe_values(const Source& source, Scanner& scanner) {
  return with_type(source.info().type, [&]<class T>(T) { return describe_as<T>(source, scanner); });
}

std::string print_values(const Source& source) {
  const Shape& shape = source.info().shape;
  const Bytes data = read_all(source);
  std::string text(shape.size(), '[');
  for (Index i = 0; i < volume(shape); ++i) {
    std::size_t ended = 0;
    for (Index rest = i; i > 0 && rest % shape[shape.size() - 1 - ended] == 0; ++ended)
      rest /= shape[shape.size() - 1 - ended];
    if (i > 0)
      text += ended == 0
                  ? " "
                  : std::string(ended, ']') + "\n" + std::string(shape.size() - ended, ' ') + std::string(ended, '[');
    text +=
        with_type(source.info().type, [&]<class T>(T) { return shown(reinterpret_cast<const T*>(data.data())[i]); });
  }
  return text + std::string(shape.size(), ']') + "\n";
}

}  // namespace ferry::detail
