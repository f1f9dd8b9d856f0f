#include "verify/trial.hpp"

#include <cstring>

namespace ferry::detail {
namespace {

// As a float or a double, this byte repeated is a huge number, so a stray read shows in the result too.
constexpr std::byte kGuardByte{0x7b};

/// A part of an array between two guards, on the host and on the device.
class Guarded {
 public:
  Guarded(Device& device, const Array& array, const Box& largest) : element_bytes_(size_of(array.type)) {
    // Wide enough for an index that is a whole block out along the slowest dim.
    const Index layer = largest.empty() || largest.size.empty() ? 1 : volume(largest.size) / largest.size[0];
    guard_ = static_cast<std::size_t>(
        round_up(std::clamp<Index>(32 * layer * static_cast<Index>(element_bytes_), 65536, 1 << 24), 256));
    host_ = device.allocate_host((2 * guard_) + (largest.count() * element_bytes_));
    device_ = device.allocate((2 * guard_) + (largest.count() * element_bytes_));
  }

  /// Leaves room for `box`, for the caller to fill through `data`.
  void reset(const Box& box) {
    box_ = box;
    std::fill_n(host_.get(), total(), kGuardByte);
  }
  void upload(Stream& stream) const { stream.copy_in(device_.get(), host_.get(), total()); }
  /// A host function has written to the host's copy, guards included.
  void download(Stream& stream, bool host_is_newer) const {
    if (!host_is_newer) stream.copy_out(host_.get(), device_.get(), total());
  }

  [[nodiscard]] const Box& box() const { return box_; }
  [[nodiscard]] std::byte* data() const { return host_.get() + guard_; }
  [[nodiscard]] std::size_t bytes() const { return box_.count() * element_bytes_; }
  [[nodiscard]] Operand operand() const { return {device_.get() + guard_, data(), bytes(), true}; }

  /// Where the guards have been written, in words; empty if they have not.
  [[nodiscard]] std::string damage() const {
    const auto is_changed = [](std::byte byte) { return byte != kGuardByte; };
    const auto elements = [&](std::ptrdiff_t bytes) {
      return counted(ceil_div(bytes, static_cast<Index>(element_bytes_)), "element");
    };
    const auto after =
        std::find_if(std::reverse_iterator(host_.get() + total()), std::reverse_iterator(data() + bytes()), is_changed);
    if (after.base() != data() + bytes())
      return fmt::format("up to {} past its end", elements(after.base() - (data() + bytes())));
    const std::byte* before = std::find_if(host_.get(), data(), is_changed);
    return before == data() ? "" : fmt::format("up to {} before its start", elements(data() - before));
  }

 private:
  [[nodiscard]] std::size_t total() const { return (2 * guard_) + bytes(); }

  std::size_t element_bytes_;
  std::size_t guard_;
  Box box_;
  Buffer host_;
  Buffer device_;
};

class Trial {
 public:
  Trial(const Functions& functions, StepId id, const Tiling& tiling, const State& before)
      : model_(functions.model()),
        step_(model_.steps[id]),
        tiling_(tiling),
        before_(before),
        invoker_(functions, id),
        stream_(functions.device().make_stream()) {
    for (const auto& [arrays, extent] : {std::pair{&step_.tiled, Extent::kWide}, {&step_.whole, Extent::kWhole}}) {
      for (const ArrayId array : *arrays) {
        parts_.try_emplace({array, extent}, functions.device(), model_.arrays[array],
                           model_.arrays[array].box_in(tiling.largest_region(extent)));
      }
    }
    for (const ArrayId array : step_.scalars)
      std::memcpy(scalars_[array].bytes.data(), before[array].data(), before[array].size());
    for (const ArrayId array : step_.writes) after_[array] = before[array];
    for (const auto& [id, op] : step_.reduce) {
      const Array& array = model_.arrays[id];
      if (step_.covers.contains(id))
        fill_elements(after_[id].data(), Box::whole(array.shape).count(), identity_of(op, array.type),
                      size_of(array.type));
    }
  }

  std::map<ArrayId, std::vector<std::byte>> run() {
    for (Index tile = 0; tile < tiling_.count(); ++tile) {
      load(tile);
      try {
        call(tile);
      } catch (const Error& error) {
        throw Finding(step_.spec.kernel.place,
                      fmt::format("{} failed on {}: {}", step_.label, where(tile), error.message()));
      }
      for (const auto& [key, part] : parts_) inspect(tile, key, part);
    }
    return std::move(after_);
  }

 private:
  using Key = std::pair<ArrayId, Extent>;

  [[nodiscard]] std::string where(Index tile) const {
    return (tiling_.axes.empty() ? "" : "the tile ") + describe_tile(model_, tiling_, tile);
  }

  void copy_before(ArrayId id, std::byte* to, const Box& box) const {
    copy_overlap(to, box, before_[id].data(), Box::whole(model_.arrays[id].shape), size_of(model_.arrays[id].type));
  }

  void load(Index tile) {
    for (auto& [key, part] : parts_) {
      const Array& array = model_.arrays[key.first];
      part.reset(array.box_in(tiling_.region(tile, key.second)));
      if (key.second == Extent::kWide && step_.reduce.contains(key.first)) {
        fill_elements(part.data(), part.box().count(), identity_of(step_.reduce.at(key.first), array.type),
                      size_of(array.type));
      } else {
        copy_before(key.first, part.data(), part.box());
      }
      part.upload(*stream_);
    }
  }

  static Key key_of(const Argument& argument) {
    return {argument.array, argument.form == Argument::Form::kWhole ? Extent::kWhole : Extent::kWide};
  }

  void call(Index tile) {
    std::vector<Operand> args;
    std::vector<Operand> constants;
    for (const Argument& argument : step_.args)
      args.push_back(argument.is_array() ? parts_.at(key_of(argument)).operand() : Operand{});
    constants.reserve(step_.constants.size());
    for (const ArrayId array : step_.constants) constants.push_back(parts_.at({array, Extent::kWide}).operand());
    invoker_.call(*stream_, tiling_.region(tile, Extent::kWide), scalars_, args, constants, true);
    for (const auto& entry : parts_) entry.second.download(*stream_, step_.is_host_function && !step_.takes_stream);
    stream_->finish();
  }

  void inspect(Index tile, const Key& key, const Guarded& part) {
    const auto [id, extent] = key;
    const Array& array = model_.arrays[id];
    const auto argument = std::find_if(step_.args.begin(), step_.args.end(),
                                       [&](const Argument& a) { return a.is_array() && key_of(a) == key; });
    if (argument == step_.args.end()) return;  // A constant.
    if (const std::string damage = part.damage(); !damage.empty()) {
      throw Finding(argument->expr.place, fmt::format("{} writes outside '{}' on {}: {}. Check each index against the "
                                                      "tile's lengths; 'threads' is rounded up to whole blocks",
                                                      step_.label, array.name(), where(tile), damage));
    }
    const Box whole = Box::whole(array.shape);
    if (extent == Extent::kWide && step_.reduce.contains(id)) {
      combine(step_.reduce.at(id), array.type, after_[id].data(), whole, part.data(), part.box());
    } else if (extent == Extent::kWide && step_.writes.contains(id)) {
      const Box core = array.box_in(tiling_.region(tile, Extent::kCore));
      copy_runs(after_[id].data(), part.data(), Runs(core, whole, part.box(), size_of(array.type)));
    } else if (!step_.may_clobber(*argument, model_.arrays)) {
      std::vector<std::byte> original(part.bytes());
      copy_before(id, original.data(), part.box());
      if (std::equal(original.begin(), original.end(), part.data())) return;
      throw Finding(
          argument->expr.place,
          fmt::format("{} changes '{}', which it has not declared that it writes. {}", step_.label, array.name(),
                      argument->parameter.is_const
                          ? "It takes it by a const pointer; remove the const, or the write"
                          : fmt::format("Add '{}' to 'writes', or remove the write", array.name())));
    }
  }

  const Model& model_;
  const Step& step_;
  const Tiling& tiling_;
  const State& before_;
  Invoker invoker_;
  Scalars scalars_;
  std::map<Key, Guarded> parts_;
  std::map<ArrayId, std::vector<std::byte>> after_;
  std::unique_ptr<Stream> stream_;
};

}  // namespace

std::map<ArrayId, std::vector<std::byte>> run_trial(const Functions& functions, StepId step, const Tiling& tiling,
                                                    const State& before) {
  return Trial(functions, step, tiling, before).run();
}

}  // namespace ferry::detail
