#include "formats/tiff/handle.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include "core/error.hpp"

namespace ferry::detail::tiff {

Handle::Storage Handle::Storage::of(const File& file) {
  return {[&](void* to, std::size_t bytes, std::size_t offset) { file.read(to, bytes, offset); },
          [&](const void* from, std::size_t bytes, std::size_t offset) { file.write(from, bytes, offset); },
          file.size()};
}

Handle::Handle(Storage storage, const char* mode) : storage_(std::move(storage)) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  const auto note = [](TIFF*, void* error, const char*, const char* format, va_list arguments) {
    std::array<char, 256> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    const bool is_harmless =
        std::ranges::any_of(std::array{"Old-style LZW", "exceeds expected dimensions", "progressive mode"},
                            [&](const char* words) { return std::strstr(text.data(), words); });
    if (auto* first = static_cast<std::string*>(error); !is_harmless && first->empty()) *first = text.data();
    return 1;
  };
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), note, &error_);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), note, &warning_);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), INT32_MAX);
  const auto read = [](thandle_t self, void* to, tmsize_t bytes) {
    return static_cast<Handle*>(self)->transfer(to, bytes, false);
  };
  const auto write = [](thandle_t self, void* from, tmsize_t bytes) {
    return static_cast<Handle*>(self)->transfer(from, bytes, true);
  };
  const auto seek = [](thandle_t self, toff_t offset, int from) -> toff_t {
    auto& handle = *static_cast<Handle*>(self);
    return handle.position_ = offset + (from == SEEK_END   ? handle.storage_.size
                                        : from == SEEK_CUR ? handle.position_
                                                           : 0);
  };
  const auto size = [](thandle_t self) -> toff_t { return static_cast<Handle*>(self)->storage_.size; };
  tiff_ = TIFFClientOpenExt(
      "TIFF", mode, this, read, write, seek, [](thandle_t) { return 0; }, size, nullptr, nullptr, options.get());
  check(tiff_ != nullptr);
}

Handle::~Handle() { TIFFCleanup(tiff_); }

tmsize_t Handle::transfer(void* data, tmsize_t bytes, bool is_writing) {
  auto count = static_cast<std::size_t>(bytes);
  if (!is_writing) count = std::min(count, storage_.size - std::min(storage_.size, position_));
  try {
    is_writing ? storage_.write(data, count, position_) : storage_.read(data, count, position_);
  } catch (...) {
    failure_ = std::current_exception();
    return -1;
  }
  position_ += count;
  if (is_writing) storage_.size = std::max(storage_.size, position_);
  return static_cast<tmsize_t>(count);
}

void Handle::decode(const std::function<bool()>& call) {
  warning_.clear();
  const bool has_succeeded = call();
  if (error_.empty()) error_ = warning_;
  check(has_succeeded && warning_.empty());
}

void Handle::check(bool has_succeeded) const {
  if (failure_) std::rethrow_exception(failure_);
  if (!has_succeeded) fail("it is damaged or cut short (libtiff: {})", error_.empty() ? "no reason given" : error_);
}

}  // namespace ferry::detail::tiff
