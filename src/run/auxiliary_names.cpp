#include "run/auxiliary_names.hpp"

#include <fmt/format.h>

#include "metadata/references.hpp"

namespace ferry::detail {
namespace {

std::string numbered_name(const std::string& name, int number) {
  return number == 1 ? name : fmt::format("{}_{}", name, number);
}

}  // namespace

AuxiliaryNames::AuxiliaryNames(OutputLayout& layout, Manifest& manifest, std::string file)
    : layout_(layout), manifest_(manifest), file_(std::move(file)), given_(layout.auxiliaries.size()) {
  for (const OutputDataset& dataset : layout.datasets) {
    for (std::size_t i = 0; i < dataset.dims.size(); ++i) sizes_[dataset.dims[i]] = dataset.info.shape[i];
  }
  for (const Auxiliary& variable : layout.auxiliaries) {
    for (std::size_t i = 0; i < variable.dims.size(); ++i) sizes_[variable.dims[i]] = variable.shape[i];
  }
}

const OutputDataset* AuxiliaryNames::output_named(const std::string& name) const {
  const auto found = std::ranges::find(layout_.datasets, "/" + name, &OutputDataset::name);
  return found == layout_.datasets.end() ? nullptr : &*found;
}

bool AuxiliaryNames::has(const std::string& name) const {
  const auto is_or_holds = [&](const OutputDataset& dataset) {
    return std::ranges::count(split(dataset.name, "/"), name) > 0;
  };
  return std::ranges::any_of(layout_.datasets, is_or_holds) || (is_dim(name) && layout_.coordinates.contains(name)) ||
         std::ranges::count(layout_.auxiliaries, name, &Auxiliary::name) > 0;
}

std::string AuxiliaryNames::name_vertices(const std::string& wanted, Index size) {
  for (int number = 1;; ++number) {
    const std::string name = numbered_name(wanted, number);
    if (is_dim(name) ? sizes_.at(name) != size : has(name) || layout_.coordinates.contains(name)) continue;
    sizes_[name] = size;
    return name;
  }
}

std::pair<std::string, bool> AuxiliaryNames::add(Auxiliary variable, const std::string& origin) {
  for (int number = 1;; ++number) {
    const std::string name = numbered_name(variable.name, number);
    const auto known = std::ranges::find(layout_.auxiliaries, name, &Auxiliary::name);
    if (known != layout_.auxiliaries.end()) {
      Auxiliary other = *known;
      if (other.dims.size() == variable.dims.size() && !other.dims.empty() &&
          variable.dims.back().starts_with(kVertexMark))
        other.dims.back() = variable.dims.back();
      const auto compare = [&] { return difference_between(other, variable); };
      if (other.dims == variable.dims &&
          manifest_.verdict(fmt::format("same {} {} {}", file_, name, origin), compare).empty())
        return {name, false};
    }
    if (has(name) || (is_dim(name) && variable.dims != Strings{name})) continue;
    if (!variable.dims.empty() && variable.dims.back().starts_with(kVertexMark))
      variable.dims.back() = name_vertices(variable.dims.back().substr(1), variable.shape.back());
    variable.name = name;
    layout_.auxiliaries.push_back(std::move(variable));
    return {name, true};
  }
}

Auxiliary& AuxiliaryNames::operator[](const std::string& name) {
  return *std::ranges::find(layout_.auxiliaries, name, &Auxiliary::name);
}

void AuxiliaryNames::finish() {
  std::set<std::string> named;
  const auto note = [&](const Attributes& attributes) {
    for (const Attribute& attribute : attributes) {
      for (const std::string& name : is_reference(attribute.name) ? names_in(attribute) : Strings{}) named.insert(name);
    }
  };
  std::vector<Auxiliary>& all = layout_.auxiliaries;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (i < given_ || is_dim(all[i].name)) named.insert(all[i].name);
  }
  for (const OutputDataset& dataset : layout_.datasets) note(dataset.attributes);
  for (const auto& [dim, coordinates] : layout_.coordinates) note(coordinates.attributes);
  for (std::size_t known = 0; std::exchange(known, named.size()) < named.size();) {
    for (const Auxiliary& variable : all) {
      if (named.contains(variable.name)) note(variable.values.attributes);
    }
  }
  for (std::size_t i = all.size(); i-- > given_;) {
    if (is_dim(all[i].name)) layout_.coordinates[all[i].name] = all[i].values;
    if (is_dim(all[i].name) || !named.contains(all[i].name)) all.erase(all.begin() + static_cast<Index>(i));
  }
}

}  // namespace ferry::detail
