#pragma once

#include <cstddef>

#include "engine/kernels/kernels.h"

namespace penstock::engine::kernels {

// Kernels::merge without vectors. The vector kernels leave it what is too short for them.
void ScalarMerge(const Pair* left, size_t left_count, const Pair* right, size_t right_count, Pair* out);

}  // namespace penstock::engine::kernels
