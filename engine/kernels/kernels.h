#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace penstock::engine {

// A resident key and the record that it came from. Kernels order pairs by key, as unsigned
// numbers, and never follow the pointer.
struct Pair {
  uint64_t key;
  const std::byte* record;
};
static_assert(sizeof(Pair) == 16);

enum class Simd : uint8_t { kScalar, kAvx2, kAvx512 };

// The grouping kernels of one instruction set. They are pure functions: any thread may call them,
// and they neither allocate nor fail. Arrays need no more than Pair's own alignment. The order of
// pairs with equal keys is unspecified.
struct Kernels {
  // Sorts pairs[0, count) in place, overwriting scratch[0, count).
  void (*sort)(Pair* pairs, Pair* scratch, size_t count);
  // Merges two sorted arrays into `out`, which overlaps neither.
  void (*merge)(const Pair* left, size_t left_count, const Pair* right, size_t right_count, Pair* out);
};

bool CpuSupports(Simd simd);
Simd BestSimd();
// Requires CpuSupports(simd).
const Kernels& KernelsFor(Simd simd);

// As the setting engine.simd spells them.
std::string_view SimdName(Simd simd);
std::optional<Simd> ParseSimd(std::string_view name);

}  // namespace penstock::engine
