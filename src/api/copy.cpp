// Copies and fills between any layouts and kinds of memory.
#include <algorithm>
#include <cstring>

#include "api/queue.hpp"
#include "compile/kernel_files.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kStagingBytes = std::size_t{8} << 20U;
constexpr std::size_t kKernelLoops = 4;

std::byte* start_of(const ferry::Array& array) { return static_cast<std::byte*>(array.data()); }

std::size_t bytes_in(const ferry::Array& array) {
  return static_cast<std::size_t>(array.size()) * array.type().bytes();
}

bool overlap(const ferry::Array& a, const ferry::Array& b) {
  const auto [a_low, a_high] = span_of(a.shape(), a.strides(), a.type().bytes());
  const auto [b_low, b_high] = span_of(b.shape(), b.strides(), b.type().bytes());
  return std::less()(start_of(a) + a_low, start_of(b) + b_high) &&
         std::less()(start_of(b) + b_low, start_of(a) + a_high);
}

}  // namespace

/// A copy as runs of bytes in nested loops. Unlike in Runs, a stride may be anything.
struct Queue::Strided {
  struct Loop {
    Index count, to, from;
  };

  std::byte* to;
  const std::byte* from;
  Index run;
  std::vector<Loop> loops;  // Innermost first.

  Strided(const ferry::Array& target, const ferry::Array& source)
      : to(start_of(target)), from(start_of(source)), run(static_cast<Index>(target.type().bytes())) {
    std::vector<Loop> axes;
    for (std::size_t i = 0; i < target.shape().size(); ++i) {
      if (target.shape()[i] > 1) axes.push_back({target.shape()[i], target.strides()[i], source.strides()[i]});
    }
    std::sort(axes.begin(), axes.end(), [](const Loop& a, const Loop& b) { return std::abs(a.to) < std::abs(b.to); });
    for (const Loop& axis : axes) {
      if (loops.empty() && axis.to == run && axis.from == run) {
        run *= axis.count;
      } else if (!loops.empty() && axis.to == loops.back().to * loops.back().count &&
                 axis.from == loops.back().from * loops.back().count) {
        loops.back().count *= axis.count;
      } else {
        loops.push_back(axis);
      }
    }
  }

  /// Calls `visit` for each turn of all but the `skip` innermost loops.
  template <class Visit>
  void for_each(std::size_t skip, const Visit& visit, std::size_t depth, Index to_at = 0, Index from_at = 0) const {
    if (depth <= skip) return visit(to + to_at, from + from_at);
    const Loop& loop = loops[depth - 1];
    for (Index i = 0; i < loop.count; ++i)
      for_each(skip, visit, depth - 1, to_at + (i * loop.to), from_at + (i * loop.from));
  }
};

void Queue::copy(const ferry::Array& to, const ferry::Array& from, const Where& where) {
  if (to.size() == 0) return;
  const Strided copy(to, from);
  const bool is_across = is_on_gpu(to) != is_on_gpu(from);
  if (is_across ? !copy.loops.empty() : overlap(to, from)) {  // Through a dense array, on a side that needs one.
    const bool on_gpu = is_on_gpu(from.is_dense(Order::kC) ? to : from);
    const ferry::Array dense =
        on_gpu ? temporary_on(device_, to.shape(), to.type()) : ferry::Array::host(to.shape(), to.type());
    this->copy(dense, from, where);
    return this->copy(to, dense, where);
  }
  keep(to);
  keep(from);
  submit(!is_across      ? "copy"
         : is_on_gpu(to) ? "copy in"
                         : "copy out",
         bytes_in(to), where, [&] {
           if (is_across) return copy_across(to, from, bytes_in(to));
           if (is_on_gpu(to)) return copy_on_gpu(copy);
           on_host([copy] {
             copy.for_each(
                 0, [&](std::byte* a, const std::byte* b) { std::memcpy(a, b, static_cast<std::size_t>(copy.run)); },
                 copy.loops.size());
           });
         });
}

// The driver would copy other than pinned memory during the call, so that goes piece by piece through a pinned buffer.
void Queue::copy_across(const ferry::Array& to, const ferry::Array& from, std::size_t bytes) {
  const bool is_in = is_on_gpu(to);
  const auto device = (is_in ? from : to).buffer().device();
  if (device && device->info().is_gpu) {
    return is_in ? stream_->copy_in(start_of(to), start_of(from), bytes)
                 : stream_->copy_out(start_of(to), start_of(from), bytes);
  }
  if (!staging_) staging_ = state_of(device_).device->allocate_host(kStagingBytes);
  for (std::size_t at = 0; at < bytes; at += kStagingBytes) {
    const std::size_t length = std::min(kStagingBytes, bytes - at);
    if (!is_in) stream_->copy_out(staging_.get(), start_of(from) + at, length);
    on_host([a = is_in ? staging_.get() : start_of(to) + at, b = is_in ? start_of(from) + at : staging_.get(), length] {
      std::memcpy(a, b, length);
    });
    if (is_in) stream_->copy_in(start_of(to) + at, staging_.get(), length);
  }
}

void Queue::copy_on_gpu(const Strided& copy) {
  if (copy.loops.empty()) return stream_->copy(copy.to, copy.from, Runs(static_cast<std::size_t>(copy.run)));
  auto all =
      static_cast<Index>(reinterpret_cast<std::uintptr_t>(copy.to) | reinterpret_cast<std::uintptr_t>(copy.from)) |
      copy.run;
  for (const Strided::Loop& loop : copy.loops) all |= loop.to | loop.from;
  const Index unit = all % 8 == 0 ? 8 : all % 4 == 0 ? 4 : 1;
  Strided words = copy;
  if (copy.run > unit) words.loops.insert(words.loops.begin(), {copy.run / unit, unit, unit});
  words.loops.resize(std::max(words.loops.size(), kKernelLoops), {1, 0, 0});

  DeviceState& state = state_of(device_);
  const std::string word = unit == 8 ? "long long" : unit == 4 ? "int" : "char";
  const auto kernel = state.kernel_cache.load(
      "fx::copy_strided<" + word + ">", with_kernel_files("#include \"kernels/copy_strided.cuh\""), *state.device);
  keep(kernel);
  Index count = 1;
  for (std::size_t i = 0; i < kKernelLoops; ++i) count *= words.loops[i].count;
  const auto launch = [&](std::byte* to, const std::byte* from) {
    std::vector<void*> args{static_cast<void*>(&to), static_cast<void*>(&from), &count};
    for (std::size_t i = 0; i < kKernelLoops; ++i)
      args.insert(args.end(), {&words.loops[i].count, &words.loops[i].to, &words.loops[i].from});
    stream_->launch(*kernel, {{std::min<Index>(count, 1 << 22), 1, 1}}, args);
  };
  words.for_each(kKernelLoops, launch, words.loops.size());
}

// They load several elements at a time.
ferry::Array Queue::for_kernels(const ferry::Array& array, const Where& where) {
  if (kernels_reach(array) && array.is_dense(Order::kC) && reinterpret_cast<std::uintptr_t>(array.data()) % 16 == 0)
    return array;
  const ferry::Array dense = temporary_on(device_, array.shape(), array.type());
  copy(dense, array, where);
  return dense;
}

void Queue::fill(const ferry::Array& to, const Element& value, const Where& where) {
  if (to.size() == 0) return;
  if (!is_aligned(to) || !(to.is_dense(Order::kC) || to.is_dense(Order::kFortran))) {
    const ferry::Array one = is_on_gpu(to) ? temporary_on(device_, {}, to.type()) : ferry::Array::host({}, to.type());
    fill(one, value, where);
    return copy(to, {one.buffer(), to.shape(), to.type(), Shape(to.shape().size()), 0}, where);
  }
  keep(to);
  submit("fill", bytes_in(to), where, [&, count = static_cast<std::size_t>(to.size()), width = to.type().bytes()] {
    if (is_on_gpu(to)) return stream_->fill(start_of(to), count, value, width);
    on_host([data = start_of(to), count, value, width] { fill_elements(data, count, value, width); });
  });
}

}  // namespace ferry::detail
