#pragma once

#include "engine/kernels/kernels.h"

// Each instruction set has one source file, compiled with its own flags. The linker keeps a single
// copy of an inline function or template, and may keep the one that this CPU cannot run. So those
// files, and the headers that they instantiate, call only intrinsics, functions defined in other
// source files, and templates of a type in their own unnamed namespace: not even std::min.
namespace penstock::engine::kernels {

extern const Kernels kScalarKernels;
extern const Kernels kAvx2Kernels;    // Defined on x86-64 only.
extern const Kernels kAvx512Kernels;  // Defined on x86-64 only.

}  // namespace penstock::engine::kernels
