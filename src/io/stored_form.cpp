#include "io/stored_form.hpp"

#include "core/checked.hpp"

namespace ferry::detail {

std::vector<StoredPart> StoredForm::parts_of(const Box& box) const {
  return conversions.size() == 1 ? std::vector<StoredPart>{{box, conversions.front()}} : divide(box);
}

StoredForm stored_form_of(const SourcePtr& source) {
  if (const StoredForm* own = source->stored_form()) return *own;
  return {{{source->info().type, source}}, {{source->info().type}}};
}

std::vector<StoredPart> stored_parts(const Source& source, const Box& box) {
  const StoredForm* form = source.stored_form();
  return form != nullptr ? form->parts_of(box) : std::vector<StoredPart>{{box, {source.info().type}}};
}

std::unique_ptr<StoredForm> form_after(const Source& converted, const SourcePtr& source,
                                       const std::optional<Conversion>& conversion) {
  auto form = std::make_unique<StoredForm>(stored_form_of(source));
  for (Conversion& each : form->conversions) {
    const std::optional<Conversion> both = conversion ? each.then(*conversion) : std::nullopt;
    if (!both) {
      const DType type = converted.info().type;
      *form = {{{type, SourcePtr(SourcePtr(), &converted)}}, {{.from = type, .follows_the_host = true}}};
      return form;
    }
    each = *both;
  }
  form->divide = [source, last = checked(conversion)](const Box& box) {
    std::vector<StoredPart> parts = stored_parts(*source, box);
    for (StoredPart& part : parts) {
      const std::optional<Conversion> both = part.conversion.then(last);
      part.conversion = checked(both);
    }
    return parts;
  };
  return form;
}

std::unique_ptr<StoredForm> form_through(const Source& source,
                                         const std::function<SourcePtr(const SourcePtr&)>& rearrange,
                                         decltype(StoredForm::divide) divide) {
  const StoredForm* inner = source.stored_form();
  if (inner == nullptr || (inner->conversions.size() > 1 && !divide)) return nullptr;
  auto form = std::make_unique<StoredForm>(StoredForm{inner->values, inner->conversions, std::move(divide)});
  for (auto& entry : form->values) entry.second = rearrange(entry.second);
  return form;
}

DatasetInfo info_for_planning(const Source& source) {
  DatasetInfo info = source.info();
  const Box whole = Box::whole(info.shape);
  if (whole.empty() || source.stored_form() == nullptr) return info;
  std::map<std::size_t, std::size_t> counts;  // By width, so that the mean is exact if there is only one.
  for (const StoredPart& part : stored_parts(source, whole)) counts[size_of(part.conversion.from)] += part.box.count();
  for (const auto& [width, count] : counts) {
    info.stored_element_bytes +=
        static_cast<double>(width) * (static_cast<double>(count) / static_cast<double>(whole.count()));
  }
  return info;
}

}  // namespace ferry::detail
