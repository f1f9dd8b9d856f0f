#include "store/bindings.hpp"

#include <cstring>

namespace ferry::detail {
namespace {

SourcePtr contents_of(const Array& array, const std::vector<SourcePtr>& earlier,
                      const std::map<std::string, SourcePtr>& inputs) {
  if (array.view) return nullptr;
  if (array.copy_of) return narrowed(earlier.at(*array.copy_of), array.narrowing());
  if (array.stored) return narrowed(inputs.at(array.name()), array.narrowing());
  if (array.spec.role != Role::kInput) return constant(array.info(), array.fill);
  Bytes bytes(array.bytes());
  for (std::size_t i = 0; i < array.values.size(); ++i)
    std::memcpy(bytes.data() + (i * size_of(array.type)), array.values[i].bytes.data(), size_of(array.type));
  return in_memory(array.info(), std::move(bytes));
}

}  // namespace

std::vector<SourcePtr> first_contents(const Program& program, const std::map<std::string, SourcePtr>& inputs) {
  std::vector<SourcePtr> contents;
  contents.reserve(program.arrays.size());
  for (const Array& array : program.arrays) contents.push_back(contents_of(array, contents, inputs));
  refresh_views(program, contents, {});
  return contents;
}

// A view comes after the views that it is made from.
void refresh_views(const Program& program, std::vector<SourcePtr>& contents, std::set<ArrayId> changed) {
  for (ArrayId id = 0; id < program.arrays.size(); ++id) {
    const auto& view = program.arrays[id].view;
    if (!view ||
        (contents[id] && std::ranges::none_of(view->bases, [&](ArrayId base) { return changed.contains(base); })))
      continue;
    View::Sources bases;
    for (const ArrayId base : view->bases) bases.push_back(contents[base]);
    contents[id] = view->open(bases);
    changed.insert(id);
  }
}

}  // namespace ferry::detail
