#pragma once

#include "engine/kernels/kernels.h"

namespace penstock::engine::kernels {

// The AVX-512 kernels' own source, built on portable intrinsics so that any CPU can test it.
extern const Kernels kEmulatedAvx512Kernels;

}  // namespace penstock::engine::kernels
