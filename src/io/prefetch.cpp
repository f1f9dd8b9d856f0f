#include "io/prefetch.hpp"

#include <utility>

#include "core/bytes.hpp"

namespace ferry::detail {

void Prefetch::announce(const Source& source, const Box& box) {
  if (const Prefetchable* able = Prefetchable::of(source); able != nullptr && !box.empty()) able->announce(box, *this);
}

void Prefetch::announce(const Source& source, const Box& box, From from) {
  from_ = from;
  announce(source, box);
  from_ = From::kAnywhere;
}

void Prefetch::add(const Fetcher& fetcher, From from, const Box& box, std::size_t element_bytes) {
  constexpr std::size_t kMostBoxes = 4096;  // A read may have to look through them all.
  const std::size_t bytes = box.count() * element_bytes;
  if ((from_ != From::kAnywhere && from != from_) || bytes > most_bytes_ - bytes_) return;
  Wanted& wanted = wanted_[&fetcher];
  if (wanted.boxes.size() == kMostBoxes) return;
  wanted.boxes.push_back(box);
  wanted.bytes += bytes;
  bytes_ += bytes;
}

void Prefetch::start(const Memory& memory) {
  std::byte* at = memory.get();
  for (auto& [fetcher, wanted] : wanted_) {
    wanted.fetched = fetcher->fetch(std::exchange(wanted.boxes, {}), Memory(memory, at));
    at += wanted.bytes;
  }
}

void Prefetch::start() {
  if (bytes_ == 0) return;
  const auto memory = std::make_shared<Bytes>(bytes_);
  start(Memory(memory, memory->data()));
}

void Prefetch::settle() const {
  for (const auto& entry : wanted_) {
    if (entry.second.fetched) entry.second.fetched->settle();
  }
}

}  // namespace ferry::detail
