// Random points.
#include "search/strategies/strategies.hpp"

namespace ferry::detail::tune {

void random_sample(Search& search) { search.costs(search.fresh_points(256)); }

}  // namespace ferry::detail::tune
