#include "formats/writing/series.hpp"

#include <regex>
#include "core/error.hpp"
#include "formats/format.hpp"

namespace ferry::detail {

Series::Series(const fs::path& pattern, const OutputDataset& dataset)
    : folder_(pattern.parent_path()), ending_(pattern.filename()), image_(dataset) {
  static const std::regex field(R"(\{([A-Za-z_]\w*)(:([^{}]*))?\})");
  static const std::regex width("0?([0-9]{0,2})d?");
  const Shape& shape = dataset.info.shape;
  if (volume(shape) == 0) fail("an image cannot be empty, and this has the shape ({})", fmt::join(shape, ", "));
  Shape chunk = shape;
  std::vector<bool> is_numbering(shape.size());
  for (std::smatch found; std::regex_search(ending_, found, field); ending_ = found.suffix()) {
    const auto axis = static_cast<std::size_t>(std::ranges::find(dataset.dims, found.str(1)) - dataset.dims.begin());
    if (axis == dataset.dims.size()) fail("the name has {}, but the dims are [{}]", found.str(), join(dataset.dims));
    const std::string format = found.str(3);
    std::smatch digits;
    if (!std::regex_match(format, digits, width)) fail("{} is not of the form {{{}:04}}", found.str(), found.str(1));
    if (!fields_.empty() && found.prefix().str().find_first_not_of("0123456789") == std::string::npos)
      fail("two numbers in the name need something between them, such as '_'");
    fields_.push_back({found.prefix(), axis, std::stoi("0" + digits.str(1))});
    // Otherwise `s1{k}` and `s11{k}` would share files.
    const std::string neighbours =
        found.prefix().str().substr(std::max(1L, found.prefix().length()) - 1) + found.suffix().str().substr(0, 1);
    if (neighbours.find_first_of("0123456789") != std::string::npos &&
        std::ssize(std::to_string(shape[axis] - 1)) > std::max(1, fields_.back().width))
      fail("{} runs into a digit beside it; put '_' between them, or give it a width, as in {{{}:04}}", found.str(),
           found.str(1));
    chunk[axis] = 1;
    is_numbering[axis] = true;
  }
  for (const std::string& dim : dataset.dims) {
    if (!dim.empty() && std::regex_search(folder_.string(), std::regex("\\{" + dim + "[:}]")))
      fail("{{{}}} can be only in the file's own name, not in a folder's", dim);
  }
  grid_ = Grid(shape, chunk);
  for (auto axis = std::ssize(shape); axis-- > 0;) {
    if (!is_numbering[axis]) continue;
    image_.info.shape.erase(image_.info.shape.begin() + axis);
    image_.dims.erase(image_.dims.begin() + axis);
  }
}

fs::path Series::file_at(const Shape& position) const {
  std::string name;
  for (const Field& field : fields_) name += fmt::format("{}{:0{}}", field.before, position[field.axis], field.width);
  return folder_ / (name + ending_);
}

fs::path Series::file(Index number) const { return file_at(grid_.cell(number).start); }

std::vector<fs::path> Series::stale_files() const {
  std::vector<fs::path> files;
  const std::string run = is_numbered() ? run_of_image(file(0)) : "";
  if (run.empty()) return files;
  const Shape last = grid_.cell(count() - 1).start;
  Box old = Box::whole(Shape(last.size(), 1));
  for (const Field& field : fields_) {
    Shape position(last.size());
    Index& at = position[field.axis] = last[field.axis] + 1;
    while (run_of_image(file_at(position)) == run) ++at;
    old.size[field.axis] = at;
  }
  for (Index i = 0; i < volume(old.size); ++i) {
    const Shape position = position_in(old, i);
    if (!std::ranges::equal(position, last, std::less_equal()) && run_of_image(file_at(position)) == run)
      files.push_back(file_at(position));
  }
  return files;
}

std::optional<Index> Series::length_on_disk(std::size_t axis) const {
  if (std::ranges::count(fields_, axis, &Field::axis) == 0) return std::nullopt;
  const std::string run = run_of_image(file(0));
  Shape position(chunk().size());
  position[axis] = 1;
  while (!run.empty() && run_of_image(file_at(position)) == run) ++position[axis];
  return position[axis];
}

std::string run_of_image(const fs::path& file) {
  if (!fs::is_regular_file(file)) return {};
  if (const std::optional<ImageSeal> seal = ImageSeal::of(file)) return seal->run;
  return format_of(file).provenance(file).value_or(Provenance{}).fingerprint;
}

}  // namespace ferry::detail
