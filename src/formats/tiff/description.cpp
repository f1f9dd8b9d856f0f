#include "formats/tiff/description.hpp"

#include "core/box.hpp"
#include "formats/json_attributes.hpp"
#include "formats/tiff/imagej.hpp"

namespace ferry::detail::tiff {

Description parse_description(std::string_view text, Index samples) {
  if (ImageJ::has_written(text)) return {ImageJ(text, samples).stack()};
  const nlohmann::json all = parse_python_json(text);
  Description description;
  try {
    if (all.contains("shape")) all["shape"].get_to(description.shape);
    if (all.contains("dims")) all["dims"].get_to(description.dims);
  } catch (const nlohmann::json::exception&) {
    return {};
  }
  const bool is_shape =
      description.shape.size() <= 32 && std::ranges::all_of(description.shape, [](Index length) { return length > 0; });
  return is_shape ? description : Description{};
}

}  // namespace ferry::detail::tiff
