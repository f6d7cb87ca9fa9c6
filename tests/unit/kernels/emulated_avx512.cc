#include "emulated_avx512.h"

#define SIMDE_NO_NATIVE  // The types in Clang's own intrinsics headers clash with the aliases.
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

// SIMDe 0.7 has no aliases for the mask types.
#define __mmask8 simde__mmask8
#define __mmask16 simde__mmask16

#define PENSTOCK_EMULATED_AVX512
#define kAvx512Kernels kEmulatedAvx512Kernels
#include "engine/kernels/avx512.cc"  // NOLINT(bugprone-suspicious-include)
