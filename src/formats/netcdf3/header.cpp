#include "formats/netcdf3/header.hpp"

#include <algorithm>
#include <array>
#include <vector>
#include "core/box.hpp"
#include "core/error.hpp"
#include "core/number.hpp"

namespace ferry::detail::netcdf3 {
namespace {

using ReadBytes = std::function<void(void*, std::size_t, std::size_t)>;

/// It follows the grammar in netCDF's "File Format Specifications".
class HeaderChecker {
 public:
  HeaderChecker(std::size_t file_bytes, const ReadBytes& read) : file_bytes_(file_bytes), read_(read) {}

  void check() {
    const std::size_t version = number(4) & 0xFFU;
    count_bytes_ = version == 5 ? 8 : 4;
    offset_bytes_ = version == 1 ? 4 : 8;
    const std::size_t records = number(count_bytes_);
    if (records == (count_bytes_ == 4 ? UINT32_MAX : SIZE_MAX))
      fail("its writer did not record how many records it has");
    for_each_entry([&] { lengths_.push_back(length(number(count_bytes_))); });
    skip_attributes();
    for_each_entry([&] { add_variable(); });

    // Each variable's part of a record is padded to four bytes, unless it is the only one.
    Integer record_bytes = 0;
    const auto with_records = std::ranges::count(variables_, true, &Variable::has_records);
    for (const Variable& variable : variables_)
      record_bytes += !variable.has_records ? 0 : with_records == 1 ? variable.bytes : round_up(variable.bytes, 4);
    for (const Variable& variable : variables_) {
      if (variable.has_records && records == 0) continue;
      need(Integer{variable.offset} + variable.bytes +
           (variable.has_records ? length(records - 1) * std::min(record_bytes, Integer{1} << 60U) : 0));
    }
  }

 private:
  struct Variable {
    std::size_t offset;
    Index bytes;  // In one record, if it has those.
    bool has_records;
  };

  static Index length(std::size_t count) { return static_cast<Index>(std::min(count, std::size_t{1} << 60U)); }

  void need(Integer end) const {
    if (end > file_bytes_)
      fail("it is cut short or damaged: it has {} bytes, and its header needs {}", file_bytes_, to_string(Number{end}));
  }

  void skip(Integer bytes) {
    need(at_ + ((bytes + 3) / 4 * 4));
    at_ += static_cast<std::size_t>((bytes + 3) / 4 * 4);
  }

  std::size_t number(std::size_t bytes) {
    skip(bytes);
    if (at_ > block_start_ + block_.size()) {
      block_start_ = at_ - bytes;
      block_.resize(std::min<std::size_t>(8192, file_bytes_ - block_start_));
      read_(block_.data(), block_.size(), block_start_);
    }
    std::size_t value = 0;
    for (std::size_t i = at_ - bytes; i < at_; ++i) value = (value << 8U) | block_[i - block_start_];
    return value;
  }

  Index element_bytes() {
    constexpr std::array<Index, 11> kSizes{1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    const std::size_t type = number(4);
    if (type < 1 || type > kSizes.size()) fail("its header is damaged: there is no type {}", type);
    return kSizes.at(type - 1);
  }

  // Each has a name first.
  void for_each_entry(const std::function<void()>& read_rest) {
    skip(4);
    for (std::size_t count = number(count_bytes_); count > 0; --count) {
      const std::size_t name_bytes = number(count_bytes_);
      if (name_bytes == 0 || name_bytes > 256) fail("its header is damaged: a name has {} bytes", name_bytes);
      skip(name_bytes);
      read_rest();
    }
  }

  void skip_attributes() {
    for_each_entry([&] {
      const Integer width = element_bytes();
      skip(width * number(count_bytes_));
    });
  }

  void add_variable() {
    Shape shape;
    for (std::size_t count = number(count_bytes_); count > 0; --count) {
      const std::size_t dim = number(count_bytes_);
      if (dim >= lengths_.size() || shape.size() == 1024)
        fail("its header is damaged: a variable has dims that the file lacks");
      shape.push_back(lengths_[dim]);
    }
    const bool has_records = !shape.empty() && shape[0] == 0;
    if (has_records) shape.erase(shape.begin());
    skip_attributes();
    shape.push_back(element_bytes());
    skip(count_bytes_);
    variables_.push_back({number(offset_bytes_), volume(shape), has_records});
  }

  std::size_t file_bytes_;
  const ReadBytes& read_;
  std::size_t at_ = 0;
  std::vector<unsigned char> block_;
  std::size_t block_start_ = 0;
  std::size_t count_bytes_ = 4;
  std::size_t offset_bytes_ = 4;
  Shape lengths_;
  std::vector<Variable> variables_;
};

}  // namespace

void check_header(std::size_t file_bytes, const ReadBytes& read) { HeaderChecker(file_bytes, read).check(); }

}  // namespace ferry::detail::netcdf3
