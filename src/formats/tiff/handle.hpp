#pragma once

#include <tiffio.h>
#include <exception>
#include <functional>
#include "system/file.hpp"

namespace ferry::detail::tiff {

/// A TIFF file that libtiff has open. It prints nothing, and keeps the first error.
class Handle {
 public:
  /// Where the bytes are.
  struct Storage {
    std::function<void(void* to, std::size_t bytes, std::size_t offset)> read;
    std::function<void(const void* from, std::size_t bytes, std::size_t offset)> write;
    std::size_t size = 0;

    /// It borrows the file.
    static Storage of(const File& file);
  };

  /// `mode` is TIFFOpen's.
  Handle(Storage storage, const char* mode);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  operator TIFF*() const { return tiff_; }
  /// Throws libtiff's reason unless a call has succeeded.
  void check(bool has_succeeded) const;

  /// For a call that decodes. Some codecs only warn of damage, and then make up the rest.
  void decode(const std::function<bool()>& call);

  /// libtiff adds everything at the end of the file. This has it take `end` for that, and moves `end` past what it
  /// adds.
  void add_at(std::size_t& end, const std::function<bool()>& add) {
    storage_.size = end;
    check(add());
    end = storage_.size;
  }

  /// A tag of the current page, or its default.
  template <class T>
  [[nodiscard]] T field(ttag_t tag, T otherwise = {}) const {
    TIFFGetFieldDefaulted(tiff_, tag, &otherwise);
    return otherwise;
  }

 private:
  tmsize_t transfer(void* data, tmsize_t bytes, bool is_writing);

  Storage storage_;
  std::size_t position_ = 0;
  std::string error_;
  std::string warning_;
  std::exception_ptr failure_;
  TIFF* tiff_ = nullptr;
};

}  // namespace ferry::detail::tiff
