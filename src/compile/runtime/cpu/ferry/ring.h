// A kernel whose only barrier is __syncthreads needs no scheduler. A block's threads form a ring, and each hands over
// to the next, so that one round is one barrier. The switch is inlined, and the compiler saves only what is live: that
// takes a tenth of the time of a fiber library's, which must also save the floating-point modes.
#pragma once

#if defined(__x86_64__) && !defined(__APX_F__) && !defined(__SANITIZE_THREAD__)
#define FERRY_HAS_RING

namespace ferry_cpu {

struct alignas(64) Strand {
  void* stack;
  void* code;
  void* frame;
  Strand* next;
  Strand* previous;
  void* ring;
  uint3 index;
};

/// Null unless a ring runs the kernel.
static thread_local Strand* ferry_running;

__attribute__((always_inline)) inline void switch_strands(Strand* from, Strand* to) {
  ferry_running = to;
  threadIdx = to->index;
  // clang-format off
  asm volatile("lea 1f(%%rip), %%rax\n mov %%rsp, (%0)\n mov %%rax, 8(%0)\n mov %%rbp, 16(%0)\n"
               "mov (%1), %%rsp\n mov 16(%1), %%rbp\n jmp *8(%1)\n 1:"
               : "+D"(from), "+S"(to)
               :
               : "memory", "cc", "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
                 "st", "st(1)", "st(2)", "st(3)", "st(4)", "st(5)", "st(6)", "st(7)",
#ifdef __AVX512F__
                 "k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7", "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21",
                 "xmm22", "xmm23", "xmm24", "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31",
#endif
                 "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
                 "xmm12", "xmm13", "xmm14", "xmm15");
  // clang-format on
}

template <class Kernel, Kernel kKernel>
class Ring {
 public:
  static void run(const Launch* launch, Count first, Count last, char* const* tops) {
    Ring ring;
    ring.launch_ = launch, ring.block_ = first, ring.last_ = last;
    ring.count_ = launch->block[0] * launch->block[1] * launch->block[2];
    for (unsigned i = 0; i < ring.count_; ++i) {
      // As after a call, with a null return address at which a backtrace ends.
      void** const top = reinterpret_cast<void**>(tops[i]) - 3;
      top[0] = nullptr;
      ring.strands_[i] = {top,   reinterpret_cast<void*>(&serve), nullptr, nullptr, nullptr,
                          &ring, position(i, launch->block)};
    }
    switch_strands(&ring.caller_, ring.begin_block());
    ferry_running = nullptr;
  }

 private:
  // A strand is the same thread of one block after another. One that has ended leaves the ring, and so counts as having
  // arrived, as on a GPU. Its arguments are in the registers that the switch leaves them in.
  [[noreturn]] static void serve(Strand* /*from*/, Strand* self) {
    Ring* const ring = static_cast<Ring*>(self->ring);
    const volatile Kernel kernel = kKernel;
    with_arguments(kKernel, *ring->launch_, [&](auto&... arguments) {
      for (const Kernel call = kernel;;) {
        call(arguments...);
        self->previous->next = self->next;
        self->next->previous = self->previous;
        switch_strands(self, self->next != self ? self->next : ring->begin_block());
      }
    });
    __builtin_unreachable();
  }

  __attribute__((noinline)) Strand* begin_block() {
    if (block_ == last_) return &caller_;
    blockIdx = position(block_++, launch_->grid);
    for (unsigned i = 0, before = count_ - 1; i < count_; before = i++) {
      strands_[before].next = &strands_[i];
      strands_[i].previous = &strands_[before];
    }
    return strands_;
  }

  Strand strands_[1024];
  Strand caller_{};
  const Launch* launch_;
  Count block_, last_;
  unsigned count_;
};

}  // namespace ferry_cpu

#define FERRY_RUN_RING(...) ferry_cpu::Ring<decltype(&__VA_ARGS__), &__VA_ARGS__>::run
#else
#define FERRY_RUN_RING(...) nullptr
#endif
