#include "bus/gpu_converter.hpp"

#include "compile/kernel_files.hpp"
#include "compile/locate.hpp"

namespace ferry::detail {

GpuConverter::GpuConverter(Device& device, KernelCache& kernel_cache) {
  Request request =
      request_for_text("fx::conversion::convert", with_kernel_files("#include \"kernels/convert.cuh\"\n"));
  request.flags = {"--fmad=false"};  // The host rounds a product before it adds to it.
  kernel_ = kernel_cache.load(kernel_cache.build(request, device.target()), device);
}

void GpuConverter::convert(Stream& stream, const Conversion& conversion, std::byte* to, const std::byte* from,
                           const Runs& runs, std::byte* doubt) const {
  constexpr Index kElementsOfAThread = 8;
  std::array<Runs::Loop, 3> loops{{{1, 0, 0}, {1, 0, 0}, {1, 0, 0}}};
  const std::size_t inner = std::min(loops.size(), runs.loops.size());
  std::copy_n(runs.loops.begin(), inner, loops.begin());
  const auto narrow = [](auto value) { return static_cast<unsigned>(value); };
  const unsigned count = narrow(runs.bytes * loops[0].count * loops[1].count * loops[2].count);

  std::array<std::uint64_t, fx::conversion::kMostSteps / 8> steps{};
  for (std::size_t i = 0; i < conversion.steps.size(); ++i) {
    const auto [step, type] = conversion.steps[i];
    steps.at(i / 8) |= std::uint64_t{(narrow(step) << 4U) | narrow(type)} << (8 * (i % 8));
  }
  const Conversion::Marks marks = conversion.marks.value_or(Conversion::Marks{});
  std::array<std::uint64_t, fx::conversion::kMostMarks> m{};
  std::ranges::copy(marks.values, m.begin());
  const std::pair<double, double> scaling = conversion.scale_and_offset.value_or(std::pair(1.0, 0.0));

  const auto launch = [&](auto... values) {
    std::array addresses{static_cast<void*>(&values)...};
    const Index blocks = ceil_div(count, kElementsOfAThread * fx::conversion::kThreads);
    stream.launch(*kernel_, {{blocks, 1, 1}, true, Dim3{fx::conversion::kThreads, 1, 1}}, addresses);
  };
  runs.for_each(
      [&](std::size_t to_at, std::size_t from_at) {
        launch(to + (to_at * size_of(conversion.type())), from + (from_at * size_of(conversion.from)), doubt, count,
               narrow(runs.bytes), narrow(loops[0].count), loops[0].to_stride, loops[0].from_stride,
               narrow(loops[1].count), loops[1].to_stride, loops[1].from_stride, loops[2].to_stride,
               loops[2].from_stride, narrow(conversion.from), steps[0], steps[1], scaling.first, scaling.second,
               conversion.factor.value_or(1), marks.least, marks.most, narrow(marks.values.size()), m[0], m[1], m[2],
               m[3], m[4], m[5], m[6], m[7]);
      },
      inner);
}

}  // namespace ferry::detail
