#include "store/chunk_cache.hpp"

namespace ferry::detail {

std::shared_ptr<const Bytes> ChunkCache::get(const Key& key, std::size_t bytes,
                                             const std::function<void(std::byte*)>& decode) {
  std::unique_lock lock(mutex_);
  if (const auto found = index_.find(key); found != index_.end()) {
    entries_.splice(entries_.begin(), entries_, found->second);
    const auto chunk = found->second->chunk;
    lock.unlock();
    return chunk.get();
  }
  for (used_ += bytes; used_ > capacity_ && !entries_.empty(); entries_.pop_back()) {
    used_ -= entries_.back().bytes;
    index_.erase(entries_.back().key);
  }
  std::packaged_task<std::shared_ptr<const Bytes>()> task([&] {
    auto decoded = std::make_shared<const Bytes>(bytes);
    decode(decoded->data());
    return decoded;
  });
  const auto chunk = task.get_future().share();
  index_[key] = entries_.insert(entries_.begin(), {key, bytes, chunk});
  lock.unlock();
  task();
  return chunk.get();
}

}  // namespace ferry::detail
