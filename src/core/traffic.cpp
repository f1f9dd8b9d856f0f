#include "core/traffic.hpp"

#include <algorithm>

#include "core/number.hpp"

namespace ferry::detail {

void Traffic::add(const Traffic& other, Index times) {
  for (const auto& [key, field] : kTrafficFields)
    this->*field = static_cast<Index>(std::min(this->*field + (Integer{other.*field} * times), Integer{1} << 62U));
}

}  // namespace ferry::detail
