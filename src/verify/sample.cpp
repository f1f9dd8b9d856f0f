#include "verify/sample.hpp"

#include "io/selection.hpp"

namespace ferry::detail {
namespace {

struct Candidate {
  DimId dim;
  bool is_cut_everywhere;  // If not, some step sees less of it than it was written for.
  Index shortest;
};

std::vector<Follower> all_followers(const Program& program) {
  std::vector<Follower> followers;
  for (const Step& step : program.steps)
    followers.insert(followers.end(), step.followers.begin(), step.followers.end());
  return followers;
}

// An array that is passed whole may be indexed by data, so its dims stay. A follower shrinks with its leader.
std::vector<Candidate> candidates(const Program& program) {
  const std::vector<Follower> followers = all_followers(program);
  std::vector<Candidate> all;
  for (DimId dim = 0; dim < program.dims.size(); ++dim) {
    Candidate candidate{dim, true, 16};
    bool is_split = false;
    bool must_stay = program.dims[dim].has_fixed_size ||
                     std::any_of(followers.begin(), followers.end(), [&](const Follower& f) { return f.dim == dim; });
    for (const Step& step : program.steps) {
      is_split = is_split || step.split.contains(dim);
      candidate.is_cut_everywhere =
          candidate.is_cut_everywhere && (step.split.contains(dim) || !step.dims.contains(dim));
      if (step.halo.contains(dim)) candidate.shortest = std::max(candidate.shortest, 8 * step.halo.at(dim));
      for (const ArrayId array : step.whole) must_stay = must_stay || program.arrays[array].has(dim);
    }
    if (is_split && !must_stay) all.push_back(candidate);
  }
  return all;
}

void halve(const Program& program, Box& region, DimId dim) {
  const Index length = round_up(region.size[dim] / 2, 4);  // So that a float4 is not cut.
  const Index cut = region.size[dim] - length;
  const auto shrink = [&](const auto& self, DimId which, Index by, int depth) -> void {
    region.start[which] += by / 8 * 4;
    region.size[which] -= by;
    std::set<DimId> moved;
    for (const Follower& f : all_followers(program)) {
      if (f.leader == which && depth < 8 && moved.insert(f.dim).second) self(self, f.dim, by * f.scale, depth + 1);
    }
  };
  shrink(shrink, dim, cut, 0);
}

// Dims that no array has count a byte for each point.
std::size_t weight(const Program& program, const Box& region) {
  std::size_t bytes = 0;
  for (const Array& array : program.arrays) bytes += array.box_in(region).count() * size_of(array.type);
  for (const Index length : region.size) bytes = std::max(bytes, static_cast<std::size_t>(length) * 16);
  return bytes;
}

}  // namespace

void shrink_to_sample(PreparedJob& prepared, std::size_t bytes, const Shape& least) {
  Program& program = prepared.program;
  Box region = program.everything();
  std::vector<Candidate> all = candidates(program);
  for (Candidate& candidate : all)
    candidate.shortest = std::max(candidate.shortest, least.empty() ? 0 : least[candidate.dim]);
  while (weight(program, region) > bytes) {
    const Candidate* best = nullptr;
    const auto merit = [&](const Candidate& c) { return std::pair(c.is_cut_everywhere, region.size[c.dim]); };
    for (const Candidate& candidate : all) {
      if (region.size[candidate.dim] >= 2 * candidate.shortest && (best == nullptr || merit(candidate) > merit(*best)))
        best = &candidate;
    }
    if (best == nullptr) break;
    halve(program, region, best->dim);
  }
  for (DimId dim = 0; dim < program.dims.size(); ++dim) program.dims[dim].size = region.size[dim];
  for (ArrayId id = 0; id < program.arrays.size(); ++id) {
    const Box box = program.arrays[id].box_in(region);
    program.arrays[id].shape = box.size;
    std::vector<Picks> window;
    for (std::size_t i = 0; i < box.size.size(); ++i) window.push_back({box.start[i], 1, box.size[i]});
    prepared.contents[id] = selected(prepared.contents[id], window);
  }
}

State read_sample(const PreparedJob& prepared, const Session& session) {
  std::size_t bytes = 0;
  for (const Array& array : prepared.program.arrays) bytes += array.bytes();
  if (bytes > session.machine().host_bytes / 4) {
    refuse({prepared.job.path},
           "the smallest sample of this job has {}, and trying steps on it takes four times that; raise --memory, or "
           "use smaller data",
           format_bytes(bytes));
  }
  ChunkCache no_chunks(0);
  State state;
  for (ArrayId id = 0; id < prepared.contents.size(); ++id) {
    const Array& array = prepared.program.arrays[id];
    prepared.contents[id]->read(Box::whole(array.shape), state.emplace_back(array.bytes()).data(),
                                {session.thread_pool(), no_chunks});
  }
  return state;
}

}  // namespace ferry::detail
