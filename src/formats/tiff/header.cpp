#include "formats/tiff/header.hpp"

#include <fcntl.h>
#include <tiff.h>
#include <array>
#include <bit>
#include <unordered_set>
#include "core/error.hpp"

namespace ferry::detail::tiff {
namespace {

class Directories {
 public:
  explicit Directories(const fs::path& path) : file_(path, O_RDONLY), file_bytes_(file_.size()) {
    is_big_endian_ = number(0, 2) == TIFF_BIGENDIAN;
    word_ = number(2, 2) == TIFF_VERSION_BIG ? 8 : 4;
  }

  [[nodiscard]] std::size_t first() const { return number(word_, word_); }
  /// 0 after the last.
  [[nodiscard]] std::size_t after(std::size_t directory) const {
    return number(entry(directory, entries(directory)), word_);
  }

  /// The value of a tag that is one SHORT or one RATIONAL; otherwise 0.
  [[nodiscard]] double value_of(std::size_t directory, std::size_t tag) const {
    for (std::size_t i = entries(directory); i-- > 0;) {
      const std::size_t at = entry(directory, i);
      if (number(at, 2) != tag) continue;
      const std::size_t value = at + 4 + word_;
      if (number(at + 2, 2) == TIFF_SHORT) return static_cast<double>(number(value, 2));
      if (number(at + 2, 2) != TIFF_RATIONAL) break;
      const std::size_t pair = word_ == 8 ? value : number(value, 4);
      return static_cast<double>(number(pair, 4)) / static_cast<double>(number(pair + 4, 4));
    }
    return 0;
  }

 private:
  [[nodiscard]] std::size_t number(std::size_t at, std::size_t bytes) const {
    if (at > file_bytes_ || bytes > file_bytes_ - at) fail("it is cut short: it ends within a page's directory");
    std::array<unsigned char, 8> digits{};
    file_.read(digits.data(), bytes, at);
    if (is_big_endian_) std::reverse(digits.begin(), digits.begin() + bytes);
    return std::bit_cast<std::size_t>(digits);
  }

  [[nodiscard]] std::size_t count_bytes() const { return word_ == 8 ? 8 : 2; }
  [[nodiscard]] std::size_t entries(std::size_t directory) const {
    const std::size_t count = number(directory, count_bytes());
    if (count > UINT16_MAX) fail("it is damaged: a page claims to have {} tags", count);
    return count;
  }
  [[nodiscard]] std::size_t entry(std::size_t directory, std::size_t i) const {
    return directory + count_bytes() + (i * (4 + (2 * word_)));
  }

  File file_;
  std::size_t file_bytes_;
  bool is_big_endian_ = false;
  std::size_t word_ = 4;
};

}  // namespace

std::vector<std::size_t> directories_of(const fs::path& path) {
  // Each of a plate's series asks for them.
  thread_local std::pair<std::string, std::vector<std::size_t>> last;
  const Directories file(path);
  std::string stamp = file_stamp(true_path(path));
  if (stamp == last.first) return last.second;
  std::vector<std::size_t> all;
  std::unordered_set<std::size_t> seen;
  for (std::size_t at = file.first(); at != 0; at = file.after(at)) {
    if (!seen.insert(at).second) fail("it is damaged: its pages form a loop");
    all.push_back(at);
  }
  last = {std::move(stamp), all};
  return all;
}

Resolution resolution_of(const fs::path& path) {
  const Directories file(path);
  const auto value_of = [&](std::size_t tag) { return file.value_of(file.first(), tag); };
  return {value_of(TIFFTAG_XRESOLUTION), value_of(TIFFTAG_YRESOLUTION),
          value_of(TIFFTAG_RESOLUTIONUNIT) == RESUNIT_CENTIMETER};
}

}  // namespace ferry::detail::tiff
