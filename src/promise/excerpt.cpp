#include "promise/excerpt.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <random>
#include <ranges>

#include "bus/bus.hpp"
#include "core/convert.hpp"
#include "io/source.hpp"

namespace ferry::detail {
namespace {

// In order, and without the step itself.
std::vector<StepId> steps_behind(const PassStart& start, StepId id) {
  const std::vector<Step>& steps = start.loaded.program().steps;
  std::set<ArrayId> wanted = steps[id].tiled;
  std::vector<StepId> found;
  for (auto earlier = std::make_reverse_iterator(std::ranges::find(start.pass.steps, id));
       earlier != start.pass.steps.rend(); ++earlier) {
    const Step& step = steps[*earlier];
    if (std::ranges::none_of(step.writes, [&](ArrayId array) { return wanted.contains(array); })) continue;
    wanted.insert(step.tiled.begin(), step.tiled.end());
    found.insert(found.begin(), *earlier);
  }
  return found;
}

// Any other array is the same for all pieces, and may be large, so it goes straight to the device.
bool is_held(const PassStart& start, const Step& step, ArrayId id) {
  return step.writes.contains(id) || std::ranges::any_of(start.loaded.program().arrays[id].dims, [&](DimId dim) {
           return start.cut.dims.contains(dim) ||
                  std::ranges::find(start.cut.followers, dim, &Follower::dim) != start.cut.followers.end();
         });
}

// With the halos that `steps` need for their results to be right in all of `region`.
Box widened(const PassStart& start, const std::vector<StepId>& steps, Box region) {
  for (const StepId id : steps) {
    for (const auto& [dim, halo] : start.loaded.program().steps[id].halo) {
      const Index width = round_up(halo, 4);  // So that a float4 is not cut.
      const Index end = std::min(start.reach[dim], region.start[dim] + region.size[dim] + width);
      region.start[dim] = std::max<Index>(0, region.start[dim] - width);
      region.size[dim] = end - region.start[dim];
    }
  }
  return start.followed(region);
}

void read_part(const PassStart& start, ArrayId id, const Box& box, std::byte* to) {
  ChunkCache no_chunks(0);
  if (!box.empty()) start.contents[id]->read(box, to, {start.thread_pool, no_chunks});
}

// Numbers from 0 to 1, which are harmless as positions too, in place of contents that are all alike.
void make_up(DType type, std::vector<std::byte>& data) {
  const std::size_t width = size_of(type);
  if (data.empty() || std::memcmp(data.data(), data.data() + width, data.size() - width) != 0) return;
  std::minstd_rand random;  // NOLINT(cert-msc51-cpp)
  std::vector<float> numbers(data.size() / width);
  for (float& number : numbers) {
    number = std::generate_canonical<float, 24>(random);
    if (!is_inexact(type)) number = std::round(number);
  }
  convert(data.data(), type, reinterpret_cast<const std::byte*>(numbers.data()), DType::kFloat32, numbers.size());
}

// Equal values stay equal. Whole numbers stay too, since they may be labels or positions.
template <class Float, class Bits>
void nudge_floats(std::byte* data, std::size_t bytes) {
  for (Float& value : std::span(reinterpret_cast<Float*>(data), bytes / sizeof(Float))) {
    const auto bits = std::bit_cast<Bits>(value);
    if (std::isfinite(value) && value != std::trunc(value) && std::popcount(bits) % 2 == 0)
      value = std::bit_cast<Float>(bits + 1);
  }
}

void nudge(DType type, std::byte* data, std::size_t bytes) {
  if (type == DType::kFloat32 || type == DType::kComplex64) nudge_floats<float, std::uint32_t>(data, bytes);
  if (type == DType::kFloat64 || type == DType::kComplex128) nudge_floats<double, std::uint64_t>(data, bytes);
}

// Room on each side of a part, for a kernel whose last block overshoots, or that reads beyond a halo's outer edge.
std::size_t margin_bytes(const PassStart& start, const Step& step, const Array& array, const Box& box) {
  if (step.runs_on_host()) return 0;
  const Index layer = box.empty() || box.size.empty() ? 1 : volume(box.size) / box.size[0];
  const Index wanted = std::max<Index>(32 * layer, 4096) * static_cast<Index>(size_of(array.type));
  const auto room = static_cast<Index>(start.free_bytes / 16 / (step.args.size() + 1));
  return static_cast<std::size_t>(round_up(std::max<Index>(1, std::min({wanted, room, Index{1} << 20U})), 256));
}

}  // namespace

bool is_to_be_tested(const Step& step) {
  return step.spec() != nullptr &&
         step.spec()->verify.value_or(step.is_kernel() || step.spec()->origin == Origin::kPython);
}

Box PassStart::followed(Box region) const {
  const Program& program = loaded.program();
  for (const Follower& f : cut.followers) {
    if (!cut.dims.contains(f.leader)) continue;
    const Index end = region.start[f.leader] + region.size[f.leader];
    region.start[f.dim] = region.start[f.leader] * f.scale;
    region.size[f.dim] = (end == program.dims[f.leader].size ? program.dims[f.dim].size : (end * f.scale) + f.extra) -
                         region.start[f.dim];
  }
  return region;
}

// One step's buffers, and its calls.
class Excerpt::Runner {
 public:
  Runner(const PassStart& start, StepId id, const Box& region, const Arrays& held)
      : start_(start),
        arrays_(start.loaded.program().arrays),
        step_(start.loaded.program().steps[id]),
        region_(region),
        held_(held),
        invoker_(start.loaded, id),
        bus_(start.loaded.device(), start.loaded.kernel_cache(),
             {.slab_bytes =
                  std::clamp<std::size_t>(std::bit_floor(start.free_bytes / 16), 256, std::size_t{1} << 20U)}) {
    for (const ArrayId array : step_.scalars) read_part(start, array, {}, scalars_[array].bytes.data());
    for (const Argument& argument : step_.args) {
      if (const ArrayArgument* array = argument.array())
        add_part(array->id, array->is_whole()).may_change |= !argument.parameter.is_const;
    }
    for (const ArrayId array : step_.constants) add_part(array, false);
  }

  Arrays run(const std::vector<Piece>& pieces, const Box& kept, bool is_nudged) {
    Arrays after;
    for (const ArrayId id : step_.writes) {
      const DType type = arrays_[id].type;
      const std::size_t count = arrays_[id].box_in(kept).count();
      after[id].resize(count * size_of(type));
      if (step_.reduce.contains(id))
        fill_elements(after[id].data(), count, step_.reduce.at(id)->identity(type), size_of(type));
    }
    for (const Piece& piece : pieces) {
      start_.cancel.throw_if_requested();
      for (auto& [key, part] : parts_) load(key, part, piece.with_halo, is_nudged);
      try {
        call(piece.with_halo);
      } catch (const Error& error) {
        if (error.status() == Status::kStopped) throw;
        throw Error(Status::kFailed, step_.place,
                    fmt::format("{} failed on the tile {}: {}", step_.label, describe(piece.core), error.message()));
      }
      for (auto& [id, data] : after) {
        const Array& array = arrays_[id];
        const Part& part = parts_.at({id, false});
        const Box to = array.box_in(kept);
        if (step_.reduce.contains(id)) {
          step_.reduce.at(id)->combine(array.type, data.data(), to, part.memory.host, part.box);
        } else if (const Box core = intersect(to, array.box_in(piece.core)); !core.empty()) {
          copy_runs(data.data(), part.memory.host, Runs(core, to, part.box, size_of(array.type)));
        }
      }
    }
    return after;
  }

 private:
  using Key = std::pair<ArrayId, bool>;  // And whether it is passed whole.
  struct Part {
    Buffer host;
    Buffer device;  // Null if the step uses the host's.
    std::size_t margin = 0;
    SlotMemory memory;
    Box box;
    bool may_change = false;
    bool is_loaded = false;
  };

  [[nodiscard]] Box box_of(const Key& key, const Box& region) const {
    return key.second ? Box::whole(arrays_[key.first].shape) : arrays_[key.first].box_in(region);
  }

  Part& add_part(ArrayId id, bool is_whole) {
    Part& part = parts_[{id, is_whole}];
    if (part.host) return part;
    Device& device = start_.loaded.device();
    const Box box = box_of({id, is_whole}, region_);
    part.margin = margin_bytes(start_, step_, arrays_[id], box);
    const std::size_t bytes = std::max<std::size_t>(1, (box.count() * size_of(arrays_[id].type)) + (2 * part.margin));
    part.host = device.shares_host_memory() ? device.allocate(bytes)
                                            : Buffer(new std::byte[bytes], std::default_delete<std::byte[]>());
    if (!device.shares_host_memory() && !step_.runs_on_host()) part.device = device.allocate(bytes);
    part.memory = {(part.device ? part.device : part.host).get() + part.margin, part.host.get() + part.margin, 0, true};
    return part;
  }

  void load(const Key& key, Part& part, const Box& region, bool is_nudged) {
    const Array& array = arrays_[key.first];
    const auto held = key.second ? held_.end() : held_.find(key.first);
    if (held == held_.end() && part.is_loaded && !part.may_change) return;
    part.box = box_of(key, region);
    std::byte* data = part.memory.host;
    const std::size_t bytes = part.memory.bytes = part.box.count() * size_of(array.type);
    if (held == held_.end()) {
      read_part(start_, key.first, part.box, data);
    } else if (const auto reduce = step_.reduce.find(key.first); reduce != step_.reduce.end()) {
      fill_elements(data, part.box.count(), reduce->second->identity(array.type), size_of(array.type));
    } else {
      copy_overlap(data, part.box, held->second.data(), array.box_in(region_), size_of(array.type));
      if (is_nudged) nudge(array.type, data, bytes);
    }
    if (part.device) bus_.upload(data, bytes, part.memory.device);
    if (part.margin > 0 && !part.is_loaded) bus_.stream().fill(part.memory.device - part.margin, part.margin, {}, 1);
    if (part.margin > 0) bus_.stream().fill(part.memory.device + bytes, part.margin, {}, 1);
    part.is_loaded = true;
  }

  [[nodiscard]] std::string describe(const Box& region) const {
    Strings ranges;
    for (const DimId dim : start_.cut.dims) {
      ranges.push_back(fmt::format("{}={}:{}", start_.loaded.program().dims[dim].name, region.start[dim],
                                   region.start[dim] + region.size[dim]));
    }
    return join(ranges);
  }

  void call(const Box& region) {
    std::vector<SlotMemory> args;
    for (const Argument& argument : step_.args) {
      const ArrayArgument* array = argument.array();
      args.push_back(array == nullptr ? SlotMemory{} : parts_.at({array->id, array->is_whole()}).memory);
    }
    std::vector<SlotMemory> constants;
    for (const ArrayId id : step_.constants) constants.push_back(parts_.at({id, false}).memory);
    invoker_.call(bus_.stream(), region, scalars_, args, constants, start_.pass.fixed_order);
    for (const ArrayId id : step_.writes) {
      if (const Part& part = parts_.at({id, false}); part.device)
        bus_.download(part.memory.device, part.box, part.box, arrays_[id].type, part.memory.host, part.box);
    }
    bus_.finish();
  }

  const PassStart& start_;
  const std::vector<Array>& arrays_;
  const Step& step_;
  Box region_;
  const Arrays& held_;
  Scalars scalars_;
  std::map<Key, Part> parts_;
  Invoker invoker_;
  Bus bus_;  // Last, so that its stream drains before the rest goes.
};

std::size_t Excerpt::bytes_for(const PassStart& start, StepId id, const Box& region) {
  const Program& program = start.loaded.program();
  std::vector<StepId> steps = steps_behind(start, id);
  const Box wide = widened(start, steps, region);
  steps.push_back(id);
  std::map<ArrayId, std::size_t> held;
  std::size_t most = 0;
  for (const StepId each : steps) {
    const Step& step = program.steps[each];
    std::size_t own = 0;
    for (const ArrayId array_id : step.tiled) {
      const Array& array = program.arrays[array_id];
      const Box box = array.box_in(wide);
      const std::size_t bytes = box.count() * size_of(array.type);
      own += (step.writes.contains(array_id) ? 4 * bytes : bytes) + (2 * margin_bytes(start, step, array, box));
      if (is_held(start, step, array_id)) held[array_id] = bytes;
    }
    for (const ArrayId array : step.whole) own += program.arrays[array].bytes();
    most = std::max(most, own);
  }
  for (const auto& entry : held) most += entry.second;
  return most;
}

Excerpt::Excerpt(const PassStart& start, StepId id, Box region) : region_(std::move(region)) {
  const Program& program = start.loaded.program();
  const std::vector<StepId> earlier = steps_behind(start, id);
  const Box wide = widened(start, earlier, region_);
  Arrays held;
  const auto read_for = [&](const Step& step) {
    for (const ArrayId array : step.tiled) {
      if (held.contains(array) || !is_held(start, step, array)) continue;
      const Box box = program.arrays[array].box_in(wide);
      held[array].resize(box.count() * size_of(program.arrays[array].type));
      read_part(start, array, box, held[array].data());
    }
  };
  for (const StepId each : earlier) {
    const Step& step = program.steps[each];
    read_for(step);
    if (step.spec() != nullptr && !is_to_be_tested(step)) {  // It must see the job's own tiles alone.
      for (const ArrayId array : step.writes) make_up(program.arrays[array].type, held[array]);
      continue;
    }
    for (auto& [array, data] : Runner(start, each, wide, held).run({{wide, wide}}, wide, false))
      held[array] = std::move(data);
  }
  read_for(program.steps[id]);
  for (const ArrayId array_id : program.steps[id].tiled) {
    const auto whole = held.extract(array_id);
    if (!whole) continue;
    const Array& array = program.arrays[array_id];
    const Box box = array.box_in(region_);
    before_[array_id].resize(box.count() * size_of(array.type));
    copy_overlap(before_[array_id].data(), box, whole.mapped().data(), array.box_in(wide), size_of(array.type));
  }
  runner_ = std::make_unique<Runner>(start, id, region_, before_);
}

Excerpt::~Excerpt() = default;

Excerpt::Arrays Excerpt::run(const std::vector<Piece>& pieces, const Box& kept, bool is_nudged) {
  return runner_->run(pieces, kept, is_nudged);
}

}  // namespace ferry::detail
