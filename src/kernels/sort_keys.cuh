// Keys: unsigned integers that sort as NumPy sorts the numbers that they stand for, with NaN last.
#pragma once

#include <ferry/compute.h>

namespace fx {

template <class Key, class T>
inline Key key_of(T value) {
  constexpr Key kSign = Key(Key(1) << (8 * sizeof(Key) - 1));
  if constexpr (kIsFloat<T>) {
    Key bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? ~Key(0) : bits ^ ((Key(0) - (bits >> (8 * sizeof(Key) - 1))) | kSign);
  } else {
    return kIsSigned<T> ? Key(Key(value) ^ kSign) : Key(value);
  }
}

template <class T, class Key>
inline T value_of(Key key) {
  constexpr Key kSign = Key(Key(1) << (8 * sizeof(Key) - 1));
  if constexpr (kIsFloat<T>) {
    const Key bits = key ^ (((key >> (8 * sizeof(Key) - 1)) - 1) | kSign);
    T value;
    memcpy(&value, &bits, sizeof value);
    return key == ~Key(0) ? T(NAN) : value;
  } else {
    return kIsSigned<T> ? T(key ^ kSign) : T(key);
  }
}

}  // namespace fx
