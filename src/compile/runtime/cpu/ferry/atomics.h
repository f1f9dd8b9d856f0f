// CUDA's atomic functions. Blocks of one launch may run on several workers, so they are really atomic.
#pragma once

namespace ferry_cpu {

template <class Type, class Update>
inline Type update(Type* address, Update next_of) {
  Type old;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  for (Type next = next_of(old);
       !__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED);) {
    next = next_of(old);
  }
  return old;
}

}  // namespace ferry_cpu

// Overloads for exactly CUDA's types, so that what compiles here compiles for a GPU.
#define FERRY_ATOMIC_SCOPE(name, Type, result) \
  inline Type name(Type* address, Type value) { return result; }
#define FERRY_ATOMIC(name, Type, result)         \
  FERRY_ATOMIC_SCOPE(name, Type, result)         \
  FERRY_ATOMIC_SCOPE(name##_block, Type, result) \
  FERRY_ATOMIC_SCOPE(name##_system, Type, result)
#define FERRY_ATOMIC_LOOP(name, Type, next) \
  FERRY_ATOMIC(name, Type, ferry_cpu::update(address, [=](Type old) -> Type { return next; }))
#define FERRY_ATOMIC_ORDER(Type)                                                      \
  FERRY_ATOMIC_LOOP(atomicMin, Type, value < old ? value : old)                       \
  FERRY_ATOMIC_LOOP(atomicMax, Type, value > old ? value : old)                       \
  FERRY_ATOMIC(atomicAnd, Type, __atomic_fetch_and(address, value, __ATOMIC_RELAXED)) \
  FERRY_ATOMIC(atomicOr, Type, __atomic_fetch_or(address, value, __ATOMIC_RELAXED))   \
  FERRY_ATOMIC(atomicXor, Type, __atomic_fetch_xor(address, value, __ATOMIC_RELAXED))
#define FERRY_ATOMIC_CAS(name, Type)                                                                   \
  inline Type name(Type* address, Type expected, Type value) {                                         \
    __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
    return expected;                                                                                   \
  }
#define FERRY_ATOMIC_INTEGER(Type)                                                      \
  FERRY_ATOMIC(atomicAdd, Type, __atomic_fetch_add(address, value, __ATOMIC_RELAXED))   \
  FERRY_ATOMIC(atomicExch, Type, __atomic_exchange_n(address, value, __ATOMIC_SEQ_CST)) \
  FERRY_ATOMIC_ORDER(Type)                                                              \
  FERRY_ATOMIC_CAS(atomicCAS, Type)                                                     \
  FERRY_ATOMIC_CAS(atomicCAS_block, Type)                                               \
  FERRY_ATOMIC_CAS(atomicCAS_system, Type)

FERRY_ATOMIC_INTEGER(int)
FERRY_ATOMIC_INTEGER(unsigned)
FERRY_ATOMIC_INTEGER(unsigned long long)
FERRY_ATOMIC_ORDER(long long)
FERRY_ATOMIC_CAS(atomicCAS, unsigned short)
FERRY_ATOMIC(atomicSub, int, __atomic_fetch_sub(address, value, __ATOMIC_RELAXED))
FERRY_ATOMIC(atomicSub, unsigned, __atomic_fetch_sub(address, value, __ATOMIC_RELAXED))
FERRY_ATOMIC_LOOP(atomicInc, unsigned, old >= value ? 0 : old + 1)
FERRY_ATOMIC_LOOP(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
FERRY_ATOMIC_LOOP(atomicAdd, float, old + value)
FERRY_ATOMIC_LOOP(atomicAdd, double, old + value)
FERRY_ATOMIC_LOOP(atomicExch, float, value)

inline void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_system() { __threadfence(); }

// Loads and stores with cache hints.
#define FERRY_LOAD(name)                  \
  template <class Type>                   \
  inline Type name(const Type* address) { \
    return *address;                      \
  }
#define FERRY_STORE(name)                                        \
  template <class Type>                                          \
  inline void name(Type* address, ferry_cpu::Same<Type> value) { \
    *address = value;                                            \
  }
FERRY_LOAD(__ldg)
FERRY_LOAD(__ldca)
FERRY_LOAD(__ldcg)
FERRY_LOAD(__ldcs)
FERRY_LOAD(__ldlu)
FERRY_LOAD(__ldcv)
FERRY_STORE(__stwb)
FERRY_STORE(__stcg)
FERRY_STORE(__stcs)
FERRY_STORE(__stwt)
