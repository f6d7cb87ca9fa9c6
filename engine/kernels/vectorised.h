#pragma once

#include "engine/kernels/kernels.h"

namespace penstock::engine {

// The instruction set that this thread may use. A worker's is engine.simd.
inline thread_local Simd thread_simd = Simd::kScalar;

#if defined(__x86_64__)
// For a function that may be called only if thread_simd is not kScalar.
#define PENSTOCK_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

namespace internal {
template <typename Loop>
[[gnu::flatten]] PENSTOCK_AVX2 auto OnAvx2(Loop loop) {
  return loop();
}
}  // namespace internal
#endif

// Runs plain C++ that is compiled both for any CPU and for AVX2, so that the compiler can vectorise it.
// The loop should capture by value: what it reaches by reference may alias its stores.
template <typename Loop>
auto Vectorised(Loop loop) {
#if defined(__x86_64__)
  if (thread_simd != Simd::kScalar) return internal::OnAvx2(loop);
#endif
  return loop();
}

}  // namespace penstock::engine
