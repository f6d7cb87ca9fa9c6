#pragma once

#include <cstdint>

#include "engine/expression/kernel.h"

namespace penstock::engine {

enum class Arithmetic : char {
  kAdd = '+',
  kSubtract = '-',
  kMultiply = '*',
  kDivide = '/',
  kRemainder = '%'
};

// Both arguments are in the lane of `result`. A result that does not fit its type and an exact
// division by zero are errors; FLOAT and DOUBLE follow IEEE 754.
Kernel ArithmeticKernel(Arithmetic operation, Type left, Type right, Type result);
Kernel NegateKernel(Type type);

// The end of the tumbling window that holds a timestamp.
Kernel WindowEndKernel(int64_t size_ms, int64_t offset_ms);
// Adds a constant to a window's bound, which may lie outside the range of timestamps.
Kernel ShiftKernel(int64_t milliseconds);

}  // namespace penstock::engine
