// Stream::invoke: checking the arguments, and bringing arrays to where the function needs them.
#include "api/queue.hpp"

#include <cstring>
#include "core/checked.hpp"
#include "program/argument_rules.hpp"

namespace ferry {
namespace detail {
namespace {

using Arguments = std::vector<ferry::Stream::Argument>;

Launch launch_of(const KernelState& kernel, const ferry::Launch& given) {
  const int extents = int{given.threads.lengths.has_value()} + int{given.grid.lengths.has_value()};
  if (kernel.host_function) {
    if (extents > 0 || given.block.lengths || given.shared_bytes > 0)
      refuse({}, "{} is a host function, and takes an empty launch", kernel.name);
    return {};
  }
  if (extents != 1) refuse({}, "a launch of {} needs either 'threads' or 'grid'", kernel.name);
  const Launch launch{given.threads.lengths.value_or(given.grid.lengths.value_or(Dim3{})),
                      given.grid.lengths.has_value(), given.block.lengths,
                      static_cast<Index>(std::min<std::size_t>(given.shared_bytes, kMaxSharedBytes + 1))};
  const Dim3 block = launch.block.value_or(Dim3{1, 1, 1});
  if (std::min({launch.extent[0], launch.extent[1], launch.extent[2], block[0] - 1, block[1] - 1, block[2] - 1}) < 0)
    refuse({}, "a launch of {} has a negative length or an empty block", kernel.name);
  blame({}, [&] { return geometry_of(launch, kernel.kernel->limits()); });
  return launch;
}

class Invocation {
 public:
  Invocation(Queue& queue, std::shared_ptr<const KernelState> kernel, const Arguments& args, const Queue::Where& where)
      : queue_(queue),
        kernel_(std::move(kernel)),
        args_(args),
        where_(where),
        values_(args.size()),
        pointers_(args.size()) {
    if (kernel_->device != queue.device())
      refuse({}, "{} was loaded for another device than the stream's", kernel_->name);
    if (args.size() != kernel_->signature.size())
      refuse({}, "{} takes {}, but was given {}", prototype(), counted(std::ssize(kernel_->signature), "argument"),
             args.size());
    const auto is_stream = [](const auto& arg) { return std::holds_alternative<const ferry::Stream*>(arg); };
    on_host_ = kernel_->host_function && std::none_of(args.begin(), args.end(), is_stream);
    for (std::size_t i = 0; i < args.size(); ++i) {
      if (parameter(i).is_opaque) reject(i, "ferry can pass only numbers, and pointers to arrays");
      std::visit([&](const auto& arg) { check(i, arg); }, args[i]);
    }
  }

  void run(const Launch& launch) {
    std::vector<void*> addresses;
    std::size_t bytes = 0;
    for (std::size_t i = 0; i < args_.size(); ++i) {
      if (const auto* array = std::get_if<ferry::Array>(&args_[i])) {
        pointers_[i] = bring(*array, !parameter(i).is_const);
        bytes += static_cast<std::size_t>(array->size()) * array->type().bytes();
      } else if (std::holds_alternative<Scalar>(args_[i]) && parameter(i).is_pointer) {
        const ferry::Array one = ferry::Array::host({}, checked(parameter(i).type));
        std::memcpy(one.data(), &values_[i], one.type().bytes());
        pointers_[i] = bring(one, false);
      }
      addresses.push_back(parameter(i).is_pointer ? static_cast<void*>(&pointers_[i])
                                                  : static_cast<void*>(&values_[i]));
    }
    if (on_host_) queue_.finish();
    queue_.keep(kernel_);
    for (const Brought& entry : brought_) queue_.keep(entry.used);
    queue_.submit(kernel_->name, bytes, where_, [&] {
      if (!kernel_->host_function) return queue_.stream().launch(*kernel_->kernel, launch, addresses);
      const auto current = state_of(queue_.device()).device->make_current();
      kernel_->host_function->call(addresses);
    });
    for (const Brought& entry : brought_) {
      if (entry.is_written && entry.used.data() != entry.given.data()) queue_.copy(entry.given, entry.used, where_);
    }
  }

 private:
  struct Brought {
    ferry::Array given;
    ferry::Array used;
    bool is_written;
  };

  [[nodiscard]] const Parameter& parameter(std::size_t i) const { return kernel_->signature[i]; }

  [[nodiscard]] std::string prototype() const {
    return fmt::format("{}({})", kernel_->name, join(Handles::make<ferry::Kernel>(kernel_).parameters()));
  }

  [[noreturn]] void reject(std::size_t i, const std::string& reason) const {
    refuse({}, "parameter {} of {} is '{}', but {}", i + 1, prototype(), parameter(i).spelling, reason);
  }

  static bool is_dense(const ferry::Array& array) {
    return array.is_dense(Order::kC) || array.is_dense(Order::kFortran);
  }

  [[nodiscard]] bool is_reached(const ferry::Array& array) const {
    return on_host_ ? !queue_.is_gpu() || array.buffer().memory() != Memory::kDevice : queue_.kernels_reach(array);
  }

  void check(std::size_t i, const ferry::Array& array) const {
    const Parameter& wanted = parameter(i);
    const std::optional<DType> number = array.type().number();
    if (number ? check_array(wanted, *number, array.size()) : check_records(wanted, array.type().bytes()))
      reject(i, "it was given an array of " + describe(array));
    queue_.check(array, !wanted.is_const, fmt::format("the array for parameter {} of {}", i + 1, kernel_->name));
    if (array.buffer().memory() == Memory::kHost || array.buffer().memory() == Memory::kPinned) return;
    if (!is_dense(array)) reject(i, "its array is a view that is not dense; copy it first");
    if (!is_aligned_for(wanted, array)) reject(i, "its array's address is not aligned for that");
  }

  void check(std::size_t i, const Scalar& number) {
    const Parameter& wanted = parameter(i);
    if (check_number(wanted)) reject(i, "it was given a number");
    const auto element = element_as(number, number_type_of(wanted));
    if (!element) reject(i, to_string(to_number(element_of(number), number.type())) + " does not fit that");
    values_[i] = *element;
  }

  void check(std::size_t i, const ferry::Stream* stream) {
    if (check_stream(parameter(i)) || !kernel_->host_function || !queue_.is_gpu() || &queue_of(*stream) != &queue_)
      reject(i, "it was given a stream, and only a host function on a GPU can take one: its own");
    pointers_[i] = stream->native();
  }

  static bool is_aligned_for(const Parameter& wanted, const ferry::Array& array) {
    return !wanted.type ||
           reinterpret_cast<std::uintptr_t>(array.data()) % std::min<std::size_t>(wanted.bytes & -wanted.bytes, 16) ==
               0;
  }

  // An array that is given twice is one array for the function too.
  void* bring(const ferry::Array& array, bool is_written) {
    for (Brought& entry : brought_) {
      if (entry.given.data() != array.data() || entry.given.shape() != array.shape() ||
          entry.given.strides() != array.strides() || entry.given.type() != array.type())
        continue;
      entry.is_written = entry.is_written || is_written;
      return entry.used.data();
    }
    ferry::Array used = array;
    if (!is_reached(array) || !is_dense(array) || (array.buffer().memory() == Memory::kHost && !is_aligned(array))) {
      const ferry::Array room = on_host_ ? ferry::Array::host(array.shape(), array.type())
                                         : temporary_on(queue_.device(), array.shape(), array.type());
      used = {room.buffer(), array.shape(), array.type(),
              array.is_dense(Order::kFortran) ? Order::kFortran : Order::kC};
      queue_.copy(used, array, where_);
    }
    return brought_.emplace_back(Brought{array, used, is_written}).used.data();
  }

  Queue& queue_;
  std::shared_ptr<const KernelState> kernel_;
  const Arguments& args_;
  const Queue::Where& where_;
  bool on_host_ = false;
  std::vector<Element> values_;
  std::vector<void*> pointers_;
  std::vector<Brought> brought_;
};

}  // namespace
}  // namespace detail

void Stream::invoke_with(const Call& call, const Launch& launch, const std::vector<Argument>& args) {
  const auto& kernel = detail::Handles::state(call.kernel);
  detail::Invocation(detail::queue_of(*this), kernel, args, call.where).run(detail::launch_of(*kernel, launch));
}

}  // namespace ferry
