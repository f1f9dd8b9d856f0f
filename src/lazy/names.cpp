#include "lazy/names.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace ferry::detail::lazy {

const Strings& reserved_names() {
  static const Strings names{"null", "Null", "NULL", "pi", "inf", "nan", "true", "false", "and", "or", "not"};
  return names;
}

std::string identifier(std::string_view text) {
  std::string name;
  for (const char c : text) {
    const bool continues_a_character = (static_cast<unsigned char>(c) & 0xC0U) == 0x80U;
    if (!continues_a_character) name += is_identifier(std::string{'_', c}) ? c : '_';
  }
  return is_identifier(name) ? name : "_" + name;
}

Names::Names() {
  for (const std::string& name : reserved_names()) used_[name] = kNoDim;
  // `take` could not tell these keywords from dims, and a kernel's `stream` is no array.
  for (const char* name : {"mode", "fill", "stream"}) used_[name] = kNoDim;
}

std::string Names::fresh(std::string_view wanted) {
  const std::string stem = identifier(wanted);
  std::string name = stem;
  while (!used_.try_emplace(name, kNoDim).second) name = fmt::format("{}_{}", stem, ++numbers_[stem] + 1);
  return name;
}

int Names::declare_dim(const std::string& name, Index size, const std::string& shown) {
  int& dim = used_.try_emplace(name, kNoDim).first->second;
  if (dim != kNoDim) return dim;
  dims_.push_back({name, size, shown});
  return dim = static_cast<int>(dims_.size()) - 1;
}

int Names::dim_like(const std::string& stem, Index size, std::span<const int> taken, const std::string& shown) {
  const auto is_free = [&](int dim) { return std::ranges::find(taken, dim) == taken.end(); };
  Family& family = families_[stem];
  for (const int dim : family.dims[size]) {
    if (is_free(dim)) return dim;
  }
  while (true) {
    const std::string name = ++family.count == 1 ? stem : fmt::format("{}_{}", stem, family.count);
    const auto known = used_.find(name);
    const int dim = known == used_.end() ? declare_dim(name, size, shown) : known->second;
    if (dim == kNoDim) continue;
    family.dims[dims_[dim].size].push_back(dim);
    if (dims_[dim].size == size && is_free(dim)) return dim;
  }
}

}  // namespace ferry::detail::lazy
