// The strategies by name.
#include "search/strategies/strategies.hpp"

namespace ferry::detail::tune {

namespace {

constexpr std::array<std::pair<std::string_view, Search::Strategy>, 10> kStrategies{{
    {"brute_force", brute_force},
    {"random_sample", random_sample},
    {"minimize", minimize},
    {"basinhopping", basinhopping},
    {"diff_evo", diff_evo},
    {"genetic_algorithm", genetic_algorithm},
    {"pso", pso},
    {"firefly_algorithm", firefly_algorithm},
    {"simulated_annealing", simulated_annealing},
    {"bayes_opt", bayes_opt},
}};

}  // namespace

Strings strategy_names() {
  Strings names;
  for (const auto& entry : kStrategies) names.emplace_back(entry.first);
  return names;
}

Search::Strategy strategy_named(const std::string& name) {
  for (const auto& [known, strategy] : kStrategies) {
    if (known == name) return strategy;
  }
  refuse({}, "unknown strategy '{}'; the strategies are {}", name, join(strategy_names()));
}

}  // namespace ferry::detail::tune
