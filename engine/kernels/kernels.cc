#include "engine/kernels/kernels.h"

#include <initializer_list>

#include "engine/kernels/targets.h"

namespace penstock::engine {

bool CpuSupports(Simd simd) {
#if defined(__x86_64__)
  __builtin_cpu_init();  // A static initialiser may ask before the runtime has looked.
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
  if (simd == Simd::kAvx512) return avx2 && __builtin_cpu_supports("avx512f");
  if (simd == Simd::kAvx2) return avx2;
#endif
  return simd == Simd::kScalar;
}

Simd BestSimd() {
  for (Simd simd : {Simd::kAvx512, Simd::kAvx2}) {
    if (CpuSupports(simd)) return simd;
  }
  return Simd::kScalar;
}

const Kernels& KernelsFor([[maybe_unused]] Simd simd) {
#if defined(__x86_64__)
  if (simd == Simd::kAvx512) return kernels::kAvx512Kernels;
  if (simd == Simd::kAvx2) return kernels::kAvx2Kernels;
#endif
  return kernels::kScalarKernels;
}

std::string_view SimdName(Simd simd) {
  switch (simd) {
    case Simd::kAvx512:
      return "avx512";
    case Simd::kAvx2:
      return "avx2";
    case Simd::kScalar:
      break;
  }
  return "scalar";
}

std::optional<Simd> ParseSimd(std::string_view name) {
  for (Simd simd : {Simd::kScalar, Simd::kAvx2, Simd::kAvx512}) {
    if (name == SimdName(simd)) return simd;
  }
  return std::nullopt;
}

}  // namespace penstock::engine
