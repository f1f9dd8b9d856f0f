#pragma once

#include <array>
#include <cstring>

#include "ferry/dtype.hpp"

namespace ferry {

/// A number of any type. It is converted to the type that it is needed as, if it fits.
class Scalar {
 public:
  template <Numeric T>
  Scalar(T value) : type_(dtype_of<T>()) {
    std::memcpy(bytes_.data(), &value, sizeof value);
  }

  [[nodiscard]] DType type() const { return type_; }
  [[nodiscard]] const void* data() const { return bytes_.data(); }

 private:
  DType type_;
  alignas(16) std::array<unsigned char, 16> bytes_{};
};

}  // namespace ferry
