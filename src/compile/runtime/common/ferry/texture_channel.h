#pragma once

namespace ferry {

/// The type of each component of what a texture fetch gives, which is a number or a vector such as `float4`.
template <class Value, class = void>
struct TextureChannel {
  using Type = Value;
};
template <class Vector>
struct TextureChannel<Vector, decltype(void(Vector::x))> {
  using Type = decltype(Vector::x);
};

}  // namespace ferry
