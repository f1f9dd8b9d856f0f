#include "run/stale_attributes.hpp"

#include <cmath>

#include "metadata/references.hpp"

namespace ferry::detail {

void drop_ranges(Attributes& attributes) {
  static const Strings names = split(
      "actual_range actual_min actual_max data_range data_min data_max value_min value_max min max minimum maximum "
      "min_value max_value vmin vmax unpacked_valid_range colorbarminimum colorbarmaximum least_significant_digit "
      "number_of_significant_digits _chunksizes _chunksize _storage _deflatelevel _shuffle _fletcher32 _endianness "
      "_filter _codecs _nofill dimensions",
      " ");
  std::erase_if(attributes, [](const Attribute& attribute) {
    return std::ranges::count(names, lower_case(attribute.name)) > 0 || attribute.name.starts_with("STATISTICS_");
  });
}

void drop_spacing(Attributes& attributes) {
  erase_attributes(attributes, {"point_spacing", "resolution", "spacing", "step", "delta_t", "topology", "modulo",
                                "pointwidth", "start", "end", "GeoTransform", "geotransform"});
}

bool is_stale_global(const Attribute& attribute, const LostExtents& lost) {
  const std::string name = lower_case(attribute.name);
  const auto starts_with_any = [&](const char* words) {
    return std::ranges::any_of(split(words, " "), [&](const std::string& word) { return name.starts_with(word); });
  };
  // The variables that it lists were named by `cell_measures`, which keeps only those that are in the file.
  if (name == "external_variables" || name == "coordinates") return true;
  if (name.ends_with("_units") || name.ends_with("_crs") || name.ends_with("_positive")) return false;
  return (lost.space && starts_with_any("geospatial_ northernmost_ southernmost_ easternmost_ westernmost_ "
                                        "northboundingcoordinate southboundingcoordinate eastboundingcoordinate "
                                        "westboundingcoordinate geotransform")) ||
         (lost.time && starts_with_any("time_coverage_ start_time stop_time end_time start_date stop_date end_date "
                                       "rangebeginning rangeending temporal_range"));
}

std::optional<std::string> cell_methods_for(const std::string& methods, const Auxiliaries& input,
                                            const std::function<bool(const std::string&)>& is_kept) {
  Strings words = split(methods, " ");
  Index depth = 0;  // Parentheses hold comments.
  for (std::string& word : words) {
    depth += std::ranges::count(word, '(') - std::ranges::count(word, ')');
    const auto dim = input.dims_by_stored_name.find(word.substr(0, word.size() - 1));
    if (depth > 0 || !word.ends_with(':') || dim == input.dims_by_stored_name.end()) continue;
    if (!is_kept(dim->second)) return std::nullopt;
    word = dim->second + ":";
  }
  return join(words, " ");
}

void drop_unused_marks(Coordinates& coordinates) {
  const Strings marks{"_FillValue", "missing_value"};
  const auto has = [&](const std::string& name) { return find_attribute(coordinates.attributes, name) != nullptr; };
  if (!coordinates.source || std::ranges::none_of(marks, has)) return;
  const SourcePtr values = decoded(coordinates).source;
  const bool is_complete = all_slabs(values, [&](const Box& box) {
    const Bytes data = read_box(values, box);
    return std::ranges::none_of(std::span(reinterpret_cast<const double*>(data.data()), box.count()),
                                [](double value) { return std::isnan(value); });
  });
  if (is_complete) erase_attributes(coordinates.attributes, marks);
}

}  // namespace ferry::detail
