// The counter-based generator Philox4x32-10 of Salmon, Moraes, Dror and Shaw (2011), which cuRAND has too.
#pragma once

namespace fx {

struct PhiloxWords {
  uint32_t at[4];
};

inline PhiloxWords philox(PhiloxWords counter, uint64_t key) {
  uint32_t key_low = uint32_t(key), key_high = uint32_t(key >> 32);
#pragma GCC unroll 10
  for (int round = 0; round < 10; ++round) {
    const uint64_t a = counter.at[0] * 0xD2511F53ULL, b = counter.at[2] * 0xCD9E8D57ULL;
    counter = {{uint32_t(b >> 32) ^ counter.at[1] ^ key_low, uint32_t(b), uint32_t(a >> 32) ^ counter.at[3] ^ key_high,
                uint32_t(a)}};
    key_low += 0x9E3779B9U;
    key_high += 0xBB67AE85U;
  }
  return counter;
}

}  // namespace fx
