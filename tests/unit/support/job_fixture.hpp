// A job's text, bound and planned as `ferry check` does it, but with no file, compiler, device or rank.
#pragma once

#include <map>
#include <ostream>
#include <string>

#include "input/input.hpp"
#include "plan/plan.hpp"

namespace ferry::detail {

inline constexpr std::size_t kMebibyte = std::size_t{1} << 20U;

/// `memory` is as if given with --memory.
Machine cpu_machine(std::size_t memory = 1024 * kMebibyte, int ranks = 1, int workers = 2);
Machine gpu_machine(std::size_t memory = 1024 * kMebibyte, int ranks = 1, int workers = 2);

/// A dataset of zeros. It takes no memory, whatever its shape.
FoundDataset zeros(const Shape& shape, DType type = DType::kFloat32, const Shape& chunk = {});
/// A dataset of one axis.
FoundDataset holding(const std::vector<double>& values, DType type = DType::kFloat64);
/// Names an axis, and gives it coordinates.
FoundDataset with_coordinates(FoundDataset dataset, std::size_t axis, const std::string& dim, Coordinates coordinates);

/// What the user would be told. It is empty if nothing was refused.
struct Refusal {
  std::string place;    ///< As in `job.yaml:9:12`.
  std::string message;  ///< Without the place.

  [[nodiscard]] bool says(std::string_view part) const { return message.find(part) != std::string::npos; }
  friend std::ostream& operator<<(std::ostream& out, const Refusal& refusal) {
    return out << (refusal.message.empty() ? "nothing was refused" : refusal.place + ": " + refusal.message);
  }
};

struct PlannedJob {
  Program program;
  Plan plan;
};

///     const JobFixture job{"inputs: {x: {file: in.h5, dims: [n]}}\n...", {{"x", zeros({100})}}};
///     BOOST_TEST(job.refusal().says("unknown name 'm'"), job.refusal());
struct JobFixture {
  std::string yaml;  ///< Its file is called job.yaml.
  /// By name, if they are in the file in.h5. Otherwise as in `other.h5:x`.
  std::map<std::string, FoundDataset> datasets;
  /// The parameters of each kernel that it names, as the demangler spells them: `float*, float const*, int`.
  std::map<std::string, std::string> kernels;
  Machine machine = cpu_machine();

  /// Joined, sliced and lined up.
  [[nodiscard]] Inputs inputs() const;
  [[nodiscard]] Program program() const;
  [[nodiscard]] PlannedJob planned() const;
  /// From reading the text to planning. An error that is not bad input is thrown on.
  [[nodiscard]] Refusal refusal() const;
};

/// `text` with every `old` replaced. It throws if there is none.
std::string edited(std::string text, std::string_view old, std::string_view replacement);

}  // namespace ferry::detail
