// What keeps a GPU fed, once a pass has its tiles. None of it changes a result.
#pragma once

#include "plan/plan.hpp"

namespace ferry::detail {

/// For copying in, computing and copying out.
inline constexpr int kGpuEngines = 3;
/// One for each engine, and one that reads or writes meanwhile.
inline constexpr int kWorkersToFeedAGpu = kGpuEngines + 1;

/// The slots that a host step uses. On a GPU only these have a twin on the host, which is not pinned.
std::set<SlotId> slots_seen_by_the_host(const Program& program, const Pass& pass);

/// The slots that each tile loads, or else those that the rank shares. Those of one group are an input with missing
/// values, its integers and its mask, and take one upload.
std::vector<std::vector<SlotId>> upload_groups(const Program& program, const Pass& pass, bool are_shared);
/// The bytes of an element as it is stored.
double stored_width(const DatasetInfo& stored);
/// The bytes that cross for each element of a group. Joined files of several types give their mean.
double upload_width(const Program& program, const Pass& pass, const std::vector<SlotId>& group);
/// The same for a result.
std::size_t download_width(const Program& program, const Result& result);

/// The most that a rank pins.
std::size_t pinned_cap(const Machine& machine);
/// Of each of so many workers.
BusSize bus_of_workers(const Program& program, const Pass& pass, int workers, const Machine& machine);
/// For the arrays that the rank shares. It gives its slabs back before the workers take theirs.
BusSize bus_of_shared_arrays(const Program& program, const Pass& pass, const Machine& machine);

/// Makes room for decoding, and counts libraries' workspaces, as far as one worker fits.
void choose_gpu_buffers(const Program& program, Pass& pass, const Machine& machine);

/// What a GPU needs beside the slots: the buses, the host steps' twins, and the workspaces.
Footprint gpu_extras(const Program& program, const Pass& pass, int workers, const Machine& machine);
/// Of a pass that has its size.
std::size_t pinned_bytes(const Pass& pass);

}  // namespace ferry::detail
