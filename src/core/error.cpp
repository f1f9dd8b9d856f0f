#include "core/error.hpp"

#include <system_error>

namespace ferry::detail {

std::string Place::str() const {
  if (line == 0) return file;
  return column == 0 ? fmt::format("{}:{}", file, line) : fmt::format("{}:{}:{}", file, line, column);
}

std::string Error::str() const {
  if (status() == Status::kStopped) return fmt::format("ferry: {}", message_);
  return fmt::format("{}: error: {}", place_.file.empty() ? "ferry" : place_.str(), message_);
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Status::kFailed, {}, "out of host memory; run it again with a lower --memory, which keeps the saved work"};
  } catch (const std::exception& error) {
    return {Status::kFailed, {}, error.what()};
  } catch (...) {
    return {Status::kFailed, {}, "an exception that is no std::exception was thrown"};
  }
}

std::string os_error(int code) {
  return std::generic_category().message(code) + (code == EMFILE ? "; raise 'ulimit -n'" : "");
}

}  // namespace ferry::detail
