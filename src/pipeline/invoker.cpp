#include "pipeline/invoker.hpp"

#include <cstring>

#include "bus/bus.hpp"
#include "core/checked.hpp"
#include "device/python_function.hpp"
#include "program/call.hpp"

namespace ferry::detail {

Invoker::Invoker(const LoadedProgram& loaded, StepId step, StreamCode* kept)
    : loaded_(loaded), id_(step), step_(loaded.program().steps[step]) {
  StreamCode own;
  StreamCode& code = kept != nullptr ? *kept : own;
  if (step_.as<LibraryCall>() != nullptr) routine_ = loaded.routine(step, code);
  if (!step_.is_kernel()) return;
  kernel_ = loaded.kernel(step, code);
  if (std::ranges::any_of(step_.args, &Argument::points_to_a_number)) {
    host_values_ = loaded.device().allocate_host(step_.args.size() * sizeof(Element));
    device_values_ = loaded.device().allocate(step_.args.size() * sizeof(Element));
  }
}

void Invoker::call(Stream& stream, const Region& region, const Scalars& scalars, const std::vector<SlotMemory>& args,
                   const std::vector<SlotMemory>& constants, bool in_order) const {
  if (step_.as<Copy>() != nullptr) return;
  if (loaded_.python_function(id_) != nullptr) return call_python(stream, region, scalars, args);
  Call call = evaluate_call(loaded_.program(), step_, region, &scalars);
  call.launch.in_order = in_order;
  const auto current = step_.is_kernel() ? nullptr : loaded_.device().make_current();
  if (routine_) {
    std::vector<std::byte*> arrays;
    std::vector<int> sizes;
    for (std::size_t i = 0; i < args.size(); ++i) {
      if (step_.args[i].array() != nullptr) arrays.push_back(args[i].device);
      if (step_.args[i].array() == nullptr)
        std::memcpy(&sizes.emplace_back(), call.values[i].bytes.data(), sizeof(int));
    }
    return routine_->run(stream, arrays, sizes);
  }
  if (device_values_) {
    std::memcpy(host_values_.get(), call.values.data(), call.values.size() * sizeof(Element));
    stream.copy_in(device_values_.get(), host_values_.get(), call.values.size() * sizeof(Element));
  }
  std::vector<void*> pointers(args.size());
  std::vector<void*> addresses(args.size());
  for (std::size_t i = 0; i < args.size(); ++i) {
    const Argument& argument = step_.args[i];
    if (argument.array() != nullptr) pointers[i] = step_.runs_on_host() ? args[i].host : args[i].device;
    if (argument.is_stream()) pointers[i] = stream.native();
    if (argument.points_to_a_number())
      pointers[i] = device_values_ ? device_values_.get() + (i * sizeof(Element)) : call.values[i].bytes.data();
    addresses[i] =
        argument.parameter.is_pointer ? static_cast<void*>(&pointers[i]) : static_cast<void*>(&call.values[i]);
    if (!argument.texture) continue;
    const unsigned long long object = load_texture(stream, i, region, args[i]);
    addresses[i] = std::memcpy(call.values[i].bytes.data(), &object, sizeof object);
  }
  if (step_.runs_on_host()) return call_on_host(stream, args, [&] { loaded_.host_function(id_).call(addresses); });
  if (!kernel_) return loaded_.host_function(id_).call(addresses);
  for (std::size_t i = 0; i < constants.size(); ++i)
    stream.copy(kernel_->constant(i).data(), constants[i].device, Runs(constants[i].bytes));
  stream.launch(*kernel_, call.launch, addresses);
}

unsigned long long Invoker::load_texture(Stream& stream, std::size_t index, const Region& region,
                                         const SlotMemory& slot) const {
  const Argument& argument = step_.args[index];
  const Array& array = loaded_.program().arrays[argument.array()->id];
  const Shape shape = argument.array()->is_whole() ? array.shape : array.box_in(region).size;
  if (volume(shape) == 0) return 0;
  auto& [made_for, texture] = textures_[index];
  if (made_for != shape) {
    if (texture) stream.finish();
    texture.reset();
    texture = loaded_.device().make_texture(texels_of(shape, checked(argument.texture)), array.type,
                                            checked(argument.texture));
    made_for = shape;
  }
  return texture->load(stream, slot.device);
}

void Invoker::call_python(Stream& stream, const Region& region, const Scalars& scalars,
                          const std::vector<SlotMemory>& args) const {
  const Program& program = loaded_.program();
  std::vector<PythonFunction::Argument> given;
  for (std::size_t i = 0; i < args.size(); ++i) {
    const ArrayArgument* argument = step_.args[i].array();
    if (argument == nullptr) {
      given.emplace_back(evaluate(std::get<Expr>(step_.args[i].value), scope_of(program, region, &scalars)));
      continue;
    }
    const Array& array = program.arrays[argument->id];
    given.emplace_back(TileArray{step_.runs_on_host() ? args[i].host : args[i].device,
                                 argument->is_whole() ? array.shape : array.box_in(region).size, array.type,
                                 argument->intent != Intent::kIn, array.name()});
  }
  const PythonFunction& function = *loaded_.python_function(id_);
  if (step_.runs_on_host()) return call_on_host(stream, args, [&] { function.call(given, std::nullopt); });
  const auto current = loaded_.device().make_current();
  function.call(given, GpuStream{loaded_.device().ordinal(), stream.native()});
}

void Invoker::call_on_host(Stream& stream, const std::vector<SlotMemory>& args,
                           const std::function<void()>& function) const {
  Bus* bus = nullptr;
  for (const SlotMemory& arg : args) {
    if (arg.host == arg.device || arg.host_is_current) continue;
    const Box all = Box::whole({static_cast<Index>(arg.bytes)});
    bus = arg.bus;
    bus != nullptr ? bus->download(arg.device, all, all, DType::kUint8, arg.host, all)
                   : stream.copy_out(arg.host, arg.device, arg.bytes);
  }
  bus != nullptr ? bus->finish() : stream.finish();
  function();
  for (std::size_t i = 0; i < args.size(); ++i) {
    const SlotMemory& arg = args[i];
    if (step_.args[i].array() == nullptr || step_.args[i].array()->intent == Intent::kIn || arg.host == arg.device)
      continue;
    arg.bus != nullptr ? arg.bus->upload(arg.host, arg.bytes, arg.device)
                       : stream.copy_in(arg.device, arg.host, arg.bytes);
  }
}

}  // namespace ferry::detail
