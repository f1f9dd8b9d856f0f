#include "plan/duration.hpp"

#include <numeric>

#include "plan/estimate.hpp"
#include "plan/tile_sums.hpp"
#include "plan/view_origins.hpp"

namespace ferry::detail {
namespace {

// Nothing tells how well data compresses without reading it.
constexpr double kAssumedCompression = 2;
// The profile's rate for a tile that stays in the cache includes bringing it there. Steps that find it there are
// faster.
constexpr double kCacheOverCopy = 3;
constexpr double kPageBytes = 4096;

double as_double(auto count) { return static_cast<double>(count); }

// The dataset that a load of an input decodes.
const std::optional<DatasetInfo>& dataset_behind(const Program& program, ArrayId id) {
  const Array& array = program.arrays[id];
  return array.view && !array.view->bases.empty() ? dataset_behind(program, array.view->bases[0]) : array.stored;
}

double points_in_tiles(const Program& program, const Tiling& tiling, const Dims& dims, Extent extent) {
  return as_double(TileSums({.dims = dims, .shape = program.shape_of(dims)}, tiling, extent).elements());
}

/// Turns a pass's work into the times of its stages. All ranks' work is counted together, and divided at the end.
class PassTimer {
 public:
  PassTimer(const Program& program, const Machine& machine, int threads, const PassTraffic& moved)
      : program_(program),
        machine_(machine),
        profile_(*machine.nominal.profile),
        moved_(moved),
        pass_(moved.pass),
        tiles_(std::max(1.0, as_double(pass_.tiling.count()))),
        ranks_(std::min(tiles_, as_double(machine.ranks))),
        cores_(ranks_ * threads),
        work_(estimate_of(program, pass_, machine).work) {}

  Duration time() {
    count_files();
    count_kernels();
    const Traffic& traffic = moved_.traffic;
    work_.network_bytes = as_double(traffic.between_ranks);
    // A GPU copies in both directions at once.
    work_.to_device_bytes = std::max(as_double(traffic.to_device) - saved_on_bus_, as_double(traffic.from_device));
    work_.from_device_bytes = 0;
    const StageSeconds alone = seconds_by_stage(work_, profile_);
    const double devices = machine_.is_gpu ? ranks_ : cores_;
    const double storage_on_cores = (alone.storage + alone.host) / cores_;
    const double on_link = std::max(work_.read_bytes / profile_.storage.rank_read_rate,
                                    work_.written_bytes / profile_.storage.rank_write_rate) /
                           ranks_;
    const double storage = std::max(storage_on_cores, on_link);
    const double decoding = (alone.decoding + compressing_) / cores_;
    const double kernels = kernel_seconds() / devices;

    Duration duration{.busy = {storage, decoding, alone.bus / ranks_, kernels, alone.network / ranks_},
                      .compressing = compressing_ / cores_,
                      .float64 = work_.float64_operations / profile_.device.float64_rate / devices};
    const double in_scratch = as_double(traffic.scratch) + as_double(moved_.read_from_scratch);
    if (in_scratch > 0) duration.in_scratch = storage * in_scratch / (work_.read_bytes + work_.written_bytes);
    // Stages that need the same cores add up. The others overlap, as far as there are tiles under way together.
    const double on_cores = storage_on_cores + decoding + (machine_.is_gpu ? 0 : kernels);
    const auto slowest = std::ranges::max_element(duration.busy);
    const double overlapped = std::max(on_cores, *slowest);
    const double in_turn = std::accumulate(duration.busy.begin(), duration.busy.end(), 0.0);
    duration.seconds = overlapped + ((in_turn - overlapped) * (pass_.workers > 1 ? ranks_ / tiles_ : 1));
    duration.limited.at(static_cast<std::size_t>(slowest - duration.busy.begin())) = duration.seconds;
    if (2 * ranks_ <= machine_.ranks) duration.on_few_ranks = duration.seconds;
    return duration;
  }

 private:
  // The planner's count leaves out shared arrays, and takes every chunk for a compressed one.
  void count_files() {
    const MachineProfile::Decoding& rates = profile_.decoding;
    double in_chunks = 0;
    double decoded = 0;  // As so many bytes of the usual codec.
    double stored = 0;
    bool is_gathered = false;
    for (const auto& [id, count] : moved_.read_by_array) {
      const std::optional<DatasetInfo>& dataset = dataset_behind(program_, id);
      const double bytes = as_double(count);
      is_gathered = is_gathered || !strided_origin(program_, id);
      const bool is_compressed = dataset && !dataset->chunk.empty() && !dataset->has_plain_chunks;
      in_chunks += dataset && !dataset->chunk.empty() ? bytes : 0;
      stored += is_compressed ? bytes / kAssumedCompression : bytes;
      if (!dataset || !is_compressed) continue;
      if (dataset->is_lz4 && is_decoded_on_device(id)) {
        saved_on_bus_ += bytes - (bytes / kAssumedCompression);
      } else {
        decoded += dataset->is_lz4 ? bytes * rates.rate / rates.lz4_rate : bytes;
      }
    }
    // The planner expects the worst of places that the data decides: a chunk for each. Mostly they are in order.
    if (is_gathered) {
      work_.decoded_bytes = in_chunks;
      for (double* calls : {&work_.chunks, &work_.pieces, &work_.reads}) *calls = std::min(*calls, stored / kPageBytes);
    }
    const double again = in_chunks > 0 ? std::max(1.0, work_.decoded_bytes / in_chunks) : 1;
    work_.decoded_bytes = decoded * again;
    work_.read_bytes = stored + as_double(moved_.read_from_scratch);
    if (moved_.read_from_scratch > 0 && pass_.read_ahead.tiles > 0) work_.reads /= as_double(pass_.read_ahead.tiles);
    work_.written_bytes = as_double(moved_.traffic.scratch) + as_double(moved_.traffic.written);
    for (const Result& result : pass_.results) {
      const Array& array = program_.arrays[result.array];
      const Compression::Codec codec = array.spec.compression.codec;
      if (codec == Compression::Codec::kNone || std::ranges::count(result.storages, Storage::kOutput) == 0) continue;
      const double bytes = as_double(volume(array.shape)) * as_double(size_of(array.stored_type()));
      compressing_ += bytes / (codec == Compression::Codec::kLz4 ? rates.lz4_encoding_rate : rates.encoding_rate);
      work_.written_bytes = std::max(0.0, work_.written_bytes - (bytes - (bytes / kAssumedCompression)));
    }
  }

  // A kernel computes while it waits for its bytes, so only the slower of the two counts.
  [[nodiscard]] double kernel_seconds() const {
    const double moving =
        seconds({.cached_bytes = work_.cached_bytes / kCacheOverCopy, .memory_bytes = work_.memory_bytes}, profile_);
    const double computing = seconds(
        {.float32_operations = work_.float32_operations, .float64_operations = work_.float64_operations}, profile_);
    return seconds({.launches = work_.launches}, profile_) + std::max(moving, computing);
  }

  [[nodiscard]] bool is_decoded_on_device(ArrayId id) const {
    return machine_.decodes_on_device && std::ranges::any_of(pass_.slots, [&](const Slot& slot) {
             return slot.array == id && slot.encoded_bytes > 0;
           });
  }

  // Each step is taken to read or write each of its arrays once, also a user's.
  void count_kernels() {
    double& bytes = work_.memory_bytes > 0 ? work_.memory_bytes : work_.cached_bytes;
    bytes = 0;
    for (const Op& op : pass_.ops) {
      const auto* call = std::get_if<op::Invoke>(&op);
      if (call == nullptr || program_.steps[call->step].as<Copy>() != nullptr) continue;
      const Step& step = program_.steps[call->step];
      for (std::size_t i = 0; i < step.args.size(); ++i) {
        const ArrayArgument* argument = step.args[i].array();
        if (argument != nullptr && !argument->is_whole()) bytes += tiles_ * as_double(pass_.slots[call->args[i]].bytes);
      }
      const Arithmetic& arithmetic = step.arithmetic;
      if (arithmetic.float32 + arithmetic.float64 == 0) continue;
      const double points = points_in_tiles(program_, pass_.tiling, arithmetic.dims, call->extent);
      work_.float32_operations += points * arithmetic.float32;
      work_.float64_operations += points * arithmetic.float64;
    }
  }

  const Program& program_;
  const Machine& machine_;
  const MachineProfile& profile_;
  const PassTraffic& moved_;
  const Pass& pass_;
  double tiles_;
  double ranks_;  // Those that have tiles.
  double cores_;
  Work work_;
  double compressing_ = 0;  // Seconds of one core.
  double saved_on_bus_ = 0;
};

}  // namespace

void Duration::add(const Duration& other, double times) {
  for (const auto part :
       {&Duration::seconds, &Duration::compressing, &Duration::float64, &Duration::in_scratch, &Duration::on_few_ranks})
    this->*part += other.*part * times;
  for (std::size_t i = 0; i < busy.size(); ++i) {
    busy.at(i) += other.busy.at(i) * times;
    limited.at(i) += other.limited.at(i) * times;
  }
}

Limit Duration::limit() const { return static_cast<Limit>(std::ranges::max_element(limited) - limited.begin()); }

Duration duration_of(const Program& program, const Machine& machine, int threads, const PassTraffic& pass) {
  return PassTimer(program, machine, threads, pass).time();
}

}  // namespace ferry::detail
