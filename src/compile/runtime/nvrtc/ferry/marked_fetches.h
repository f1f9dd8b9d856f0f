// Has each texture fetch leave a line in the PTX that names its function, its texture and its C++ type, whatever
// templates, macros and helpers it comes through. compile/texture_fetches.cpp reads those lines.
#pragma once

#include "ferry/texture_channel.h"

// After the texture come the kind of a component (0 for floats, 1 if signed, 2 if not), its bytes, and their number.
#define FERRY_MARK(name, plain_name)                                                            \
  template <class Value, class... Rest>                                                         \
  __forceinline__ Value ferry_##name(cudaTextureObject_t texture, Rest... rest) {               \
    using Number = typename ferry::TextureChannel<Value>::Type;                                 \
    asm volatile("// ferry_fetch " #plain_name " %0 %1 %2 %3" ::"l"(texture),                   \
                 "n"(Number(0.5) > 0          ? 0                                               \
                     : Number(-1) < Number(1) ? 1                                               \
                                              : 2),                                             \
                 "n"(int(sizeof(Number))), "n"(int(sizeof(Value) / sizeof(Number))));           \
    return name<Value>(texture, rest...);                                                       \
  }                                                                                             \
  template <class Value, class... Rest>                                                         \
  __forceinline__ void ferry_##name(Value* result, cudaTextureObject_t texture, Rest... rest) { \
    *result = ferry_##name<Value>(texture, rest...);                                            \
  }
#define FERRY_MARK_ALL(name) FERRY_MARK(name, name) FERRY_MARK(name##Lod, name) FERRY_MARK(name##Grad, name)
FERRY_MARK(tex1Dfetch, tex1Dfetch)
FERRY_MARK_ALL(tex1D)
FERRY_MARK_ALL(tex2D)
FERRY_MARK_ALL(tex3D)
FERRY_MARK_ALL(tex1DLayered)
FERRY_MARK_ALL(tex2DLayered)

#define tex1Dfetch ferry_tex1Dfetch
#define tex1D ferry_tex1D
#define tex1DLod ferry_tex1DLod
#define tex1DGrad ferry_tex1DGrad
#define tex2D ferry_tex2D
#define tex2DLod ferry_tex2DLod
#define tex2DGrad ferry_tex2DGrad
#define tex3D ferry_tex3D
#define tex3DLod ferry_tex3DLod
#define tex3DGrad ferry_tex3DGrad
#define tex1DLayered ferry_tex1DLayered
#define tex1DLayeredLod ferry_tex1DLayeredLod
#define tex1DLayeredGrad ferry_tex1DLayeredGrad
#define tex2DLayered ferry_tex2DLayered
#define tex2DLayeredLod ferry_tex2DLayeredLod
#define tex2DLayeredGrad ferry_tex2DLayeredGrad
