#include "input/absent_parts.hpp"

#include "io/absent.hpp"

namespace ferry::detail {

void refuse_absent_parts(const ArraySpec& spec, const Input& whole, const Input& picked, Completeness completeness) {
  const auto absence = absence_in(completeness == Completeness::kAll ? *whole.source : *picked.source);
  if (!absence) return;
  const auto range = present_range(*whole.source);
  if (!range) refuse(spec.dataset.place, "{}", absence->cause);
  // Whoever is told a shape may count from its end.
  bool is_shape_known = true;
  for (std::size_t axis = 0; axis < picked.dims.size(); ++axis)
    is_shape_known = is_shape_known && !doubt_of_length(*picked.source, axis);
  if (completeness == Completeness::kAnyPart && is_shape_known) return;
  const std::string& dim = whole.dims[range->axis].value;
  const std::string slice = fmt::format("\"{}:{}\"", range->start, range->end);
  if (dim.empty()) {
    refuse(spec.dataset.place,
           "{}. To read only what is there, name the axes of '{}' with 'dims', and give axis {} the 'slice' {}",
           absence->cause, spec.shown_name(), range->axis, slice);
  }
  refuse(spec.dataset.place, "{}. To read only what is there, give '{}' slice: {{{}: {}}}", absence->cause,
         spec.shown_name(), dim, slice);
}

std::optional<std::string> doubt_of_length(const Source& source, std::size_t axis) {
  if (source.info().shape[axis] == 0) return std::nullopt;
  // What has a guessed length lies across the whole end of its axis, and not across the start.
  Box layer = Box::whole(source.info().shape);
  layer.size[axis] = 1;
  if (const auto first = source.find_absence(layer); first && first->has_guessed_length) return std::nullopt;
  layer.start[axis] = source.info().shape[axis] - 1;
  const auto last = source.find_absence(layer);
  return last && last->has_guessed_length ? std::optional(last->cause) : std::nullopt;
}

}  // namespace ferry::detail
