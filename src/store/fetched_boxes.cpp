#include "store/fetched_boxes.hpp"

#include <algorithm>
#include <utility>

namespace ferry::detail {
namespace {

bool lies_within(const Box& inner, const Box& outer) {
  for (std::size_t i = 0; i < inner.size.size(); ++i) {
    if (inner.start[i] < outer.start[i] || inner.start[i] + inner.size[i] > outer.start[i] + outer.size[i])
      return false;
  }
  return true;
}

}  // namespace

FetchedBoxes::FetchedBoxes(std::vector<Box> boxes, Prefetch::Memory memory, std::size_t element_bytes)
    : memory_(std::move(memory)),
      free_(memory_.get()),
      element_bytes_(element_bytes),
      boxes_(std::move(boxes)),
      parts_(boxes_.size()) {}

std::byte* FetchedBoxes::add_part(std::size_t box, const Box& part, int holder) {
  parts_[box].push_back({part, free_, loads_.size(), holder});
  return std::exchange(free_, free_ + (part.count() * element_bytes_));
}

void FetchedBoxes::add_load(std::function<void()> finish, bool has_begun) {
  loads_.emplace_back().finish = std::move(finish);
  loads_.back().has_begun = has_begun;
}

void FetchedBoxes::settle() const {
  for (Load& load : loads_) {
    if (load.has_begun) load.arrive(true);
  }
}

bool FetchedBoxes::Load::arrive(bool may_wait) {
  if (is_done) return true;
  const auto lock = may_wait ? std::unique_lock(mutex) : std::unique_lock(mutex, std::try_to_lock);
  if (!lock) return false;
  if (!is_done) finish();
  is_done = true;
  return true;
}

bool FetchedBoxes::read(const Box& box, std::byte* to, const OnPart& on_part) const {
  // Reads mostly come in the order in which they were announced.
  std::size_t found = last_found_;
  for (std::size_t tried = 1; !lies_within(box, boxes_[found]); ++tried, found = (found + 1) % boxes_.size()) {
    if (tried == boxes_.size()) return false;
  }
  last_found_ = found;
  const auto copy = [&](const Part& part, bool may_wait) {
    const Box shared = intersect(box, part.box);
    if (shared.empty()) return true;
    if (!loads_[part.load].arrive(may_wait)) return false;
    copy_runs(to, part.data, Runs(shared, box, part.box, element_bytes_));
    if (on_part) on_part(part, shared.count() * element_bytes_);
    return true;
  };
  // A worker that finds another at one load goes on with the rest, so that they share the work.
  std::vector<const Part*> later;
  for (const Part& part : parts_[found]) {
    if (!copy(part, false)) later.push_back(&part);
  }
  for (const Part* part : later) copy(*part, true);
  return true;
}

void LiveFetches::add(const std::shared_ptr<const FetchedBoxes>& fetched) {
  const std::lock_guard lock(mutex_);
  std::erase_if(all_, [](const auto& one) { return one.expired(); });
  all_.push_back(fetched);
}

bool LiveFetches::read(const Box& box, std::byte* to, const FetchedBoxes::OnPart& on_part) const {
  std::unique_lock lock(mutex_);
  const std::vector<std::weak_ptr<const FetchedBoxes>> all = all_;
  lock.unlock();
  return std::ranges::any_of(all, [&](const auto& one) {
    const auto fetched = one.lock();
    return fetched && fetched->read(box, to, on_part);
  });
}

}  // namespace ferry::detail
