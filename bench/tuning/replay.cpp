// replay JOB COSTS BUDGET SEEDS: runs each strategy on the recorded costs of the job's space, and prints the best cost
// that it finds with each seed. COSTS is a CSV file with a column for each param, and then the cost.
#include <fmt/ranges.h>

#include <cmath>

#include "job/load.hpp"
#include "search/search.hpp"
#include "system/file.hpp"

int main(int argc, char** argv) {
  using namespace ferry::detail;  // NOLINT(google-build-using-namespace)
  if (argc != 5) return 2;
  const tune::Space space(*parse_job(read_job_file(argv[1]), argv[1]).kernels.at(0).tune);
  const Strings rows = split(read_file(argv[2]), "\r\n");
  const Strings names = split(rows.at(0), ",");
  std::map<Variant, double> recorded;
  for (auto row = rows.begin() + 1; row != rows.end(); ++row) {
    const Strings cells = split(*row, ",");
    Variant variant;
    for (std::size_t i = 0; i + 1 < cells.size(); ++i) variant[names.at(i)] = cells[i];
    recorded[variant] = std::stod(cells.back());
  }

  for (const std::string& strategy : tune::strategy_names()) {
    std::vector<double> bests(std::stoul(argv[4]), INFINITY);
    for (std::size_t seed = 0; seed < bests.size(); ++seed) {
      const auto look_up = [&](const std::vector<tune::Point>& points) {
        std::vector<double> costs;
        for (const tune::Point& point : points)
          bests[seed] = std::min(bests[seed], costs.emplace_back(recorded.at(space.variant(point))));
        return costs;
      };
      tune::Search(space, look_up, std::stoul(argv[3]), 1, seed).run(tune::strategy_named(strategy));
    }
    fmt::print("{} {}\n", strategy, fmt::join(bests, " "));
  }
}
