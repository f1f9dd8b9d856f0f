#include "show/picture.hpp"

#include <atomic>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/selection.hpp"
#include "show/flags.hpp"

namespace ferry::detail {
namespace {

constexpr Index kRows = 400;
constexpr Index kColumns = 800;
constexpr Index kMargin = 20;
constexpr Index kLeft = 104;

// Three dots by five, with an octal digit for each row, at twice that size.
void write_number(Picture& picture, const std::string& text, Index top, Index right) {
  constexpr std::string_view kCharacters = "0123456789.-+e";
  constexpr std::array<unsigned, 14> kDots{075557, 026227, 071747, 071717, 055711, 074717, 074757,
                                           071111, 075757, 075717, 000002, 000700, 002720, 025743};
  for (Index i = 0; i < std::ssize(text); ++i) {
    const unsigned dots = kDots.at(kCharacters.find(text[i]));
    for (Index at = 0; at < 60; ++at) {
      if ((dots >> (14 - (at / 12 * 3) - (at % 6 / 2)) & 1U) != 0)
        picture.pixels[((top + (at / 6)) * picture.columns) + right - (8 * (std::ssize(text) - i)) + (at % 6)] = 0;
    }
  }
}

/// The finite values that fall into one column of a plot.
struct Stretch {
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
};

std::vector<Stretch> stretches_of(const SourcePtr& line, Index count, const std::function<bool(double)>& is_drawn,
                                  Scanner& scanner) {
  const Integer size = line->info().shape[0];
  std::vector<Stretch> all(count);
  std::mutex mutex;
  scanner.scan(*converted(line, DType::kFloat64), [&](const Box& slab, const std::byte* data) {
    const std::lock_guard lock(mutex);
    for (Index i = 0; i < slab.size[0];) {
      const Integer column = (slab.start[0] + i) * Integer{count} / size;
      Stretch& stretch = all[column];
      for (const Integer end =
               std::min<Integer>(slab.size[0], ((((column + 1) * size) + count - 1) / count) - slab.start[0]);
           i < end; ++i) {
        if (const double value = reinterpret_cast<const double*>(data)[i]; std::isfinite(value) && is_drawn(value))
          stretch = {std::min(stretch.least, value), std::max(stretch.most, value)};
      }
    }
  });
  return all;
}

}  // namespace

Picture draw_plane(const SourcePtr& plane, DType stored, Scanner& scanner) {
  const Shape& shape = plane->info().shape;
  const Index most = std::clamp<Index>(static_cast<Index>(scanner.memory() / 32), 1024, Index{1} << 24U);
  Index step = 1;
  while (volume({ceil_div(shape[0], step), ceil_div(shape[1], step)}) > most) step += 1 + (step / 16);
  Picture picture{ceil_div(shape[0], step), ceil_div(shape[1], step)};
  const Box all = Box::whole({picture.rows, picture.columns});
  std::vector<double> values(all.count());
  scanner.scan(*converted(selected(plane, {{0, step, picture.rows}, {0, step, picture.columns}}), DType::kFloat64),
               [&](const Box& slab, const std::byte* data) {
                 copy_overlap(reinterpret_cast<std::byte*>(values.data()), all, data, slab, sizeof(double));
               });

  std::vector<double> finite;
  finite.reserve(values.size());
  std::ranges::copy_if(values, std::back_inserter(finite), [](double value) { return std::isfinite(value); });
  const Index count = std::ssize(finite);
  remove_flags(finite, stored);
  const Index flags = count - std::ssize(finite);
  const auto quantile = [&](double share) { return quantile_of(finite, share); };
  if (finite.empty()) finite.push_back(0);
  const double tail = quantile(0.01) < quantile(0.99) ? 0.01 : 0;
  const double black = quantile(tail);
  const double white = quantile(1 - tail);
  picture.pixels.reserve(values.size());
  for (const double value : values)
    picture.pixels.push_back(!(value > black) ? 0
                             : value >= white ? 255
                                              : std::lround(255 * ((value - black) / (white - black))));
  picture.legend = fmt::format("black is {:g} and white is {:g}{}{}", black, white,
                               flags == 0 ? "" : fmt::format(", without {} of gaps or flags", counted(flags, "pixel")),
                               step == 1 ? "" : fmt::format("; one element in {0} x {0} is shown", step));
  return picture;
}

Picture draw_line(const SourcePtr& line, DType stored, Scanner& scanner) {
  constexpr Index kWidth = kColumns - kLeft - kMargin;
  constexpr Index kHeight = kRows - (2 * kMargin);
  const Index size = line->info().shape[0];
  // A narrower type's flags are near enough to leave the curve visible, and may well be values.
  std::atomic<Index> flags = 0;
  const auto is_drawn = [&](double value) {
    const bool is_flag = std::abs(value) >= 65534 && is_flag_of_type(value, stored);
    if (is_flag) ++flags;
    return !is_flag;
  };
  const std::vector<Stretch> stretches = stretches_of(line, std::min(size, kWidth), is_drawn, scanner);
  Stretch range{std::ranges::min(stretches, {}, &Stretch::least).least,
                std::ranges::max(stretches, {}, &Stretch::most).most};
  if (range.least > range.most) range = {0, 0};

  Picture picture{kRows, kColumns, std::vector<std::uint8_t>(kRows * kColumns, 255),
                  fmt::format("the values run from {:g} to {:g}", range.least, range.most)};
  if (flags > 0) picture.legend += fmt::format(", without {} of gaps or flags", counted(flags, "element"));
  const auto draw_column = [&](Index x, Index from, Index to, std::uint8_t grey) {
    for (Index y = std::min(from, to); y <= std::max(from, to); ++y)
      picture.pixels[((kMargin + y) * kColumns) + kLeft + x] = grey;
  };
  draw_column(-2, 0, kHeight + 2, 160);
  for (Index x = -2; x < kWidth; ++x) draw_column(x, kHeight + 2, kHeight + 2, 160);
  write_number(picture, fmt::format("{:.4g}", range.most), kMargin - 4, kLeft - 6);
  write_number(picture, fmt::format("{:.4g}", range.least), kMargin + kHeight - 6, kLeft - 6);
  write_number(picture, "0", kRows - 13, kLeft + 6);
  write_number(picture, std::to_string(size - 1), kRows - 13, kLeft + kWidth);

  const auto row_of = [&](double value) -> Index {
    return range.least == range.most
               ? kHeight / 2
               : std::lround(kHeight * (((range.most / 2) - (value / 2)) / ((range.most / 2) - (range.least / 2))));
  };
  const auto column_of = [&](Index i) {
    return size == 1 ? kWidth / 2 : i * (kWidth - 1) / (std::ssize(stretches) - 1);
  };
  for (Index i = 0; i < std::ssize(stretches); ++i) {
    const Stretch& here = stretches[i];
    if (here.least > here.most) continue;
    draw_column(column_of(i), row_of(here.least), row_of(here.most), 0);
    if (i == 0 || stretches[i - 1].least > stretches[i - 1].most) continue;
    // From the nearest value of the column before, to the nearest of this one.
    const Index from = row_of(std::clamp(here.least, stretches[i - 1].least, stretches[i - 1].most));
    const Index to = std::clamp(from, row_of(here.most), row_of(here.least));
    const Index run = column_of(i) - column_of(i - 1);
    for (Index x = 1; x <= run; ++x)
      draw_column(column_of(i - 1) + x, from + ((to - from) * (x - 1) / run), from + ((to - from) * x / run), 0);
  }
  return picture;
}

}  // namespace ferry::detail
