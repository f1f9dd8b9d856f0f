#include "formats/sought_files.hpp"

#include <mutex>
#include <utility>

namespace ferry::detail {
namespace {

std::mutex sought_mutex;
SoughtFiles* collector = nullptr;

}  // namespace

SoughtFiles::SoughtFiles() {
  const std::scoped_lock lock(sought_mutex);
  collector = this;
}

SoughtFiles::~SoughtFiles() {
  const std::scoped_lock lock(sought_mutex);
  collector = nullptr;
}

void SoughtFiles::note(const fs::path& file) {
  const std::scoped_lock lock(sought_mutex);
  if (collector != nullptr) collector->names_.push_back(file);
}

Strings SoughtFiles::take() {
  const std::scoped_lock lock(sought_mutex);
  return std::exchange(names_, {});
}

}  // namespace ferry::detail
