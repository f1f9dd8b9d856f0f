#pragma once

/// Compiles a function for AVX2 as well as for the baseline. The loader picks one for the processor.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
#define FERRY_SIMD_CLONES __attribute__((target_clones("avx2", "default")))
#else
#define FERRY_SIMD_CLONES
#endif
