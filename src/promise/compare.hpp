#pragma once

#include <optional>
#include <string>
#include <vector>

#include "program/program.hpp"

namespace ferry::detail {

/// The relative difference that rounding explains. For a sum of many terms it is more.
double usual_tolerance(DType type, bool is_sum);

/// Integers must be equal.
bool differs(DType type, const std::vector<std::byte>& a, const std::vector<std::byte>& b, double tolerance);

/// The same in words, for two versions of an array or of its `part`; nothing if they agree.
std::optional<std::string> difference(const Array& array, const std::vector<std::byte>& uncut,
                                      const std::vector<std::byte>& cut, double tolerance,
                                      const std::optional<Box>& part = {});

/// The mean of the elements' differences, each on the scale of a tolerance and at most 1.
double mean_difference(DType type, const std::vector<std::byte>& a, const std::vector<std::byte>& b);

/// Whether they differ within `tolerance`, and often in either direction, as two orders of a long sum do.
bool is_like_noise(DType type, const std::vector<std::byte>& a, const std::vector<std::byte>& b, double tolerance);

/// How many large integers differ by 1, as two roundings of one result may. 0 if they differ in any other way.
Index count_off_by_one(DType type, const std::vector<std::byte>& a, const std::vector<std::byte>& b);

}  // namespace ferry::detail
