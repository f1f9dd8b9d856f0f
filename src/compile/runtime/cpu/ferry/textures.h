// Texture fetches, by the rules of the CUDA programming guide's appendix on them.
#pragma once

#include "ferry/half.hpp"
#include "ferry/texture_channel.h"

typedef unsigned long long cudaTextureObject_t;
typedef unsigned long long CUtexObject;

namespace ferry_cpu {

using ferry::abi::Texture;

/// The two texels around a coordinate, of which -1 is the border, and the weight of the second.
struct Taps {
  int at[2];
  float weight;
};

inline int texel(const Texture& texture, int at, int length) {
  if (at >= 0 && at < length) return at;
  if (texture.address == Texture::kWrap) return (at % length + length) % length;
  return texture.address == Texture::kBorder ? -1 : at < 0 ? 0 : length - 1;
}

inline Taps taps(const Texture& texture, float x, int length) {
  if (texture.is_normalized) {
    const float whole = floorf(x);
    if (texture.address == Texture::kWrap) x -= whole;
    if (texture.address == Texture::kMirror) x = fmodf(whole, 2) == 0 ? x - whole : 1 - (x - whole);
    x *= length;
  }
  x = x == x ? min(max(x, -2.0F), length + 2.0F) : 0;
  if (!texture.is_filtered) return {{texel(texture, int(floorf(x)), length), -1}, 0};
  const int fixed = int(rintf((x - 0.5F) * 256));  // A weight has 8 bits.
  return {{texel(texture, fixed >> 8, length), texel(texture, (fixed >> 8) + 1, length)}, (fixed & 255) / 256.0F};
}

template <class Number>
inline Number channel(const Texture& texture, long at, int which) {
  if (which >= texture.channels)
    hooks.trap("a texture is fetched as a vector with more components than its 'channels'");
  const char* data = static_cast<const char*>(texture.data) + (at * texture.channels + which) * texture.bytes;
  const auto as = [&](auto type) { return *reinterpret_cast<const decltype(type)*>(data); };
  if (std::is_floating_point<Number>::value)
    return texture.bytes == 4 ? as(float()) : ferry::half_to_float(as(uint16_t()));
  const long long value = texture.kind == Texture::kSigned ? (texture.bytes == 4   ? as(int32_t())
                                                              : texture.bytes == 2 ? as(int16_t())
                                                                                   : as(int8_t()))
                                                           : (long long)(texture.bytes == 4   ? as(uint32_t())
                                                                         : texture.bytes == 2 ? as(uint16_t())
                                                                                              : as(uint8_t()));
  if (sizeof(Number) < 4 && (long long)Number(value) != value)
    hooks.trap("a texture is fetched as a type that cannot hold its integers; give the fetch the array's type");
  return Number(value);
}

template <class Number>
inline const Texture& texture_for(cudaTextureObject_t object, int dims, bool is_layered) {
  const Texture& texture = *reinterpret_cast<const Texture*>(object);
  if (texture.dims != dims || texture.is_layered != is_layered)
    hooks.trap("a texture is fetched with a function for other dims than its array has; see also 'layered'");
  if (std::is_floating_point<Number>::value != (texture.kind == Texture::kFloat))
    hooks.trap(
        "a texture of integers is fetched as floats, or the reverse; give its array the 'dtype' of the fetch, "
        "and for cudaReadModeNormalizedFloat divide it by its type's largest value");
  return texture;
}

template <class Value, int kDims, bool kLayered>
inline Value fetch(cudaTextureObject_t object, float x, float y, float z, int layer) {
  using Number = typename ferry::TextureChannel<Value>::Type;
  const Texture& texture = texture_for<Number>(object, kDims, kLayered);
  const int* lengths = texture.lengths;
  const Taps none{{0, -1}, 0};
  const Taps xs = taps(texture, x, lengths[0]);
  const Taps ys = kDims > 1 ? taps(texture, y, lengths[1]) : none;
  const Taps zs = kDims > 2  ? taps(texture, z, lengths[2])
                  : kLayered ? Taps{{min(max(layer, 0), lengths[2] - 1), -1}, 0}
                             : none;
  Number result[sizeof(Value) / sizeof(Number)] = {};
  for (int corner = 0; corner < 1 << kDims; ++corner) {
    const int i = xs.at[corner & 1], j = ys.at[corner >> 1 & 1], k = zs.at[corner >> 2];
    const float weight = (corner & 1 ? xs.weight : 1 - xs.weight) * (corner & 2 ? ys.weight : 1 - ys.weight) *
                         (corner & 4 ? zs.weight : 1 - zs.weight);
    if ((i | j | k) < 0 || weight == 0) continue;
    for (int which = 0; which < int(sizeof(Value) / sizeof(Number)); ++which) {
      const Number value = channel<Number>(texture, (long(k) * lengths[1] + j) * lengths[0] + i, which);
      result[which] = weight == 1 ? value : Number(result[which] + weight * value);
    }
  }
  return bits_of<Value>(result);
}

}  // namespace ferry_cpu

template <class Value>
inline Value tex1Dfetch(cudaTextureObject_t object, int x) {
  using Number = typename ferry::TextureChannel<Value>::Type;
  const ferry::abi::Texture& texture = ferry_cpu::texture_for<Number>(object, 0, false);
  Number result[sizeof(Value) / sizeof(Number)] = {};
  for (int which = 0; x >= 0 && x < texture.lengths[0] && which < int(sizeof(Value) / sizeof(Number)); ++which)
    result[which] = ferry_cpu::channel<Number>(texture, x, which);
  return ferry_cpu::bits_of<Value>(result);
}

// Each fetch also has a form that stores its result.
template <class Value>
inline void tex1Dfetch(Value* result, cudaTextureObject_t object, int x) {
  *result = tex1Dfetch<Value>(object, x);
}
#define FERRY_LIST(...) __VA_ARGS__
#define FERRY_FETCH(name, dims, is_layered, parameters, arguments)                     \
  template <class Value>                                                               \
  inline Value name(cudaTextureObject_t object, FERRY_LIST parameters) {               \
    return ferry_cpu::fetch<Value, dims, is_layered>(object, FERRY_LIST arguments);    \
  }                                                                                    \
  template <class Value>                                                               \
  inline void name(Value* result, cudaTextureObject_t object, FERRY_LIST parameters) { \
    *result = ferry_cpu::fetch<Value, dims, is_layered>(object, FERRY_LIST arguments); \
  }
FERRY_FETCH(tex1D, 1, false, (float x), (x, 0, 0, 0))
FERRY_FETCH(tex2D, 2, false, (float x, float y), (x, y, 0, 0))
FERRY_FETCH(tex3D, 3, false, (float x, float y, float z), (x, y, z, 0))
FERRY_FETCH(tex1DLayered, 1, true, (float x, int layer), (x, 0, 0, layer))
FERRY_FETCH(tex2DLayered, 2, true, (float x, float y, int layer), (x, y, 0, layer))
