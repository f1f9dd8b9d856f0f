#include "api/queue.hpp"

#include <cstring>
#include "core/checked.hpp"
#include "core/convert.hpp"

namespace ferry {
namespace detail {
namespace {

ferry::Array bytes_at(const ferry::Buffer& buffer, std::size_t offset, std::size_t bytes) {
  if (offset > buffer.size() || bytes > buffer.size() - offset)
    refuse({}, "{} bytes from byte {} lie outside a buffer of {} bytes", bytes, offset, buffer.size());
  return {buffer, {static_cast<Index>(bytes)}, DType::kUint8, {1}, offset};
}

}  // namespace

Element element_of(const Scalar& scalar) {
  Element element;
  std::memcpy(element.bytes.data(), scalar.data(), size_of(scalar.type()));
  return element;
}

std::optional<Element> element_as(const Scalar& scalar, DType type) {
  if (scalar.type() == type) return element_of(scalar);
  if (kind_of(scalar.type()) != Kind::kComplex) return to_element(to_number(element_of(scalar), scalar.type()), type);
  if (kind_of(type) != Kind::kComplex) return std::nullopt;
  Element element;
  convert(element.bytes.data(), type, element_of(scalar).bytes.data(), scalar.type(), 1);
  return element;
}

}  // namespace detail

using detail::Handles;
using detail::queue_of;
using detail::refuse;

void Event::sync() const { Handles::state(*this)->event->wait(); }

double Event::seconds_since(const Event& earlier) const {
  if (Handles::state(earlier)->device != Handles::state(*this)->device)
    refuse({}, "the two events belong to different devices");
  earlier.sync();
  sync();
  return state_->event->seconds_since(*earlier.state_->event);
}

Stream::Stream(const Device& device)
    : Stream(std::make_unique<detail::Queue>(device, detail::state_of(device).device->make_stream())) {}
Stream::Stream(std::unique_ptr<detail::Queue> state) : state_(std::move(state)) {}
Stream::Stream(Stream&& other) noexcept = default;
Stream& Stream::operator=(Stream&& other) noexcept = default;
Stream::~Stream() = default;

Stream Stream::adopt(const Device& device, void* cuda_stream) {
  return Stream(std::make_unique<detail::Queue>(device, detail::state_of(device).device->borrow_stream(cuda_stream)));
}

Device Stream::device() const { return queue_of(*this).device(); }
void* Stream::native() const { return queue_of(*this).stream().native(); }

void Stream::sync(Where where) {
  const detail::trace::Span span([&] { return detail::trace::Label{.name = "sync", .where = where}; });
  queue_of(*this).finish();
}

Event Stream::record() {
  auto event = detail::state_of(device()).device->make_event();
  state_->stream().record(*event);
  return Handles::make<Event>(
      std::make_shared<const detail::EventState>(detail::EventState{device(), std::move(event)}));
}

void Stream::wait(const Event& event) {
  if (Handles::state(event)->device != device())
    refuse({}, "the event belongs to another device than the stream; sync it instead");
  state_->stream().wait_for(*Handles::state(event)->event);
}

void Stream::copy(const Buffer& to, std::size_t to_offset, const Buffer& from, std::size_t from_offset,
                  std::size_t bytes, Where where) {
  copy(detail::bytes_at(to, to_offset, bytes), detail::bytes_at(from, from_offset, bytes), where);
}

void Stream::copy(const Array& to, const Array& from, Where where) {
  queue_of(*this).check(to, true, "the target of a copy");
  state_->check(from, false, "the source of a copy");
  if (to.shape() != from.shape() || to.type() != from.type())
    refuse({}, "cannot copy an array of {} to one of {}", detail::describe(from), detail::describe(to));
  state_->copy(to, from, where);
}

void Stream::fill(const Buffer& to, std::size_t offset, std::size_t bytes, std::byte value, Where where) {
  fill(detail::bytes_at(to, offset, bytes), static_cast<std::uint8_t>(value), where);
}

void Stream::fill(const Array& to, Scalar value, Where where) {
  queue_of(*this).check(to, true, "the target of a fill");
  const auto element =
      to.type().number() ? detail::element_as(value, detail::checked(to.type().number())) : std::nullopt;
  if (!element) refuse({}, "the value does not fit an array of {}", detail::describe(to));
  state_->fill(to, *element, where);
}

}  // namespace ferry
