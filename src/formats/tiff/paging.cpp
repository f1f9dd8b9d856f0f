#include "formats/tiff/paging.hpp"

#include <cstring>
#include <numeric>
#include "core/error.hpp"
#include "formats/tiff/ome_description.hpp"

namespace ferry::detail::tiff {
namespace {

constexpr char kOtherAxis = '?';
constexpr std::string_view kAxesOfPage = "yxs";

bool is_of_page(char axis) { return kAxesOfPage.find(axis) != std::string_view::npos; }

std::string ome_axes_of(const OutputDataset& image) {
  const Shape& shape = image.info.shape;
  std::string axes(shape.size(), kOtherAxis);
  const auto has = [&](char axis) { return axes.find(axis) != std::string::npos; };
  const auto name = [&](std::string_view dim, char axis) {
    for (std::size_t i = 0; i < image.dims.size(); ++i) {
      if (image.dims[i] == dim && !has(axis)) axes[i] = axis;
    }
  };
  for (const char axis : {'t', 'c', 'z', 'y', 'x'}) name({&axis, 1}, axis);
  for (const char* dim : {"T", "C", "Z", "Y", "X", "time", "channel"}) name(dim, lower_case(dim)[0]);
  name("s", 's');
  if (const std::size_t s = axes.find('s'); has('s') && (shape.size() < 3 || (shape[s] != 3 && shape[s] != 4)))
    axes[s] = kOtherAxis;
  for (const char axis : {'x', 'y'}) {
    if (!has(axis) && has(kOtherAxis)) axes[axes.rfind(kOtherAxis)] = axis;
  }
  if (!has('x') && !has('y')) fail("OME-TIFF needs a dim for y or x, and [{}] has none", join(image.dims));

  // One further dim is z, two are t and z, and three are t, c and z.
  std::string free;
  const auto wanted = static_cast<std::size_t>(std::ranges::count(axes, kOtherAxis));
  for (const char axis : {'z', 't', 'c'}) {
    if (!has(axis) && free.size() < wanted) free += axis;
  }
  if (free.size() < wanted) {
    fail(
        "OME-TIFF has only the axes t, c, z, y and x, which are too few for ({}); put a dim in the file's name, as "
        "in '{{k}}.ome.tif'",
        fmt::join(shape, ", "));
  }
  for (const char axis : {'t', 'c', 'z'}) {
    if (free.find(axis) != std::string::npos) axes[axes.find(kOtherAxis)] = axis;
  }
  return axes;
}

}  // namespace

bool is_ome_name(const fs::path& path) {
  const std::string name = lower_case(path.filename().string());
  return name.ends_with(".ome.tif") || name.ends_with(".ome.tiff");
}

Paging::Paging(const fs::path& path, const OutputDataset& image) : shape(image.info.shape) {
  if (shape.size() < 2) fail("a TIFF file has two dims or more, not [{}]", join(image.dims));
  axes = std::string(shape.size() - 2, kOtherAxis) + "yx";
  if (!is_ome_name(path)) return;
  try {
    static_cast<void>(ome_type(image.info.type));
    axes = ome_axes_of(image);
    is_ome = true;
  } catch (const Error& error) {
    refusal = error.message();
  }
}

Index Paging::length(char axis) const {
  const std::size_t i = axes.find(axis);
  return i == std::string::npos ? 1 : shape[i];
}

Shape Paging::page() const {
  Shape page = shape;
  for (std::size_t i = 0; i < page.size(); ++i) {
    if (!is_of_page(axes[i])) page[i] = 1;
  }
  return page;
}

std::vector<std::size_t> Paging::stored_order() const {
  std::vector<std::size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  // One more than `npos` is 0, so the axes that count pages come first.
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return kAxesOfPage.find(axes[i]) + 1; });
  return order;
}

bool Paging::is_in_order() const { return std::ranges::is_sorted(stored_order()); }

std::string Paging::gather(const Box& page, const std::byte* elements, const Box& box, DType type) const {
  const auto width = static_cast<Index>(size_of(type));
  std::map<char, Index> strides;
  Index stride = width;
  for (std::size_t i = shape.size(); i-- > 0; stride *= box.size[i]) {
    strides[axes[i]] = stride;
    elements += (page.start[i] - box.start[i]) * stride;
  }
  const auto [rows, columns, samples] = std::tuple(length('y'), length('x'), length('s'));
  const auto [row, column, sample] = std::tuple(strides['y'], strides['x'], strides['s']);
  std::string bytes(page.count() * size_of(type), '\0');
  char* to = bytes.data();
  for (Index y = 0; y < rows; ++y) {
    for (Index x = 0; x < columns; ++x) {
      for (Index s = 0; s < samples; ++s, to += width)
        std::memcpy(to, elements + (y * row) + (x * column) + (s * sample), width);
    }
  }
  return bytes;
}

}  // namespace ferry::detail::tiff
