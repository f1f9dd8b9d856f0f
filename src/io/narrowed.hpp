#pragma once

#include "core/narrowing.hpp"
#include "io/source.hpp"

namespace ferry::detail {

/// `source` in the rule's type. Reading an element that the rule refuses throws.
inline SourcePtr narrowed(SourcePtr source, const Narrowing& rule) {
  const DType from_type = source->info().type;
  if (!rule.is_needed_for(from_type)) return converted(std::move(source), rule.type);
  return mapped(std::move(source), rule.type, [=](std::byte* to, const std::byte* from, std::size_t count) {
    rule.convert(to, from, from_type, count);
  });
}

}  // namespace ferry::detail
