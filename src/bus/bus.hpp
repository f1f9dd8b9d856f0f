// The way between the host and a device. Everything crosses in slabs, and in the narrowest type that it has.
#pragma once

#include "bus/gpu_converter.hpp"
#include "bus/gpu_decoder.hpp"
#include "bus/slab_ring.hpp"
#include "device/timeline.hpp"
#include "io/source.hpp"

namespace ferry::detail {

/// A stream, and what it needs to copy arrays of any size. One thread at a time may use it. The host reads or takes one
/// slab while the device copies another. On a device that shares the host's memory, no slab is needed. After a call has
/// thrown, it may only be destroyed.
class Bus {
 public:
  /// Gets `part` of a download, in the buffer that holds `data_box`. It must not use the bus.
  using Take = std::function<void(const Box& part, const std::byte* data, const Box& data_box)>;
  /// Gives the trace's label for a stage, such as "copy in", and so many bytes.
  using Labeller = std::function<trace::Label(std::string_view stage, std::size_t bytes)>;

  /// A source, and the device's buffer for it.
  struct Destination {
    const Source* source;
    std::byte* to;
  };
  struct Seconds {
    double reading = 0;
    double copying_in = 0;
    double copying_out = 0;
  };

  Bus(Device& device, KernelCache& kernel_cache, const BusSize& size);

  [[nodiscard]] Stream& stream() const { return *stream_; }
  [[nodiscard]] Timeline& timeline() { return timeline_; }

  /// Brings `box` of `source` to its place in the device's buffer `to`, which holds `to_box`. The stream's later work
  /// sees it, but no step may use it before `check_uploads` or `finish`. `source` is borrowed until then.
  void upload(const Source& source, const Box& box, std::byte* to, const Box& to_box, const ReadContext& context,
              const Labeller& label = {});
  /// The same for arrays that are all made from the same stored values, which then cross once.
  void upload(std::span<const Destination> all, const Box& box, const Box& to_box, const ReadContext& context,
              const Labeller& label = {});
  /// From the host's memory, which need not be pinned and is free again at once.
  void upload(const std::byte* from, std::size_t bytes, std::byte* to);
  /// Throws what reading on the host would have thrown. It waits only if the device may have found such a fault.
  void check_uploads();

  /// Brings `box` from the device's buffer `from`, which holds `from_box`, after the stream's earlier work. `take` gets
  /// it in parts, during this or a later call and at the latest in `finish`. The parts are cut only at multiples of
  /// `unit`, or anywhere if that is empty. One that is wider than a slab is put together on the host.
  void download(const std::byte* from, const Box& from_box, const Box& box, DType type, const Shape& unit,
                const Take& take, const Labeller& label = {});
  /// The same, into the host's buffer `to`, which holds `to_box` and need not be pinned. It is there after `finish`.
  void download(const std::byte* from, const Box& from_box, const Box& box, DType type, std::byte* to,
                const Box& to_box);
  /// The same on a GPU, which converts it first. A part that it leaves to the host goes unconverted to `take_doubted`,
  /// so `from` must stay as it is until `finish`.
  void download(const std::byte* from, const Box& from_box, const Box& box, const Conversion& conversion,
                const Shape& unit, const Take& take, const Take& take_doubted, const Labeller& label = {});

  /// Takes the staging buffer that its size has now, and not when it is first needed.
  void reserve() {
    if (size_.staging_bytes > 0) staging(size_.staging_bytes);
  }
  /// Waits for the stream, checks the uploads and completes the downloads.
  void finish();
  /// After `finish`: gives its pinned memory back until it is needed again.
  void release() { ring_.release(); }

  /// Since the last call.
  Seconds take_seconds() { return std::exchange(seconds_, {}); }

 private:
  struct Upload;
  using Doubt = unsigned;  // The word that the conversion's kernel sets.

  void upload_stored(const Upload& upload, const Box& box, DType type);
  void upload_as_it_is(const Upload& upload, const Destination& one, const Box& box);
  /// Reads slab after slab, and calls `place` to enqueue the work that takes each from pinned memory.
  void send(const Upload& upload, const Source& source, const Box& box,
            const std::function<void(const std::byte* pinned, const Box& slab)>& place);
  void read(const Upload& upload, const Source& source, const Box& box, std::byte* to);
  void copy_in(const Labeller& label, std::byte* to, const std::byte* pinned, std::size_t bytes);
  /// False if the host must decode it.
  bool decode(const Upload& upload, const Source& values, const Box& slab);
  /// Of stored values that are in the staging buffer.
  void convert(const Upload& upload, const Box& slab);

  /// `done` gets the part dense, and whether the device has doubted any of it.
  void fetch(const std::byte* from, const Box& from_box, const Box& part, const Conversion& conversion,
             const Labeller& label, const std::function<void(const std::byte*, bool)>& done);

  std::byte* staging(std::size_t bytes);
  const GpuConverter& converter();
  /// One word for uploads, and one for downloads.
  std::byte* doubts();
  static trace::Label labelled(const Labeller& label, std::string_view stage, std::size_t bytes);

  Device& device_;
  KernelCache& kernel_cache_;
  BusSize size_;
  SlabRing ring_;
  Buffer staging_;
  Buffer doubts_;
  std::optional<GpuConverter> converter_;
  std::optional<GpuDecoder> decoder_;
  bool has_decoded_ = false;                         // Since the last check.
  std::vector<std::function<void()>> host_uploads_;  // What to do if the device has doubted an upload.
  std::vector<std::function<void()>> host_downloads_;
  Seconds seconds_;
  std::unique_ptr<Stream> stream_;  // After the buffers, so that it drains before they go.
  Timeline timeline_;
};

}  // namespace ferry::detail
