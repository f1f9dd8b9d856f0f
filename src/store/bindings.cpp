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

void open_view(const Program& program, ArrayId id, std::vector<SourcePtr>& contents) {
  const std::optional<View>& view = program.arrays[id].view;
  if (!view) return;
  View::Sources bases;
  for (const ArrayId base : view->bases) bases.push_back(contents[base]);
  contents[id] = view->open(bases);
}

}  // namespace

std::vector<SourcePtr> first_contents(const Program& program, const std::map<std::string, SourcePtr>& inputs) {
  std::vector<SourcePtr> contents;
  contents.reserve(program.arrays.size());
  for (const Array& array : program.arrays) contents.push_back(contents_of(array, contents, inputs));
  for (ArrayId id = 0; id < program.arrays.size(); ++id) open_view(program, id, contents);
  return contents;
}

ViewsByBase views_by_base(const Program& program) {
  ViewsByBase views;
  for (ArrayId id = 0; id < program.arrays.size(); ++id) {
    const std::optional<View>& view = program.arrays[id].view;
    if (!view) continue;
    for (const ArrayId base : view->bases) views.emplace(base, id);
  }
  return views;
}

// A view comes after the views that it is made from.
void refresh_views(const Program& program, const ViewsByBase& views, std::vector<SourcePtr>& contents,
                   const std::set<ArrayId>& changed) {
  std::set<ArrayId> stale;
  const auto add_views_of = [&](ArrayId base) {
    for (auto [at, end] = views.equal_range(base); at != end; ++at) stale.insert(at->second);
  };
  std::ranges::for_each(changed, add_views_of);
  for (const ArrayId id : stale) {
    open_view(program, id, contents);
    add_views_of(id);
  }
}

}  // namespace ferry::detail
