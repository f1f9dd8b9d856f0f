// The bus, from the host to the device.
#include <cstring>

#include "bus/bus.hpp"
#include "bus/bus_uploader.hpp"
#include "io/selection.hpp"
#include "io/slabs.hpp"
#include "io/stored_form.hpp"
#include "system/stopwatch.hpp"

namespace ferry::detail {
namespace {

void for_each_slab_of(const Source& source, const Box& box, std::size_t bytes,
                      const std::function<void(const Box&)>& visit) {
  for_each_slab(
      box, static_cast<Index>(bytes / size_of(source.info().type)),
      [&](std::size_t axis, Index index) { return source.chunk_at(axis, index); }, visit);
}

bool is_made_from(const Source& source, const Box& box, DType stored) {
  return std::ranges::all_of(stored_parts(source, box), [&](const StoredPart& part) {
    return part.conversion.from == stored && !part.conversion.follows_the_host;
  });
}

}  // namespace

struct Bus::Upload {
  std::span<const Destination> all;
  const Box& to_box;
  const ReadContext& context;
  const Labeller& label;
};

void Bus::upload(const Source& source, const Box& box, std::byte* to, const Box& to_box, const ReadContext& context,
                 const Labeller& label) {
  if (box.empty()) return;
  const std::array one{Destination{&source, to}};
  const Upload upload{one, to_box, context, label};
  if (device_.shares_host_memory()) {
    const Stopwatch stopwatch;
    read_into(source, box, box, to, to_box, context);
    seconds_.reading += stopwatch.seconds();
    return;
  }
  if (const CardSource* held = CardSource::of(source)) {
    BusUploader uploader(*this, context, label);
    return held->copy_to(uploader, box, to, to_box);
  }
  const std::size_t width = size_of(source.info().type);
  if (const std::optional<Element> value = source.constant_value()) {
    const Runs runs(box, to_box, box, width);
    if (runs.loops.empty()) return stream_->fill(to + runs.to, box.count(), *value, width);
    return for_each_slab_of(source, box, size_.slab_bytes, [&](const Box& slab) {
      stream_->fill(staging(slab.count() * width), slab.count(), *value, width);
      stream_->copy(to, staging_.get(), Runs(slab, to_box, slab, width));
    });
  }
  // Files with packings of their own still share a read and a copy, if they have one type.
  const std::vector<StoredPart> parts = stored_parts(source, box);
  const DType type = parts.front().conversion.from;
  if (std::ranges::all_of(parts, [&](const StoredPart& part) { return part.conversion.from == type; }))
    return upload_stored(upload, box, type);
  for (const StoredPart& part : parts) upload_stored(upload, part.box, part.conversion.from);
}

void Bus::upload(std::span<const Destination> all, const Box& box, const Box& to_box, const ReadContext& context,
                 const Labeller& label) {
  const auto one_by_one = [&](const Box& part) {
    for (const Destination& each : all) upload(*each.source, part, each.to, to_box, context, label);
  };
  const auto is_cached = [](const Destination& each) { return CardSource::of(*each.source) != nullptr; };
  if (all.size() == 1 || box.empty() || device_.shares_host_memory() || std::ranges::any_of(all, is_cached))
    return one_by_one(box);
  // Only a source with a form is known to be over what is stored. Another may be a copy that is kept elsewhere.
  std::vector<Destination> sorted(all.begin(), all.end());
  std::ranges::stable_partition(sorted, [](const Destination& each) { return each.source->stored_form() != nullptr; });
  if (sorted.front().source->stored_form() == nullptr) return one_by_one(box);
  const auto share = [&](const Box& part, DType type) {
    if (!std::ranges::all_of(all, [&](const Destination& each) { return is_made_from(*each.source, part, type); }))
      return false;
    upload_stored({sorted, to_box, context, label}, part, type);
    return true;
  };
  const std::vector<StoredPart> parts = stored_parts(*sorted.front().source, box);
  if (share(box, parts.front().conversion.from)) return;
  for (const StoredPart& part : parts) {
    if (!share(part.box, part.conversion.from)) one_by_one(part.box);
  }
}

void Bus::upload(const std::byte* from, std::size_t bytes, std::byte* to) {
  for (std::size_t done = 0; done < bytes; done += size_.slab_bytes) {
    const std::size_t length = std::min(size_.slab_bytes, bytes - done);
    std::byte* const pinned = ring_.room(length);
    std::memcpy(pinned, from + done, length);
    ring_.transfer(*stream_, seconds_.copying_in, [&] { stream_->copy_in(to + done, pinned, length); });
  }
}

// A conversion that does not widen stays on the host, unless the GPU decodes what it starts from.
void Bus::upload_stored(const Upload& upload, const Box& box, DType type) {
  const Destination& first = upload.all.front();
  const StoredForm* form = first.source->stored_form();
  const Source& values = form != nullptr ? *form->values.at(type) : *first.source;
  const auto through_the_host = [&](const Box& part) {
    if (upload.all.size() == 1 && size_of(type) >= size_of(first.source->info().type))
      return upload_as_it_is(upload, first, part);
    send(upload, values, part, [&](const std::byte* pinned, const Box& slab) {
      const std::size_t bytes = slab.count() * size_of(type);
      copy_in(upload.label, staging(bytes), pinned, bytes);
      convert(upload, slab);
    });
  };
  if (size_.encoded_bytes == 0 || !values.info().is_lz4) return through_the_host(box);
  for_each_slab_of(values, box, decodable_bytes(size_.encoded_bytes), [&](const Box& slab) {
    if (!decode(upload, values, slab)) through_the_host(slab);
  });
}

void Bus::upload_as_it_is(const Upload& upload, const Destination& one, const Box& box) {
  const std::size_t width = size_of(one.source->info().type);
  send(upload, *one.source, box, [&](const std::byte* pinned, const Box& slab) {
    const Runs runs(slab, upload.to_box, slab, width);
    const std::size_t bytes = slab.count() * width;
    copy_in(upload.label, runs.loops.empty() ? one.to + runs.to : staging(bytes), pinned, bytes);
    if (!runs.loops.empty()) stream_->copy(one.to, staging_.get(), runs);
  });
}

void Bus::send(const Upload& upload, const Source& source, const Box& box,
               const std::function<void(const std::byte*, const Box&)>& place) {
  const std::size_t width = size_of(source.info().type);
  for_each_slab_of(source, box, size_.slab_bytes, [&](const Box& part) {
    // A chunk that is wider than a slab is still decoded once, and the first read does not wait for pinning.
    Bytes whole;
    if (ring_.start_pinning() || part.count() * width > size_.slab_bytes) {
      whole = Bytes(part.count() * width);
      read(upload, source, part, whole.data());
    }
    for_each_slab(part, static_cast<Index>(size_.slab_bytes / width), chunks_of({}), [&](const Box& slab) {
      std::byte* const pinned = ring_.room(slab.count() * width);
      whole.size() > 0 ? copy_overlap(pinned, slab, whole.data(), part, width) : read(upload, source, slab, pinned);
      ring_.transfer(*stream_, seconds_.copying_in, [&] { place(pinned, slab); });
    });
  });
}

void Bus::read(const Upload& upload, const Source& source, const Box& box, std::byte* to) {
  const trace::Span span([&] { return labelled(upload.label, "read", box.count() * size_of(source.info().type)); });
  const Stopwatch stopwatch;
  source.read(box, to, upload.context);
  seconds_.reading += stopwatch.seconds();
}

void Bus::copy_in(const Labeller& label, std::byte* to, const std::byte* pinned, std::size_t bytes) {
  timeline_.span([&] { return labelled(label, "copy in", bytes); }, [&] { stream_->copy_in(to, pinned, bytes); });
}

bool Bus::decode(const Upload& upload, const Source& values, const Box& slab) {
  const std::size_t width = size_of(values.info().type);
  const std::size_t bytes = slab.count() * width;
  if (bytes > size_.slab_bytes) return false;
  std::byte* const pinned = ring_.room(size_.encoded_bytes);
  std::optional<EncodedUpload> read;
  {
    const trace::Span span([&] { return labelled(upload.label, "read", bytes); });
    const Stopwatch stopwatch;
    read = EncodedUpload::read(values, slab, size_, pinned);
    seconds_.reading += stopwatch.seconds();
  }
  ring_.keep(pinned, read ? read->bytes() : 0);
  if (!read) return false;
  const EncodedUpload& encoded = *read;
  const GpuDecoder& decoder = decoder_ ? *decoder_ : decoder_.emplace(size_, device_, kernel_cache_);
  const Destination& first = upload.all.front();
  const Runs runs(slab, upload.to_box, slab, width);
  const bool is_converted = &values != first.source;
  const auto enqueue = [&] {
    copy_in(upload.label, decoder.encoded(), pinned, encoded.bytes());
    std::byte* const to = is_converted || !runs.loops.empty() ? staging(bytes) : first.to + runs.to;
    timeline_.span([&] { return labelled(upload.label, "decode", bytes); },
                   [&] { decoder.decode(*stream_, encoded, to); });
    if (is_converted) convert(upload, slab);
    if (!is_converted && !runs.loops.empty()) stream_->copy(first.to, to, runs);
  };
  ring_.transfer(*stream_, seconds_.copying_in, enqueue, [encoded] { encoded.check(); });
  return has_decoded_ = true;
}

void Bus::convert(const Upload& upload, const Box& slab) {
  for (const Destination& each : upload.all) {
    for (const StoredPart& part : stored_parts(*each.source, slab)) {
      const DType type = part.conversion.type();
      if (part.conversion.steps.empty()) {
        stream_->copy(each.to, staging_.get(), Runs(part.box, upload.to_box, slab, size_of(type)));
        continue;
      }
      if (part.conversion.may_doubt()) {
        if (host_uploads_.empty()) stream_->fill(doubts(), 1, {}, sizeof(Doubt));
        host_uploads_.emplace_back([this, each, box = part.box, to_box = upload.to_box, context = upload.context] {
          upload_as_it_is({{}, to_box, context, {}}, each, box);
        });
      }
      timeline_.span([&] { return labelled(upload.label, "convert", part.box.count() * size_of(type)); },
                     [&] {
                       converter().convert(*stream_, part.conversion, each.to, staging_.get(),
                                           Runs(part.box, upload.to_box, slab, 1), doubts());
                     });
    }
  }
}

// No step may see what a damaged chunk or a refused value has left, which it might take for an index.
void Bus::check_uploads() {
  if (!std::exchange(has_decoded_, false) && host_uploads_.empty()) return;
  Doubt doubt = 0;
  std::byte* const pinned = host_uploads_.empty() ? nullptr : ring_.room(sizeof doubt);
  if (pinned != nullptr) {
    ring_.transfer(*stream_, seconds_.copying_out, [&] { stream_->copy_out(pinned, doubts(), sizeof doubt); });
  }
  ring_.finish(*stream_);
  if (pinned != nullptr) std::memcpy(&doubt, pinned, sizeof doubt);
  // The source knows which value it is, and whether that is a fault.
  for (const auto& upload : std::exchange(host_uploads_, {})) {
    if (doubt != 0) upload();
  }
}

}  // namespace ferry::detail
