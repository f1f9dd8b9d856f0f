// What the operating system gives this process.
#pragma once

#include <set>
#include <string>

namespace ferry::detail {

/// Logical processors, by the kernel's numbers.
using Cores = std::set<int>;

/// `0-3,8`.
std::string to_string(const Cores& cores);
Cores parse_cores(const std::string& list);

/// `AMD EPYC 7763 64-Core Processor`.
std::string processor_name();
Cores allowed_cores();
/// The cores on the same side of the machine as a PCI device; none if that is unknown.
Cores cores_near(const std::string& bus_id);
/// Whether `cores` are one physical core's, on a machine that has more.
bool is_one_core_of_many(const Cores& cores);
/// Keeps this thread, and those that it starts, on `cores`.
void bind_to(const Cores& cores);

/// How many cores' worth of time the process's control group may use, rounded up.
int core_quota();
/// The memory that the node has free, or the control group's limit if that is less.
std::size_t available_memory();

}  // namespace ferry::detail
