// Each is one file here, and one line in registry.cpp.
#pragma once

#include "search/search.hpp"

namespace ferry::detail::tune {

void brute_force(Search& search);
void random_sample(Search& search);
void minimize(Search& search);
void basinhopping(Search& search);
void diff_evo(Search& search);
void genetic_algorithm(Search& search);
void pso(Search& search);
void firefly_algorithm(Search& search);
void simulated_annealing(Search& search);
void bayes_opt(Search& search);

/// The local minimum that `minimize` reaches from `point`.
Point descend(Search& search, Point point);

}  // namespace ferry::detail::tune
